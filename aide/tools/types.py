"""The two tool types that need the platform itself. Plugins give the rest."""

from inspect import getdoc
from typing import Any

from pydantic import Field, ValidationError, field_validator

from aide import registry, sdk
from aide.core.models import Definition
from aide.sdk import Context, Effect, Failure, Json, ToolType, names


class PythonFunction(ToolType):
    """Python from a plugin, such as the built-in time, calculator and fetch."""

    name, label = "function", "Function"

    class Config(sdk.Config):
        function: str = Field(json_schema_extra=lambda schema: schema.update(enum=list(registry.functions.all())))

        @field_validator("function")
        @classmethod
        def installed(cls, name: str) -> str:
            if name not in registry.functions.all():
                raise ValueError(f"{registry.functions.lack(name)} There are: {', '.join(registry.functions.all())}.")
            return name

    def effect(self) -> Effect:
        return registry.functions.get(self.config.function).effect

    def defaults(self) -> Json:
        function = registry.functions.get(self.config.function)
        schema = function.Input.model_json_schema() | {"description": ""}
        return {"description": getdoc(function), "input_schema": schema}

    async def call(self, ctx: Context, arguments: Json) -> Any:
        function = registry.functions.get(self.config.function)
        try:
            input = function.Input.model_validate(arguments)
        except ValidationError as error:
            raise Failure(
                "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            ) from None
        return await function().call(ctx, input)


class Target(ToolType):
    """Another agent or a workflow."""

    name, label = "target", "Agent or workflow"

    class Config(sdk.Config):
        target: str = Field(description="Such as agent/helper.", json_schema_extra=names("agent", "workflow"))

    def effect(self) -> Effect:
        return "none"  # its own steps say what they do

    def defaults(self) -> Json:
        target = Definition.find(self.config.target)
        return {"description": getattr(target, "description", ""), "input_schema": target.takes()}

    async def call(self, ctx: Context, arguments: Json) -> Any:
        input = {"message": str(arguments.get("message", "")), "inputs": arguments}
        outputs = await ctx.call(self.config.target, input, quiet=True)
        return outputs["text"] if self.config.target.startswith("agent/") else outputs


ToolTypes = registry.Classes[ToolType]("aide_tool_types", "tool type", PythonFunction, Target)
