import re

from pydantic import Field

from aide import sdk
from aide.sdk import LONG, Context, Failure, Flow, Json, Node


class Mail(Node):
    """Sends a plain-text mail."""

    name, label = "mail", "Mail"

    class Config(sdk.Config):
        to: str = Field(description="Addresses, with commas between.")
        subject: str
        text: str = Field(json_schema_extra=LONG)

    def outputs(self) -> list[str]:
        return ["to"]

    async def run(self, ctx: Context, flow: Flow) -> Json:
        to, subject, text = (ctx.render(template, flow.variables) for template in self.config.model_dump().values())
        addresses = [address.strip() for address in to.split(",")]
        if len(addresses) > 50 or not all(
            re.fullmatch(r"[\w!#$%&'*+/=?^`{|}~.-]+@[\w.-]+", address) for address in addresses
        ):
            raise Failure(f"'{to[:200]}' is not a list of up to 50 addresses.")
        await ctx.step("send", lambda inner: inner.mail(addresses, subject, text), effect="once", instead={})
        return {"to": addresses}
