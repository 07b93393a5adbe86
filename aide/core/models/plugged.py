from typing import Any, ClassVar, get_args

import pydantic
from django.core.exceptions import ValidationError
from django.db import models

from aide.core.access import current
from aide.core.fields import OrderedJson
from aide.core.models.definitions import Definition
from aide.core.secrets import Secret
from aide.sdk import Config, Configured, Failure, Json
from aide.sdk.config import secret_names as secret_names


def setting_errors(config: type[Config], error: pydantic.ValidationError) -> dict[str, str]:
    known = ", ".join(field.alias or name for name, field in config.model_fields.items())
    found = {}
    for each in error.errors():
        name, *within = each["loc"] or ("type",)
        message = each["msg"].removeprefix("Value error, ")
        if each["type"] == "extra_forbidden" and not within:
            message = f"Unknown field. This type's own are: {known}."
        found[str(name)] = ": ".join(filter(None, [".".join(map(str, within)), message]))
    return found


def named_by(config: type[Config], values: Json) -> list[str]:
    """The references in the settings that are marked by `aide.sdk.names`."""
    refs = []
    for name, field in config.model_fields.items():
        kinds: Any = field.json_schema_extra.get("names") if isinstance(field.json_schema_extra, dict) else None
        value: Any = values.get(field.alias or name)
        for inner in get_args(field.annotation) if isinstance(value, dict) else ():
            if isinstance(inner, type) and issubclass(inner, Config):
                refs += [ref for each in value.values() for ref in named_by(inner, each)]
        value = value if kinds else None
        for key in value if isinstance(value, list) else filter(None, [value]):
            if len(kinds) > 1 and key.partition("/")[0] not in kinds:
                raise Failure(f"Write {name} as {' or '.join(f'{kind}/KEY' for kind in kinds)}.")
            refs.append(key if len(kinds) > 1 else f"{kinds[0]}/{key}")
    return refs


class Plugged(Definition):
    """A definition whose `type` is a plugin's class. That class's settings sit beside its own fields."""

    # The registry's classes of this kind.
    PLUGINS: ClassVar[Any]

    type = models.CharField(max_length=50)
    config = OrderedJson(default=dict, editable=False)
    secrets = OrderedJson(default=dict, editable=False)

    class Meta(Definition.Meta):
        abstract = True

    def configure(self, given: Json) -> None:
        """Validates these settings over the stored ones, for saving."""
        try:
            plugin = self.PLUGINS.get(self.type)
        except Failure as failure:
            raise ValidationError({"type": failure.message}) from None
        old = self.__class__.objects.filter(pk=self.pk, type=self.type).first()
        config, kept = (old.config, old.secrets) if old else ({}, {})
        hidden, sealed = secret_names(plugin.Config), dict(kept)
        for name in hidden & given.keys():
            try:
                if not Secret(kept.get(name, "")).holds(text := str(given[name] or "")):
                    sealed[name] = Secret.seal(text).stored
            except ValidationError as error:
                raise ValidationError({name: error}) from None
        self.secrets = {name: stored for name, stored in sealed.items() if stored}
        plain = {name: value for name, value in (config | given).items() if name not in hidden}
        try:
            dumped = plugin.Config.model_validate(plain | self.secrets).model_dump(mode="json", by_alias=True)
        except pydantic.ValidationError as error:
            raise ValidationError(setting_errors(plugin.Config, error)) from None
        self.config = {name: value for name, value in dumped.items() if name not in hidden}
        try:
            list(map(Definition.find, named_by(plugin.Config, self.config)))
        except Failure as failure:
            raise ValidationError({"type": failure.message}) from None
        if current().superuser:
            return
        if plugin.privileged and (old is None or (self.config, self.secrets) != (config, kept)):
            raise ValidationError({"type": "Only a superuser may set up this type."})
        if any(self.config.get(name) != config.get(name) for name in plugin.addresses):
            for name in (name for name in self.secrets if self.secrets[name] == kept.get(name) and name not in given):
                raise ValidationError({name: "Enter it again when you change where it is sent."})

    def installed(self) -> Any:
        """The plugin's class."""
        if self.type not in self.PLUGINS.all():
            raise Failure(f"{self.ref} cannot be used. {self.PLUGINS.lack(self.type)}")
        return self.PLUGINS.get(self.type)

    def references(self) -> list[Definition]:
        return [*super().references(), *map(Definition.find, named_by(self.installed().Config, self.config))]

    def plugin(self, frozen: Json | None = None) -> Any:
        """The plugin's instance, with these frozen settings if given. Secrets and addresses are never frozen."""
        from aide.core.http import Client

        plugin: type[Configured] = self.installed()
        live = {name: self.config[name] for name in plugin.addresses if name in self.config and self.secrets}
        live |= {name: Secret(stored).reveal(f"The {name} of {self.ref}") for name, stored in self.secrets.items()}
        config = {name: frozen.get(name, value) for name, value in self.config.items()} if frozen else self.config
        try:
            settings = plugin.Config.model_validate(config | live)
        except pydantic.ValidationError as error:  # they were sound when saved, so a plugin has gone or changed
            causes = " ".join(f"{name}: {why}" for name, why in setting_errors(plugin.Config, error).items())
            raise Failure(f"{self.ref} does not fit the installed plugins. {causes}") from None
        return plugin(settings, Client())
