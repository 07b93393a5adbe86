from typing import Literal

from pydantic import Field

from aide import sdk
from aide.sdk import LONG, ChatMessage, Context, Failure, Flow, Json, Node, names


class Image(Node):
    """Has a model make an image, or describe one."""

    name, label = "image", "Image"

    class Config(sdk.Config):
        action: Literal["generate", "describe"] = "generate"
        model: str | None = Field(
            None, description="Of kind image, or a chat model that can see.", json_schema_extra=names("model")
        )
        prompt: str = Field(json_schema_extra=LONG)
        image: str = Field("", description="To describe: a file's id. Empty for the conversation's attachments.")
        size: str | None = Field(None, description="To generate, such as 1024x1024.")

    def outputs(self) -> list[str]:
        return ["file", "url"] if self.config.action == "generate" else ["text"]

    async def run(self, ctx: Context, flow: Flow) -> Json:
        c, prompt = self.config, ctx.render(self.config.prompt, flow.variables)
        if c.action == "generate":
            file = await ctx.draw(c.model, prompt, size=c.size)
            return {"file": file, "url": f"/api/app-runtime/files/{file}"}
        files = await ctx.attachments([ctx.render(c.image, flow.variables)] if c.image else None)
        if not (images := [file.image for file in files if file.image]):
            raise Failure("There is no image to describe.")
        return {"text": (await ctx.model(c.model, [ChatMessage("user", prompt, images=images)], say=False)).text}
