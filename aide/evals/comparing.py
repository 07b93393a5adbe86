"""An experiment's runs, beside each other."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from aide.core.models import Snapshot
from aide.evals.models import Experiment, Sample
from aide.runs import oversight, targets
from aide.runs.models import Run
from aide.sdk import Failure, Json, NotFound


def runs_of(ref: str) -> QuerySet[Run]:
    return Run.objects.filter(target=ref, parent=None)


def baseline(run: Run, chosen: Any = None) -> Run | None:
    """The chosen one, or else the last before it that passed, or else the last."""
    finished = runs_of(run.target).filter(status="succeeded")
    try:
        if chosen:
            return finished.get(pk=UUID(str(chosen)))
    except Run.DoesNotExist, ValueError:
        raise NotFound("A finished run of this experiment with that id") from None
    earlier = finished.filter(pk__lt=run.pk)
    return next((each for each in earlier.iterator(10) if each.outputs["passed"]), None) or earlier.first()


def unmet(app: str) -> str | None:
    for experiment in Experiment.objects.filter(target=app, required=True):
        last = runs_of(experiment.ref).filter(status="succeeded", snapshot=Snapshot.of(experiment, store=False)).first()
        if not (last and last.outputs["passed"]):
            return experiment.ref
    return None


def changes(key: str, now: Json, before: Json) -> dict[str, float]:
    """By sample, of those that the evaluator scored both times."""
    pairs = ((id, case["scores"], before["cases"].get(id, {}).get("scores", {})) for id, case in now["cases"].items())
    return {id: new[key] - old[key] for id, new, old in pairs if key in new and key in old}


def regressed(experiment: Json, now: Json, before: Json | None) -> set[str]:
    fell = (changes(key, now, before).items() for key in now["summary"] if before)
    return {id for each in fell for id, change in each if change < -experiment["tolerance"] - 1e-9}


def problems(experiment: Json, now: Json, before: Json | None) -> list[str]:
    found = [f"{key} could not score {each['errors']} cases." for key, each in now["summary"].items() if each["errors"]]
    for name, least in experiment["thresholds"].items():
        key, figure = (name, "mean") if name in now["summary"] else name.rsplit(" ", 1)
        if not isinstance(value := now["summary"][key].get(figure), float) or value < float(least) - 1e-9:
            found.append(f"{name} is {value if value is None else round(value, 4)}, under its threshold of {least}.")
    return found + ([f"{len(fell)} cases regressed."] if (fell := regressed(experiment, now, before)) else [])


def interval(differences: list[float]) -> list[float]:
    """Their mean, and its 95% confidence interval by a seeded bootstrap."""
    import numpy as np

    values, counts = np.unique(differences, return_counts=True)
    means = np.random.default_rng(0).multinomial(len(differences), counts / counts.sum(), 2000) @ values / counts.sum()
    return [float(np.mean(differences)), *np.quantile(means, [0.025, 0.975]).tolist()]


def _side(task: Run | None, case: Json | None) -> Json | None:
    if task is None or case is None:
        return None
    hidden = oversight.withheld(task)
    shown = {
        "text": oversight.WITHHELD if hidden else task.text,
        "reasons": {} if hidden else task.outputs.get("reasons", {}),
    }
    return case | shown | {"error": task.error and task.error["message"]}


def report(run: Run, against: Any = None, offset: int = 0, limit: int = 100) -> Json:
    """A finished run beside its baseline. Cases that regressed come first, then the lowest."""
    if run.status != "succeeded" or run.parent or not run.target.startswith("experiment/") or not run.snapshot_id:
        raise Failure("This is not a finished run of an experiment.", "conflict", 409)
    now, experiment = run.outputs, targets.load(run.snapshot_id).specs[run.target]
    other = baseline(run, against) if against else runs_of(run.target).filter(pk=now["baseline"]).first()
    before = other.outputs if other else {"cases": {}, "summary": {}}
    fell, cases = regressed(experiment, now, before), now["cases"]
    ids = sorted(cases, key=lambda id: (id not in fell, sum(cases[id]["scores"].get(k, -1) for k in now["summary"])))
    samples = Sample.objects.in_bulk(ids := ids[offset : offset + limit])
    sides = {id: (cases[id], before["cases"].get(id)) for id in ids if id in samples}
    tasks = Run.objects.in_bulk([UUID(case["run"]) for pair in sides.values() for case in pair if case])
    summary = {
        key: figures
        | {"before": before["summary"].get(key, {}).get("mean")}
        | {"difference": interval(each) if (each := list(changes(key, now, before).values())) else None}
        for key, figures in now["summary"].items()
    }
    rows = [
        {"sample": samples[id].content, "regressed": id in fell}
        | {
            when: _side(case and tasks.get(UUID(case["run"])), case)
            for when, case in zip(("now", "before"), pair, strict=True)
        }
        for id, pair in sides.items()
    ]
    head = {"id": run.pk, "baseline": other and other.pk, "passed": now["passed"], "problems": now["problems"]}
    return head | {"summary": summary, "count": len(cases), "cases": rows}
