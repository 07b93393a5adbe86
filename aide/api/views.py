"""What the REST API's views share."""

from functools import partial
from typing import Any

from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from rest_framework import mixins, pagination, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.parsers import JSONParser
from rest_framework.request import Request

from aide.api import errors, tokens
from aide.core.access import become, can_some, current, permitted, require
from aide.core.fields import storable
from aide.sdk import Denied, Failure

# A POST to one object that takes no body.
command = partial(action, ["POST"], detail=True, serializer_class=serializers.Serializer)


def on_error(error: Exception, context: dict[str, Any]) -> HttpResponse:
    return errors.respond("/api/", errors.explained(error))


class Json(JSONParser):
    def parse(self, stream: Any, media_type: Any = None, parser_context: Any = None) -> Any:
        return errors.read_json(stream.read(), storable)


class Pages(pagination.LimitOffsetPagination):
    default_limit, max_limit = 100, 1000


class View(viewsets.GenericViewSet):
    model: Any
    # Query parameters that narrow a list, with the lookup of each.
    filters: dict[str, str] = {}
    pagination_class, metadata_class = Pages, None
    parser_classes: Any = [Json]

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        become(tokens.actor_for(request.headers.get("Authorization", "")))
        if current().app:
            raise Denied("This needs a user's token.")
        self.need = "view" if request.method in ("GET", "HEAD", "OPTIONS") else "change"
        self.authorize(self.need)
        super().initial(request, *args, **kwargs)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """Never refuses an `Accept`: some answers are files."""
        return super().perform_content_negotiation(request, force=True)

    def authorize(self, action: str) -> None:
        """What adds one checks for itself where it goes."""
        if not can_some(action, self.model):
            require(action, self.model)

    def narrow(self, rows: QuerySet) -> QuerySet:
        return permitted(self.need, rows)

    def get_queryset(self) -> QuerySet:
        return self.model.objects.all()

    def filter_queryset(self, queryset: QuerySet) -> QuerySet:
        asked = self.request.query_params
        if "\0" in self.request.path + "".join(asked.get(name, "") for name in self.filters):
            raise Http404
        try:
            return self.narrow(queryset).filter(
                **{lookup: asked[name] for name, lookup in self.filters.items() if name in asked}
            )
        except ValueError as error:
            raise Failure(str(error), status=422) from None


class Reading(mixins.ListModelMixin, mixins.RetrieveModelMixin, View):
    pass
