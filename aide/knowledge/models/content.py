from typing import Any

import orjson
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext as _

from aide.core.fields import PairsField
from aide.core.models import TenantModel
from aide.knowledge.models.bases import Dataset, Index, Knowledge, Source


class Document(TenantModel):
    GUARD = "knowledge"
    WITHIN = "knowledge__key"
    # What decides who finds it. A file's lines share the file's.
    SETTINGS = ("readers", "metadata", "enabled", "valid_from", "valid_until")

    knowledge = models.ForeignKey(Knowledge, models.CASCADE, related_name="documents", db_index=False)
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="documents")
    name = models.CharField(max_length=500)
    # The JSON Lines file that it is a line of, or the source that lists it and at which version.
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="lines", editable=False)
    source = models.ForeignKey(Source, models.CASCADE, null=True, related_name="documents", editable=False)
    version = models.TextField(blank=True, editable=False)
    file = models.CharField(max_length=100, blank=True, editable=False)
    size = models.BigIntegerField(default=0, editable=False)
    suffix = models.CharField(max_length=20, blank=True, editable=False)
    digest = models.CharField(max_length=64, editable=False)
    # What its chunks were made from, until the file that replaces it is ready.
    old_file = models.CharField(max_length=100, blank=True, editable=False)
    old_suffix = models.CharField(max_length=20, blank=True, editable=False)

    # Empty for everybody: see aide.knowledge.visibility.
    readers = models.TextField(blank=True, editable=False)
    metadata = PairsField(help_text="For search filters.")
    enabled = models.BooleanField(default=True)
    valid_from = models.DateField(null=True, blank=True)
    valid_until = models.DateField(null=True, blank=True, help_text="The last day on which it is found, in UTC.")
    limited = models.GeneratedField(
        expression=~Q(readers="") | Q(enabled=False) | Q(valid_from__isnull=False) | Q(valid_until__isnull=False),
        output_field=models.BooleanField(),
        db_persist=True,
    )

    status = models.CharField(
        max_length=20, default="queued", choices=[(s, s) for s in ("queued", "processing", "ready", "failed")]
    )
    progress = models.FloatField(default=0)
    parser = models.CharField(max_length=50, blank=True)
    score = models.FloatField(null=True)
    warnings = models.JSONField(default=list)
    error = models.TextField(blank=True)
    updated_at = models.DateTimeField(auto_now=True)
    text = models.TextField(blank=True)

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["knowledge", "name"], name="knowledge_document_name")]
        indexes = [models.Index(fields=["dataset"], name="knowledge_limited", condition=Q(limited=True))]

    def __str__(self) -> str:
        return self.name


class Chunk(TenantModel):
    GUARD = "knowledge"
    WITHIN = "document__knowledge__key"

    index = models.ForeignKey(Index, models.CASCADE, related_name="chunks", db_index=False)
    generation = models.BigIntegerField()
    document = models.ForeignKey(Document, models.CASCADE, related_name="chunks", db_index=False)
    # Its neighbours are the positions on either side. `start` and `end` are offsets in the document's text.
    position = models.PositiveIntegerField()
    start = models.PositiveIntegerField()
    end = models.PositiveIntegerField()
    type = models.CharField(max_length=10, choices=[(t, t) for t in ("text", "heading", "table", "qa")])
    heading = models.TextField(blank=True)
    page = models.PositiveIntegerField(null=True)
    enabled = models.BooleanField(default=True)
    text = models.TextField(max_length=50_000)
    questions = models.TextField(
        blank=True, max_length=10_000, help_text="One a line. Each is a further way to find it."
    )
    # If its text was edited, what it was as the document gave it.
    original = models.TextField(blank=True, editable=False)
    terms = models.BinaryField()  # see aide.core.terms

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["index", "generation"]), models.Index(fields=["document", "position"])]
        verbose_name = "passage"

    def __str__(self) -> str:
        return _("Passage %s") % (self.position + 1)

    def wordings(self) -> list[str]:
        """What it is found by: its text under its headings, then each question."""
        questions = [line.strip() for line in self.questions.splitlines() if line.strip()]
        return [f"{self.heading}\n{self.text}".strip(), *questions] if self.enabled else []


class VectorField(models.Field):
    """A float32 array: pgvector's type on PostgreSQL, and its bytes on SQLite."""

    def db_type(self, connection: Any) -> str:
        return "vector" if connection.vendor == "postgresql" else "blob"

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> str | bytes:
        if connection.vendor == "postgresql":
            return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()
        return value.tobytes()


class Embedding(TenantModel):
    GUARD = "knowledge"

    index = models.ForeignKey(Index, models.CASCADE, related_name="embeddings", db_index=False)
    generation = models.BigIntegerField()
    chunk = models.ForeignKey(Chunk, models.CASCADE, related_name="embeddings", db_index=False)
    # Which of the chunk's wordings it is of.
    slot = models.PositiveSmallIntegerField()
    # Names the model and size, so that vectors of two models are never compared.
    space = models.CharField(max_length=16)
    vector = VectorField()

    class Meta:
        indexes = [models.Index(fields=["index", "space", "generation"])]
        constraints = [models.UniqueConstraint(fields=["chunk", "space", "slot"], name="knowledge_embedding_once")]


class Proposal(TenantModel):
    """A file that its owner offers to a knowledge base, until somebody reviews it."""

    GUARD = "knowledge"
    WITHIN = "knowledge__key"

    file = models.ForeignKey("runs.Attachment", models.CASCADE, related_name="+")
    knowledge = models.ForeignKey(Knowledge, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name = "proposed file"

    def __str__(self) -> str:
        return self.file.name
