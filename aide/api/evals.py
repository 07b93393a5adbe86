from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from ninja import File, Query, Router, UploadedFile

from aide.api import schemas
from aide.api.errors import json_response
from aide.api.runtime import reply
from aide.core import db
from aide.core.access import require
from aide.evals import comparing, samples
from aide.runs import lifecycle, oversight, reading, targets

router = Router()


class Start(schemas.Request):
    baseline: UUID | None = None


class FromRun(schemas.Request):
    run: UUID
    expected: schemas.Text = ""


class Step(schemas.Request):
    step: UUID
    stream: bool = False


@router.post("/benchmark/experiment/{key}/run")
async def start_experiment(request: HttpRequest, key: schemas.Name, body: Start) -> Any:
    """Follow or cancel it as any run. `outputs.board` is its progress."""
    require("run", ref := f"experiment/{key}")
    execution = await lifecycle.start(await targets.draft.get(ref), {"inputs": {"baseline": body.baseline}})
    return json_response(await reading.look(execution.run.pk), 202)


@router.get("/benchmark/report/{uuid:id}")
async def read_report(
    request: HttpRequest, id: UUID, baseline: UUID | None = None, offset: int = Query(0, ge=0, le=10**6)
) -> Any:
    """A finished run of an experiment beside its baseline, with a hundred cases from `offset`."""
    return json_response(await db.view(lambda: comparing.report(oversight.readable(id), baseline, offset)))


@router.post("/benchmark/dataset/{key}/import", response={204: None})
async def import_samples(request: HttpRequest, key: schemas.Name, file: File[UploadedFile]) -> Any:
    """Adds the samples in CSV, a workbook or JSON Lines."""
    require("change", "experiment")
    await db.view(lambda: samples.change(key, samples.in_file(file.read(samples.SHEET.max_bytes + 1))))
    return HttpResponse(status=204)


@router.post("/benchmark/dataset/{key}/from-run", response={204: None})
async def add_sample_from_run(request: HttpRequest, key: schemas.Name, body: FromRun) -> Any:
    await db.view(samples.add_run, key, body.run, body.expected)
    return HttpResponse(status=204)


@router.post("/trace/{uuid:id}/replay")
async def replay_from_step(request: HttpRequest, id: UUID, body: Step) -> Any:
    """A new run, in which what had finished before that span keeps its result. Later tools are really called."""
    return await reply(await lifecycle.replay(await db.view(oversight.readable, id), body.step), body.stream)
