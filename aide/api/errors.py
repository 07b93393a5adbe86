"""Errors as `application/problem+json`, or in OpenAI's shape under /v1/."""

import math
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import orjson
from django.core.exceptions import ObjectDoesNotExist, SuspiciousOperation, ValidationError
from django.db import IntegrityError
from django.db.models import ProtectedError
from django.http import Http404, HttpResponse, JsonResponse
from django.http.multipartparser import MultiPartParserError
from rest_framework import exceptions, serializers

from aide.core.fields import bounded
from aide.core.serializers import problems
from aide.runs.execution import as_failure
from aide.sdk import Failure, Json, NotFound

MAX_FIELDS = 100  # a body with more is checked as a whole, and its error names none


def json_response(data: Any, status: int = 200, content_type: str = "application/json") -> HttpResponse:
    try:
        return HttpResponse(orjson.dumps(data), status=status, content_type=content_type)
    except orjson.JSONEncodeError:  # it takes no integer beyond 64 bits, which a plugin may give
        return JsonResponse(data, safe=False, status=status, content_type=content_type)


def openai_error(failure: Failure) -> Json:
    kind = "server_error" if failure.status >= 500 else "invalid_request_error"
    return {"error": {"message": failure.message, "type": kind, "param": None, "code": failure.code}}


def respond(path: str, failure: Failure) -> HttpResponse:
    status = failure.status
    if path.startswith("/v1/"):
        response = json_response(openai_error(failure), status)
    else:
        problem = {"title": HTTPStatus(status).phrase, "status": status, "detail": failure.message}
        response = json_response({**problem, "code": failure.code}, status, "application/problem+json")
    if status == 401:
        response["WWW-Authenticate"] = "Bearer"
    if failure.retry_after:
        response["Retry-After"] = math.ceil(failure.retry_after)
    return response


def invalid(found: list[tuple[Any, str]]) -> Failure:
    """From (path, message) pairs."""
    lines = []
    for path, message in found[:10]:
        fields = [str(step) for step in path if "[" not in str(step)]  # and not a union's members
        lines.append(f"{'.'.join(fields) or 'body'}: {message}")
    return Failure("; ".join(lines).replace("Value error, ", ""), "invalid", 422)


def read_json(body: bytes | str, check: Callable[[Any], Any] = bounded) -> Any:
    try:
        tree = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise Failure(f"The body is not JSON: {error}.") from None
    for name, value in (tree if isinstance(tree, dict) and len(tree) <= MAX_FIELDS else {"body": tree}).items():
        try:
            check({name: value})
        except ValueError as error:
            raise invalid([((name,), str(error))]) from None
    return tree


def explained(error: Exception) -> Failure:
    match error:
        case Failure():
            return error
        case exceptions.ValidationError() | ValidationError():
            return invalid(problems(serializers.as_serializer_error(error)))
        case exceptions.APIException():
            return Failure(str(error.detail), error.default_code, error.status_code)
        case Http404() | ObjectDoesNotExist():  # the latter if it was deleted during the request
            return NotFound("The object")
        case SuspiciousOperation() | MultiPartParserError():
            return Failure(f"The request cannot be read: {error}")
        case ProtectedError():
            users = ", ".join(getattr(row, "ref", str(row)) for row in error.protected_objects)
            return Failure(f"It is still used by {users}.", "conflict", 409)
        case IntegrityError():
            return Failure("Another request changed it at the same moment. Try again.", "conflict", 409)
    return as_failure(error)
