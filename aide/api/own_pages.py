"""The pages about what is a person's own: tasks, skills, memory and files."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext as _

from aide.agents import memory, skills
from aide.agents.models import Skill
from aide.api.pages import page
from aide.core import downloads
from aide.core.access import current
from aide.governance import privacy
from aide.knowledge import proposals
from aide.runs import files, handoffs, pauses, spaces, targets
from aide.runs.models import Run
from aide.sdk import Failure, NotFound


def own(view: Callable[..., HttpResponse]) -> Any:
    """A POST is one transaction, and what it is refused for is shown on the page."""

    @login_required
    @wraps(view)
    def explaining(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        try:
            return (transaction.atomic(view) if request.method == "POST" else view)(request, **kwargs)
        except NotFound:
            raise Http404 from None
        except Failure as failure:
            messages.error(request, failure.message)
            return redirect(request.path if request.method == "POST" else "apps")

    return explaining


def _typed(request: HttpRequest) -> str:
    return request.POST.get("text", "").replace("\0", "").replace("\r\n", "\n").strip()[:10_000]


@own
def inbox(request: HttpRequest) -> HttpResponse:
    mine = Run.objects.filter(conversation__owner=current().owner, target__startswith="app/")
    going = mine.filter(status__in=("running", "paused")).select_related("conversation")[:100]
    return page(request, "chat/inbox.html", pauses=pauses.inbox(), escalated=handoffs.inbox(), going=going)


class Proposal(forms.ModelForm):
    class Meta:
        model, fields = Skill, ("key", "description", "body")
        widgets = {"description": forms.TextInput, "body": forms.Textarea({"rows": 5})}


@own
def market(request: Any) -> HttpResponse:
    """Anybody may install an approved skill for themselves, or propose a new one."""
    form = Proposal(request.POST if "key" in request.POST else None)
    if form.is_valid():
        skills.submit(form.save())
        return redirect(f"{request.path}?proposed")
    for verb in {"add", "remove"} & request.POST.keys():
        getattr(get_object_or_404(skills.market(), key=request.POST[verb]).users, verb)(request.user)
        return redirect(request.path)
    own, have = set(request.user.skills.all()), set(skills.installed_for_me())
    rows = [
        (s, targets.load(s.approved_id).specs[s.ref], s in own, s in have)
        for s in skills.market().order_by("category", "key")
        if s.approved_id
    ]
    return page(request, "chat/market.html", rows=rows, form=form)


@own
def escalation(request: HttpRequest, id: UUID) -> HttpResponse:
    if request.method != "POST":
        return page(request, "chat/escalation.html", talk=handoffs.read(id))
    handoffs.reply(id, text) if (text := _typed(request)) else handoffs.claim(id, "claim" in request.POST)
    if "back" in request.POST:
        handoffs.hand_back(id)
        return redirect("/inbox/")
    return redirect(request.path)


@own
def memories(request: HttpRequest, id: UUID | None = None) -> HttpResponse:
    if id and request.method == "POST":
        memory.edit(id, None if "delete" in request.POST else _typed(request))
    return redirect("/memory/") if id else page(request, "chat/memory.html", rows=memory.listing())


@login_required
def personal_data(request: HttpRequest) -> HttpResponse:
    if "export" in request.POST:
        return downloads.respond("personal-data.zip", privacy.export())
    if "erase" in request.POST:
        privacy.erase()
        messages.success(request, _("It is all erased."))
        return redirect(request.path)
    return page(request, "chat/privacy.html")


@own
def file_list(request: HttpRequest) -> HttpResponse:
    return page(request, "chat/files.html", rows=spaces.listing())


@own
def file(request: HttpRequest, id: UUID) -> HttpResponse:
    if "delete" in request.POST:
        spaces.remove(id)
        return redirect("/files/")
    if "knowledge" in request.POST:
        proposals.propose(id, request.POST["knowledge"].replace("\0", ""))
        messages.success(request, _("Thank you. It will be added once it is reviewed."))
    elif "restore" in request.POST:
        spaces.roll_back(id)
    elif "download" in request.GET:
        return downloads.respond((found := files.owned(id)).name, files.content(found))
    else:
        return page(request, "chat/file.html", versions=spaces.changes(id), bases=proposals.open_bases())
    return redirect(request.path)
