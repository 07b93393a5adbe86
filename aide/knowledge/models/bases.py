import hashlib
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from aide import registry
from aide.core.access import can, current
from aide.core.fields import OrderedJson
from aide.core.models import Definition, Group, Plugged, Scheduled, TenantModel, category_field
from aide.core.secrets import SecretField
from aide.llm.models import ADDRESS, model_field
from aide.sdk import Denied, NotFound, Server


def engines() -> list[tuple[str, str]]:
    return registry.engines.choices()


class Knowledge(Definition):
    KIND, SECTION, GUARD = "knowledge", "knowledge", "knowledge"
    FIELDS = (
        "name",
        "description",
        "category",
        "embedding_model",
        "engine",
        "rerank_model",
        "translate",
        "graph_model",
        "server_url",
        "server_key",
    )
    FROZEN = ()  # a published app searches the documents as they are now

    name = models.CharField(max_length=200, blank=True)
    description = models.TextField(blank=True)
    category = category_field()
    embedding_model = model_field("embedding", "Leave empty for the default. With none, search is by keyword.")
    engine = models.CharField(
        max_length=50,
        default="hybrid",
        choices=engines,
        help_text="hybrid searches by words and by meaning; mixed also follows the graph.",
    )
    rerank_model = model_field("rerank", "Scores the best passages again.")
    translate = models.BooleanField(
        default=False, help_text="Also search for the question in Chinese or English, by the default chat model."
    )

    graph_model = model_field(
        "chat", "Extracts entities and relations from every passage. Its Graph page has the cost."
    )
    server_url = models.CharField(
        "LightRAG URL",
        max_length=500,
        blank=True,
        validators=[ADDRESS],
        help_text="Unrestricted documents are sent there.",
    )
    server_key = SecretField("LightRAG key", blank=True)

    class Meta(Definition.Meta):
        verbose_name = "knowledge base"

    def clean(self) -> None:
        super().clean()
        _same_place(self, "server_url", "server_key")

    @property
    def outside_name(self) -> str:
        return "aide" + hashlib.sha256(f"{self.tenant_id} {self.pk} {self.key}".encode()).hexdigest()[:10]

    def server(self) -> Server | None:
        if not self.server_url:
            return None
        return Server(self.server_url, self.server_key.reveal(f"The key of {self.ref}"), self.outside_name)

    def _sent_to(self) -> str:
        engine = registry.engines.all().get(self.engine)
        return self.server_url if engine and engine.synced else ""

    def _leave_server(self) -> None:
        if self._sent_to():
            Leftover.objects.create(
                engine=self.engine, url=self.server_url, key=self.server_key, name=self.outside_name
            )
            Progress.objects.filter(index__dataset__knowledge=self, task="send").delete()

    def save(self, *args: Any, **kwargs: Any) -> None:
        if (old := Knowledge.objects.filter(pk=self.pk).first()) and old._sent_to() != self._sent_to():
            old._leave_server()
        super().save(*args, **kwargs)
        Leftover.objects.filter(url=self._sent_to(), name=self.outside_name).delete()  # it is in use again

    def saved(self) -> None:
        self.dataset()
        super().saved()

    def dataset(self, key: str = "") -> Dataset:
        """That one of its datasets, or else its first."""
        found = (self.datasets.filter(key=key) if key else self.datasets.order_by("id")).first()
        if found is None and key:
            raise NotFound(f"dataset/{key} of {self.ref}")
        if found is None:
            taken = Dataset.objects.filter(key=self.key).exists()
            found = self.datasets.create(key=f"{self.key[:50]}-{self.pk}" if taken else self.key)
            found.saved()
        return found

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        _empty(self)
        self._leave_server()
        return super().delete(*args, **kwargs)


class Leftover(TenantModel):
    """An outside index that a base no longer uses, until it has been emptied."""

    engine = models.CharField(max_length=50)
    url = models.CharField(max_length=500)
    key = SecretField()
    name = models.CharField(max_length=20)
    since = models.DateTimeField(auto_now_add=True)

    @property
    def ref(self) -> str:
        return self.url


def _empty(holder: Any) -> None:
    from aide.knowledge import documents, visibility

    if holder.documents.exclude(visibility.readable()).exists():
        raise Denied("It holds documents that you may not read.")
    documents.remove(holder.documents.all())


def _same_place(row: Any, address: str, key: str) -> None:
    old = type(row).objects.filter(pk=row.pk).exclude(**{address: getattr(row, address)}).first()
    if old and getattr(old, key) and getattr(old, key) == getattr(row, key) and not current().superuser:
        raise ValidationError({key: "Enter a new key when you change where it is sent."})


def _fixed(row: Any, field: str) -> None:
    if type(row).objects.filter(pk=row.pk).exclude(**{field: getattr(row, f"{field}_id")}).exists():
        raise ValidationError({field: "It cannot change."})


class Dataset(Definition):
    """Documents that are cut and embedded alike."""

    KIND, SECTION, GUARD = "dataset", "datasets", "knowledge"
    WITHIN = "knowledge__key"
    FIELDS = ("knowledge", "min_size", "max_size", "overlap", "embedding_model", "questions")

    knowledge = models.ForeignKey(Knowledge, models.CASCADE, related_name="datasets")
    min_size = models.PositiveSmallIntegerField(
        default=100, help_text="A shorter passage takes in text around it, within its section."
    )
    max_size = models.PositiveSmallIntegerField(
        default=1000,
        validators=[MinValueValidator(50), MaxValueValidator(20_000)],
        help_text="In characters. Reprocess documents to cut them again.",
    )
    overlap = models.PositiveSmallIntegerField(default=100)
    embedding_model = model_field("embedding", "Leave empty for the knowledge base's.")
    questions = models.PositiveSmallIntegerField(
        default=0,
        validators=[MaxValueValidator(10)],
        help_text="How many questions the default chat model writes for each new passage.",
    )

    def clean(self) -> None:
        super().clean()
        _fixed(self, "knowledge")
        for name in ("min_size", "overlap"):
            if (getattr(self, name) or 0) * 2 > (self.max_size or 0):
                raise ValidationError({name: "It may be at most half of the maximum size."})

    def saved(self) -> None:
        Index.objects.get_or_create(dataset=self)
        super().saved()

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        _empty(self)
        return super().delete(*args, **kwargs)


class Index(TenantModel):
    """The state of a dataset's chunks and vectors. Whoever writes those locks this row first."""

    dataset = models.OneToOneField(Dataset, models.CASCADE, primary_key=True, related_name="index")
    # Counts the writes, and those that removed something, so that a process can tell what its copy lacks.
    generation = models.BigIntegerField(default=0)
    removals = models.BigIntegerField(default=0)
    # The vectors that searches use, and the key, frozen fields and dimensions of the model that made them.
    space = models.CharField(max_length=16, blank=True)
    model = models.JSONField(null=True)
    # Whether some chunks lack such vectors, and when to next try to make them.
    incomplete = models.BooleanField(default=False)
    retry_at = models.DateTimeField(default=timezone.now)
    # How many chunks were added since its need of an HNSW index was last weighed, and the space that has one.
    added = models.BigIntegerField(default=0)
    graphed = models.CharField(max_length=16, blank=True)


class Progress(TenantModel):
    """Up to which generation something has been made from an index, and under which settings."""

    index = models.ForeignKey(Index, models.CASCADE, related_name="progress")
    task = models.CharField(max_length=10, choices=[(task, task) for task in ("link", "extract", "send")])
    settings = models.CharField(max_length=64, blank=True)
    generation = models.BigIntegerField(default=0)
    problem = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["index", "task"], name="knowledge_progress_once")]


class Source(Plugged, Scheduled):
    KIND, SECTION, GUARD = "source", "sources", "knowledge"
    WITHIN = "dataset__knowledge__key"
    FIELDS = ("type", "dataset", "everyone", "groups", "schedule", "time_zone")
    PLUGINS = registry.sources
    READERS = "Either name the groups that may read it, or set `everyone`."

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="sources")
    everyone = models.BooleanField(default=False, help_text="Anybody who can use an app over it may read it.")
    groups = models.ManyToManyField(Group, blank=True, related_name="sources", help_text="Or only these groups.")
    synced_at = models.DateTimeField(null=True, editable=False)
    report = models.TextField(blank=True, editable=False)

    class Meta(Plugged.Meta):
        pass

    def clean(self) -> None:
        super().clean()
        _fixed(self, "dataset")
        if self.pk and not can(current(), "view", "restricted"):
            stored = Source.objects.get(pk=self.pk)
            if not stored.everyone and current().principals.isdisjoint(f"g{g.pk}" for g in stored.groups.all()):
                raise ValidationError("Only those who may read its documents may change it.")

    def readers(self) -> str:
        from aide.knowledge.visibility import readers_of

        return "" if self.everyone else readers_of([], self.groups.all()) or ","

    def saved(self) -> None:
        from aide.knowledge import documents

        if self.everyone == self.groups.exists():
            raise ValidationError({"groups": self.READERS})
        documents.change(self.documents.exclude(readers=self.readers()), readers=self.readers())
        self.reschedule()
        self.when_due()
        super().saved()

    def when_due(self) -> None:
        from aide.knowledge.sync import SYNC

        SYNC.enqueue(self.pk)

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        _empty(self)
        return super().delete(*args, **kwargs)


class Connector(Definition):
    """Somebody else's search API."""

    KIND, SECTION, GUARD = "connector", "connectors", "knowledge"
    FIELDS = (
        "url",
        "api_key",
        "method",
        "parameters",
        "query_field",
        "results_field",
        "text_field",
        "title_field",
        "rewrite",
        "rerank_model",
    )

    url = models.CharField("URL", max_length=500, validators=[ADDRESS])
    api_key = SecretField("API key", blank=True, help_text="Sent as a bearer token.")
    method = models.CharField(max_length=4, default="POST", choices=[("POST", "POST JSON"), ("GET", "GET")])
    parameters = OrderedJson(default=dict, blank=True, help_text="Sent with each search, beside the query.")
    query_field = models.CharField(max_length=100, default="query")
    results_field = models.CharField(
        max_length=100,
        default="results",
        blank=True,
        help_text="The path of the list in its answer, such as hits.hits.",
    )
    text_field = models.CharField(max_length=100, default="text", help_text="The path within each result.")
    title_field = models.CharField(max_length=100, default="title")
    rewrite = models.TextField(blank=True, help_text="If set, how the default chat model should reword the query.")
    rerank_model = model_field("rerank", "Scores its results again.")

    def clean(self) -> None:
        super().clean()
        if not isinstance(self.parameters or {}, dict):
            raise ValidationError({"parameters": "Give names and values."})
        _same_place(self, "url", "api_key")
