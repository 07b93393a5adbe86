from typing import Any

from django.core.exceptions import ValidationError
from django.db import models

from aide.core.models.definitions import Definition


class Category(Definition):
    KIND, SECTION, GUARD = "category", "categories", "app"
    FIELDS = ("name", "parent")

    name = models.CharField(max_length=200, blank=True)
    parent = models.ForeignKey("self", models.PROTECT, null=True, blank=True)

    class Meta(Definition.Meta):
        verbose_name_plural = "categories"

    def __str__(self) -> str:
        return " / ".join(each.name or each.key for each in [*self.ancestors(), self])

    def ancestors(self) -> list[Category]:
        return [*self.parent.ancestors(), self.parent] if self.parent else []

    def clean(self) -> None:
        super().clean()
        if self in (line := self.ancestors()) or len(line) > 10:
            raise ValidationError({"parent": "A category cannot be inside itself, or inside more than ten."})


def category_field() -> Any:
    return models.ForeignKey(Category, models.SET_NULL, null=True, blank=True, related_name="+")
