from collections.abc import AsyncIterator
from functools import partial

from pydantic import Field

from aide.sdk import LONG, Config, Failure, Item, Source
from aide_sources.common import names, text
from aide_sources.databases import File, Server, rows


class Query(Config):
    query: str = Field(description="One SELECT. Each row becomes a document.", json_schema_extra=LONG)
    id_column: str = Field("id", description="The column that tells rows apart.")
    title_column: str | None = Field(None, description="The column that names a document.")
    metadata_columns: list[str] = Field([], description="Columns kept as metadata instead of text.")
    max_rows: int = Field(10_000, ge=1, le=100_000, description="With more rows than this, the sync fails.")


class Table(Source):
    async def items(self) -> AsyncIterator[Item]:
        config = self.config
        found = await rows(config, self.http, config.query, config.max_rows)
        special = [column for column in (config.id_column, config.title_column, *config.metadata_columns) if column]
        if found and (missing := [column for column in special if column not in found[0]]):
            raise Failure(f"The query gives no column named {missing[0]}.")
        by_id = {str(row[config.id_column]): row for row in found if row[config.id_column] is not None}
        if len(by_id) < len(found):
            raise Failure(f"Each row needs a value of its own in {config.id_column}.")
        titles = {key: str(row.get(config.title_column) or key) for key, row in by_id.items()}
        for key, name in names(titles).items():
            row = {column: str(value) for column, value in by_id[key].items() if not isinstance(value, bytes | None)}
            lines = [f"**{column}**: {value}" for column, value in row.items() if column not in special]
            metadata = {column: row.get(column, "") for column in config.metadata_columns}
            yield Item(name, partial(text, "\n\n".join([f"# {titles[key]}", *lines]), ".md"), metadata=metadata)


class Sql(Table):
    name, label, addresses = "sql", "SQL database", ("engine", "host", "port")

    class Config(Query, Server):
        pass


class Sqlite(Table):
    name, label, addresses = "sqlite", "SQLite file", ()
    privileged = True

    class Config(Query, File):
        pass
