"""Definitions as plain data, for bundles, the REST API and revisions. The rules themselves are the models' own."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from django.db import models, transaction
from rest_framework import serializers

from aide.core.fields import storable
from aide.core.models import Definition, Plugged, User
from aide.core.secrets import SecretField

MAX_RELATED = 2000
_fields: dict[type, dict[str, serializers.Field]] = {}


def _shallow(field: serializers.Field) -> serializers.Field:
    vars(twin := object.__new__(type(field))).update(vars(field))
    return twin


class ByKey(serializers.SlugRelatedField):
    default_error_messages = {"does_not_exist": "Nothing has the key '{value}'."}

    def __init__(self, **kwargs: Any) -> None:
        people = getattr(kwargs.get("queryset"), "model", None) is User
        kwargs.setdefault("help_text", "A username." if people else "Its key.")
        super().__init__("username" if people else "key", **kwargs)

    def to_internal_value(self, data: Any) -> Any:
        return self.fail("invalid") if "\0" in str(data) else super().to_internal_value(data)


class Collection(serializers.JSONField):
    """A list or a mapping. Its model's validators see it only once it is known to be that."""

    def __init__(self, column: models.Field, **kwargs: Any) -> None:
        self.column = column
        super().__init__(**kwargs)

    def to_internal_value(self, data: Any) -> Any:
        try:
            data, kind = storable(super().to_internal_value(data)), type(self.column.get_default())
        except (ValueError, RecursionError) as error:  # of a form's field, which holds JSON as text
            raise serializers.ValidationError(f"This cannot be stored: {error}.") from None
        if data not in self.column.empty_values and not isinstance(data, kind):
            raise serializers.ValidationError("Give a list." if kind is list else "Give names with their values.")
        return self.column.to_python(data or kind())


class Strict(serializers.ModelSerializer):
    # Refuses unknown fields, and names related objects by key. A docstring would be shown in the API's reference.
    serializer_related_field = ByKey

    def get_fields(self) -> dict[str, serializers.Field]:
        """Worked out once for each class: doing so costs more than the rest of a request."""
        if type(self) not in _fields:
            _fields[type(self)] = super().get_fields()
        return {name: _shallow(field) for name, field in _fields[type(self)].items()}

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := [name for name in data if name not in self.fields]):
            known = ", ".join(name for name, field in self.fields.items() if not field.read_only)
            raise serializers.ValidationError({unknown[0]: [f"Unknown field. There are: {known}."]})
        for name, value in data.items() if isinstance(data, dict) else ():
            rows = not isinstance(self.fields[name], serializers.JSONField)  # each costs a query
            if rows and isinstance(value, list) and len(value) > MAX_RELATED:
                raise serializers.ValidationError({name: [f"Give up to {MAX_RELATED:,}."]})
        return super().to_internal_value(data)

    def build_relational_field(self, field_name: str, relation_info: Any) -> Any:
        field_class, options = super().build_relational_field(field_name, relation_info)
        if "queryset" in options:  # the model says better than "not found" why one of the wrong kind will not do
            options["queryset"] = relation_info.related_model.objects.all()
        return field_class, options

    def build_standard_field(self, field_name: str, model_field: models.Field) -> Any:
        if isinstance(model_field, SecretField):
            return serializers.CharField, {"write_only": True, "required": False, "allow_blank": True}
        field_class, options = super().build_standard_field(field_name, model_field)
        if isinstance(model_field, models.JSONField) and isinstance(model_field.get_default(), list | dict):
            return Collection, options | {"column": model_field}
        if isinstance(model_field, models.TextField):
            options["trim_whitespace"] = False
        if isinstance(model_field, models.DecimalField):
            options["normalize_output"] = True
        return field_class, options


class Parts(serializers.ListSerializer):
    """The rows that belong to a definition, such as a model's prices. A single one needs no list around it."""

    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value([data] if isinstance(data, Mapping) else data)


class DefinitionSerializer(Strict):
    def build_property_field(self, field_name: str, model_class: Any) -> Any:
        return serializers.BooleanField if field_name == "publish" else serializers.JSONField, {"required": False}

    def to_internal_value(self, data: Any) -> Any:
        for name, value in data.items() if isinstance(data, Mapping) else ():
            try:
                storable(value)
            except ValueError as error:
                raise serializers.ValidationError({name: [f"This cannot be stored: {error}."]}) from None
        if issubclass(self.Meta.model, Plugged) and isinstance(data, Mapping):
            self.given = {str(name): value for name, value in data.items() if name not in self.fields}
            data = {name: value for name, value in data.items() if name in self.fields}
        return super().to_internal_value(data)

    def to_representation(self, instance: Any) -> Any:
        config = instance.config if isinstance(instance, Plugged) and "type" in self.fields else {}
        linked, shown = instance.linked(), {}
        for field in self._readable_fields:
            if (name := field.field_name) in linked:
                shown[name] = linked[name]
            else:
                shown[name] = (
                    None if (value := field.get_attribute(instance)) is None else field.to_representation(value)
                )
        return shown | config

    def validate_key(self, key: str) -> str:
        if self.instance and key != self.instance.key:
            raise serializers.ValidationError("A key cannot change.")
        return key

    @transaction.atomic
    def save(self, **kwargs: Any) -> Definition:
        model: Any = self.Meta.model
        row = self.instance or model()
        related = {}
        for name, value in self.validated_data.items():
            field = self.fields[name]
            if isinstance(field, serializers.ManyRelatedField | Parts):
                related[name] = value
            elif not (field.write_only and getattr(row, name).holds(value)):
                setattr(row, name, value)
        if isinstance(row, Plugged):
            row.configure(self.given)
        row.full_clean(validate_constraints=False)
        row.save()
        for name, values in related.items():
            manager = getattr(row, name)
            if isinstance(self.fields[name], Parts):
                manager.all().delete()
                for value in values:
                    manager.create(**value).clean()
            else:
                manager.set(values)
        row.saved()
        self.instance = row
        return row


def _meta(model: Any, fields: Iterable[str]) -> type:
    return type("Meta", (), {"model": model, "fields": list(fields), "validators": []})


@cache
def serializer_for(model: type[Definition]) -> type[DefinitionSerializer]:
    body: dict[str, Any] = {"Meta": _meta(model, ["key", *model.FIELDS])}
    for relation in model._meta.related_objects:
        if relation.name in model.FIELDS:
            part: Any = relation.related_model
            child = type(f"{part.__name__}Serializer", (Strict,), {"Meta": _meta(part, part.FIELDS)})
            body[relation.name] = Parts(child=child(), required=False)
    return type(f"{model.KIND.title().replace('-', '')}Serializer", (DefinitionSerializer,), body)


def dump(definition: Definition, names: Iterable[str]) -> dict[str, Any]:
    """The named fields, less any secret."""
    serializer, wanted = serializer_for(type(definition))(), set(names)
    for name in set(serializer.fields) - wanted:
        del serializer.fields[name]
    return serializer.to_representation(definition)


def problems(detail: Any, path: tuple[Any, ...] = ()) -> list[tuple[tuple[Any, ...], str]]:
    """A validation error's messages, each with the path of its field."""
    if isinstance(detail, Mapping):
        return [
            p
            for key, value in detail.items()
            for p in problems(value, path if key in ("non_field_errors", "__all__") else (*path, key))
        ]
    if isinstance(detail, list):
        return [p for value in detail for p in problems(value, path)]
    return [(path, str(detail))]
