"""The REST API for definitions and records."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import mixins, routers, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from aide.agents import skills
from aide.api import knowledge
from aide.api.views import Reading, View, command
from aide.core.access import require
from aide.core.models import AuditEntry, Definition
from aide.core.models.definitions import in_turn
from aide.core.serializers import Strict, serializer_for
from aide.knowledge.graph import extracting
from aide.llm.models import DailyUsage, Usage
from aide.publishing.models import AppToken
from aide.runs import oversight, triggers
from aide.runs.models import Conversation, Run
from aide.tools import discovery


class Definitions(mixins.CreateModelMixin, mixins.UpdateModelMixin, mixins.DestroyModelMixin, Reading):
    lookup_field, lookup_value_regex = "key", "[^/]+"
    create = in_turn()(mixins.CreateModelMixin.create)
    update = in_turn()(mixins.UpdateModelMixin.update)
    destroy = in_turn()(mixins.DestroyModelMixin.destroy)

    def authorize(self, action: str) -> None:
        require(action, self.model) if self.action == "create" else super().authorize(action)

    def get_serializer(self, *args: Any, **kwargs: Any) -> Any:
        if "key" in self.kwargs and isinstance(kwargs.get("data"), dict):
            kwargs["data"] = {"key": self.kwargs["key"], **kwargs["data"]}
        return super().get_serializer(*args, **kwargs)


class Bases(Definitions):
    @action(["GET"], detail=True, url_path="graph-cost")
    def graph_cost(self, request: Request, key: str) -> Response:
        """What it would cost to have the chat model `?model=KEY` as its `graph_model`."""
        base, model = self.get_object(), request.query_params.get("model", "").replace("\0", "")
        return Response(extracting.cost(base, Definition.find(f"model/{model}")))


class Sources(Definitions):
    @command()
    def sync(self, request: Request, key: str) -> Response:
        """Queues a sync. Poll this path with GET for its report."""
        self.get_object().when_due()
        return Response(status=202)

    @sync.mapping.get
    def report(self, request: Request, key: str) -> Response:
        return Response({name: getattr(self.get_object(), name) for name in ("synced_at", "report", "next_at")})


class Schedules(Definitions):
    @command()
    def run(self, request: Request, key: str) -> Response:
        """Queues a run now. GET gives the latest runs."""
        self.get_object().when_due()
        return Response(status=202)

    @run.mapping.get
    def log(self, request: Request, key: str) -> Response:
        return Response({"results": TraceSerializer(triggers.log(self.get_object())[:100], many=True).data})


class ApprovalSerializer(serializers.Serializer):
    fingerprint = serializers.CharField(help_text="From the server's `check`.")


class Servers(Definitions):
    @action(["GET", "POST"], detail=True, serializer_class=serializers.Serializer)
    def check(self, request: Request, key: str) -> Response:
        """Its health and its tools. POST asks the server first."""
        if request.method == "POST":
            discovery.CHECK.run(str(self.get_object().pk))
        health = self.get_object().health
        shown = {name: getattr(health, name) for name in ("status", "checked_at", "error", "approved", "changed")}
        return Response(shown | {"fingerprint": discovery.fingerprint(health)})

    @action(["POST"], detail=True, serializer_class=ApprovalSerializer)
    def approve(self, request: Request, key: str) -> Response:
        """Accepts the changed tools that have this `fingerprint`."""
        server, given = self.get_object(), ApprovalSerializer(data=request.data)
        given.is_valid(raise_exception=True)
        discovery.approve(server, given.validated_data["fingerprint"])
        return Response(status=204)


class Skills(Definitions):
    def authorize(self, action: str) -> None:
        require(action, "market") if self.action in ("approve", "reject") else super().authorize(action)

    def narrow(self, rows: QuerySet) -> QuerySet:
        return rows if self.action in ("approve", "reject") else super().narrow(rows)

    @command()
    @in_turn()
    def submit(self, request: Request, key: str) -> Response:
        """Offers it to the market, for review."""
        skills.submit(self.get_object())
        return Response(status=204)

    @command()
    @in_turn()
    def approve(self, request: Request, key: str) -> Response:
        skills.review(self.get_object(), True)
        return Response(status=204)

    @command()
    @in_turn()
    def reject(self, request: Request, key: str) -> Response:
        skills.review(self.get_object(), False)
        return Response(status=204)


class AuditSerializer(Strict):
    class Meta:
        model, exclude = AuditEntry, ["tenant", "seal", "link"]


class Audit(mixins.ListModelMixin, View):
    model, serializer_class, filters = AuditEntry, AuditSerializer, {name: name for name in ("run", "object", "action")}


class AppTokenSerializer(Strict):
    token = serializers.CharField(read_only=True, help_text="Given once, when it is made.")

    class Meta:
        model, fields = (
            AppToken,
            ["id", "app", "name", "origins", "expires_at", "rate_limit", "hint", "created_at", "token"],
        )

    def create(self, validated_data: Any) -> AppToken:
        row = AppToken(**validated_data)
        vars(row)["token"] = row.issue()
        return row


class AppTokens(mixins.CreateModelMixin, mixins.DestroyModelMixin, Reading):
    model, serializer_class, filters = AppToken, AppTokenSerializer, {"app": "app__key"}


class UsageSerializer(Strict):
    class Meta:
        model, exclude = Usage, ["tenant"]


class Usages(Reading):
    model, serializer_class = Usage, UsageSerializer
    filters = {"trace": "trace", "target": "target", "model": "model"}


class DailyUsageSerializer(Strict):
    class Meta:
        model, exclude = DailyUsage, ["tenant", "id"]


class DailyUsages(mixins.ListModelMixin, View):
    model, serializer_class = DailyUsage, DailyUsageSerializer
    filters = {"day": "day", "target": "target", "model": "model"}


class Owned(Reading):
    """Everybody has their own. Other people's need a permission."""

    lookup_value_regex = "[0-9a-fA-F-]+"
    filters = {"target": "target"}

    def authorize(self, action: str) -> None:
        if self.action == "list":
            oversight.listed(self.model)

    def narrow(self, rows: QuerySet) -> QuerySet:
        return oversight.visible(rows, self.need)


class TraceSerializer(Strict):
    class Meta:
        model, fields = Run, ["id", "target", "owner", "status", "error", "started_at", "ended_at"]


class Traces(Owned):
    model, serializer_class = Run, TraceSerializer

    def retrieve(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """The run with its `spans`."""
        run = self.get_object()
        return Response({**self.get_serializer(run).data, "spans": oversight.trace(run)})


class SessionSerializer(Strict):
    class Meta:
        model, fields = Conversation, ["id", "target", "owner", "title", "updated_at"]


class Sessions(mixins.DestroyModelMixin, Owned):
    model, serializer_class = Conversation, SessionSerializer

    def retrieve(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """The conversation with its `messages`."""
        found = self.get_object()
        return Response({**self.get_serializer(found).data, "messages": oversight.thread(found)})


OWN_VIEWS = {"knowledge": Bases, "source": Sources, "schedule": Schedules, "mcp": Servers, "skill": Skills}
router = routers.SimpleRouter()
for kind in Definition.kinds().values():
    router.register(
        kind.ROUTE or kind.KIND,
        type(
            f"{kind.__name__}s",
            (OWN_VIEWS.get(kind.KIND, Definitions),),
            {"model": kind, "serializer_class": serializer_for(kind)},
        ),
        kind.KIND,
    )
for route, view in {
    "document": knowledge.Documents,
    "chunk": knowledge.Chunks,
    "app-token": AppTokens,
    "llm-usage/daily": DailyUsages,
    "llm-usage": Usages,
    "trace": Traces,
    "audit": Audit,
    "agent-session": Sessions,
}.items():
    router.register(route, view, route)
