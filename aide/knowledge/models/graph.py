"""The graph. An entity is the hash of its name, and exists only through the chunks that mention it."""

from django.db import models

from aide.core.fields import OrderedJson
from aide.core.models import Part, TenantModel
from aide.knowledge.models.bases import Index, Knowledge
from aide.knowledge.models.content import Chunk, Document


class Mention(TenantModel):
    index = models.ForeignKey(Index, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    chunk = models.ForeignKey(Chunk, models.CASCADE, related_name="mentions", db_index=False)
    entity = models.BigIntegerField()
    name = models.CharField(max_length=100)
    # Whether it is the chunk's title or heading.
    about = models.BooleanField(default=False)
    # Whether it is known as an entity only from a title. It then counts only for those who may read such a title.
    borrowed = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["chunk", "entity"], name="knowledge_mention_once")]
        indexes = [models.Index(fields=["entity", "index", "about", "chunk", "borrowed"])]


class Relation(TenantModel):
    chunk = models.ForeignKey(Chunk, models.CASCADE, related_name="+")
    source = models.BigIntegerField(db_index=True)
    target = models.BigIntegerField(db_index=True)
    label = models.CharField(max_length=100)


class Extraction(TenantModel):
    """What a model found in a text, so that an unchanged passage of a changed document costs nothing."""

    id = models.CharField(primary_key=True, max_length=64)
    document = models.ForeignKey(Document, models.CASCADE, related_name="+")
    found = OrderedJson()


class Alias(Part):
    """An entity that somebody merged into another, or deleted."""

    knowledge = models.ForeignKey(Knowledge, models.CASCADE, related_name="aliases")
    entity = models.BigIntegerField()
    into = models.BigIntegerField(null=True)
