from typing import Any

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from aide.api import schemas, tokens
from aide.api.errors import json_response
from aide.api.runtime import USER
from aide.core import db, downloads
from aide.core.access import current, require
from aide.governance import statements

router = Router()


class Exchange(schemas.Request):
    seconds: int = Field(900, ge=1, le=86_400)
    permissions: list[schemas.Name] = Field([], max_length=200, description="If any, it has only these.")


@router.post("/token")
async def exchange_token(request: HttpRequest, body: Exchange) -> Any:
    """Exchanges a user's token for a short-lived one."""
    if current().app:
        require("exchange", "tokens")
    sent = request.headers["Authorization"].rpartition(" ")[2]
    return json_response(await db.write(tokens.exchange, sent, body.seconds, body.permissions), 201)


@router.get("/statement/{month}")
async def read_statement(request: HttpRequest, month: schemas.Name, cost_centre: str = USER) -> Any:
    """A month's usage by cost centre, as CSV. Write the month as YYYY-MM."""
    return downloads.respond("statement.csv", await db.view(statements.monthly, month, cost_centre))
