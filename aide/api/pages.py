"""The pages that end users see."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.clickjacking import xframe_options_exempt
from django.views.decorators.http import require_safe

from aide.agents import trials
from aide.agents.models import Agent
from aide.api import errors, plugins, tokens
from aide.core import loop
from aide.core.access import acting_as, can, current, permitted
from aide.core.models import Token
from aide.knowledge.models import Knowledge
from aide.llm.models import Model
from aide.publishing.models import App
from aide.publishing.runners import agent_of, runnable
from aide.runs import conversations
from aide.sdk import Failure, Html, Json, NotFound
from aide.tools.models import Tool

# Whatever a model writes, the page runs no script and loads nothing that is not ours. Charts need their own styles.
POLICY = (
    "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; base-uri 'none'; "
    f"connect-src 'self' {settings.SOCKET_URL}; form-action 'self'; frame-ancestors "
)


def page(request: HttpRequest, template: str, framers: str = "'none'", **context: Any) -> HttpResponse:
    response = render(request, template, context)
    response["Content-Security-Policy"], response["Cache-Control"] = POLICY + framers, "no-store"
    return response


def _apps(**filters: str) -> list[App]:
    published = App.objects.filter(**filters).exclude(published=None).select_related("category")
    return [app for app in published if can(current(), "run", app)]


def home(request: HttpRequest) -> HttpResponse:
    return redirect("apps")


@login_required
def app_centre(request: HttpRequest) -> HttpResponse:
    apps = sorted(_apps(), key=lambda app: str(app.category or ""))
    pages = [(name, each.label, each.description) for name, each in plugins.with_pages().items()]
    return page(request, "chat/apps.html", apps=apps, pages=pages)


@login_required
@require_safe
def plugin_page(request: HttpRequest, plugin: str) -> HttpResponse:
    if (extension := plugins.with_pages().get(plugin)) is None:
        raise Http404
    try:
        shown = loop.wait(extension().page(plugins.request_for(request)))
    except Exception as error:
        failure = errors.explained(error)
        response = page(request, "chat/plugin.html", title=extension.label, error=failure.message)
        response.status_code = failure.status
        return response
    html = shown if isinstance(shown, Html) else Html('<p style="white-space: pre-wrap">{}</p>', shown)
    return page(request, "chat/plugin.html", title=extension.label, markup=html.markup)


def _state(app: App) -> Json:
    """What the chat page needs of the published version."""
    specs = runnable(app.ref).specs
    spec = specs[app.ref]
    keys = [] if spec["target"].startswith("workflow/") else agent_of(spec, specs.get(spec["target"]))["knowledge"]
    bases = {base.key: base.name or base.key for base in Knowledge.objects.filter(key__in=keys)}
    return {"app": app.key, "knowledge": bases, **{name: spec[name] for name in ("greeting", "suggestions", "inputs")}}


@login_required
def chat(request: HttpRequest, key: str) -> HttpResponse:
    try:
        (app,) = _apps(key=key)
        if "c" in request.GET:
            conversations.get(app.ref, UUID(request.GET["c"]))
    except ValueError, NotFound:
        raise Http404 from None
    return page(request, "chat/chat.html", app=app, state=_state(app))


@login_required
def debug(request: HttpRequest, key: str) -> HttpResponse:
    """Two variants of an agent, side by side."""
    if not can(current(), "change", f"agent/{key}"):
        raise Http404
    agent, sent, error = get_object_or_404(Agent, key=key), request.POST, ""
    if sent:
        try:
            prompt = sent.get("prompt", "").replace("\r\n", "\n")
            trials.save(key, {"prompt": prompt, "model": sent.get("model") or None, "tools": sent.getlist("tools")})
            return redirect(request.path)
        except Failure as failure:
            error = failure.message
    choices: Json = {
        "models": permitted("run", Model.objects.filter(kind="chat")) | Model.objects.filter(pk=agent.model_id or 0),
        "tools": permitted("run", Tool.objects.all()) | Tool.objects.filter(pk__in=agent.tools.values("pk")),
        "bound": agent.tools.all(),
    }
    return page(
        request, "chat/debug.html", agent=agent, error=error, prompt=sent.get("prompt", agent.prompt), **choices
    )


@xframe_options_exempt
def embed(request: HttpRequest, key: str) -> HttpResponse:
    """The chat for a public token's visitors. Being signed in here counts for nothing."""
    try:
        token, actor = tokens.app_token(Token.hash(sent := request.GET.get("token", "")))
        if token.app.key != key or not token.origins:
            raise NotFound("A public token of this app")
        with acting_as(actor):
            state = _state(token.app) | {"token": sent}
    except Failure as failure:
        return HttpResponse(failure.message, "text/plain; charset=utf-8", failure.status)
    return page(request, "chat/chat.html", " ".join(token.origins), app=token.app, state=state, embedded=True)


def widget(request: HttpRequest) -> HttpResponse:
    script = (settings.ASSETS / "static/dist/widget.js").read_bytes()
    return HttpResponse(script, "text/javascript; charset=utf-8", headers={"Cache-Control": "max-age=3600"})
