"""Runs one read-only query."""

import asyncio
import sqlite3
import time
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, SecretStr

from aide.sdk import Config, Failure, Http

SECONDS = 60
READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
Rows = list[dict[str, Any]]


class Server(Config):
    engine: Literal["postgresql", "mysql"] = Field("postgresql", description="The kind of database.")
    host: str = Field(pattern=r"^[\w.:-]+$", description="The server's name or IP address.")
    port: int | None = Field(None, ge=1, le=65535, description="If empty, the engine's usual one.")
    database: str = Field(min_length=1, description="The database's name.")
    user: str = Field(min_length=1, description="An account that may only read.")
    password: SecretStr = Field(min_length=1, description="The account's password.")


class File(Config):
    path: str = Field(description="A SQLite file on the server.")


async def rows(config: Server | File, http: Http, sql: str, limit: int) -> Rows:
    """Every row of the query, or a `Failure` if there are more than `limit`."""
    if isinstance(config, File):
        return await asyncio.to_thread(_sqlite, config, sql, limit)
    run = _mysql if config.engine == "mysql" else _postgresql
    return await asyncio.to_thread(run, config, await http.resolve(config.host), sql, limit)


def _take(cursor: Any, sql: str, limit: int) -> Rows:
    cursor.execute(sql)
    columns = [column[0] for column in cursor.description or ()]
    if not columns or len(set(columns)) < len(columns):
        raise Failure("The query must give columns, each with a name of its own.")
    if len(found := list(islice(cursor, limit + 1))) > limit:
        raise Failure(f"The query gives more than {limit:,} rows.")
    return [dict(zip(columns, row, strict=True)) for row in found]


def _sqlite(config: File, sql: str, limit: int) -> Rows:
    end = time.monotonic() + SECONDS
    try:
        with closing(sqlite3.connect(f"{Path(config.path).absolute().as_uri()}?mode=ro", uri=True)) as db:
            db.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in READING else sqlite3.SQLITE_DENY)
            db.set_progress_handler(lambda: time.monotonic() > end, 10_000)
            return _take(db.cursor(), sql, limit)
    except (sqlite3.Error, ValueError) as error:
        raise Failure(f"The query failed: {error}") from error


def _postgresql(config: Server, address: str, sql: str, limit: int) -> Rows:
    import psycopg

    login: dict[str, Any] = {"user": config.user, "password": config.password.get_secret_value(), "connect_timeout": 10}
    login |= {"host": config.host, "hostaddr": address, "port": config.port or 5432, "dbname": config.database}
    try:
        with closing(psycopg.connect(**login)) as db:
            db.read_only = True
            db.execute(f"SET LOCAL statement_timeout = {SECONDS * 1000}")
            with db.cursor("aide") as cursor:  # the server declares a cursor only for a single query
                cursor.itersize = limit + 1
                return _take(cursor, sql, limit)
    except psycopg.Error as error:
        raise Failure(f"The query failed: {error.diag.message_primary or error}") from error


def _mysql(config: Server, address: str, sql: str, limit: int) -> Rows:
    import pymysql

    login: dict[str, Any] = {"user": config.user, "password": config.password.get_secret_value().encode()}
    login |= {"host": address, "port": config.port or 3306, "database": config.database}
    try:
        with closing(pymysql.connect(**login, read_timeout=SECONDS + 5)) as db:
            cursor = db.cursor()
            cursor.execute("SELECT VERSION()")
            maria = "MariaDB" in str(cursor.fetchall())
            cursor.execute(f"SET max_statement_time={SECONDS}" if maria else f"SET max_execution_time={SECONDS * 1000}")
            cursor.execute("SET SESSION TRANSACTION READ ONLY")
            cursor.execute("START TRANSACTION READ ONLY")
            # What can be a subquery is a SELECT, and writes no file. It runs alone, or MariaDB drops its order.
            cursor.execute(f"SELECT 1 FROM ({sql.strip().rstrip(';')}\n) AS q LIMIT 0")
            cursor.execute(f"SET sql_select_limit={limit + 1}")
            with db.cursor(pymysql.cursors.SSCursor) as unbuffered:  # a LIMIT of its own overrides that
                return _take(unbuffered, sql, limit)
    except pymysql.MySQLError as error:
        raise Failure(f"The query failed: {error}") from error
