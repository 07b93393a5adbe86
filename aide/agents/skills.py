"""The skill market, and the folder of skills that reloads."""

import logging
from pathlib import Path

import orjson
from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet

from aide import registry
from aide.agents.models import Skill
from aide.core import audit
from aide.core.access import acting_as, current, require
from aide.core.models import Snapshot, Tenant
from aide.sdk import Failure, as_key

log = logging.getLogger(__name__)
_stamps: dict[str, object] = {}


def market() -> QuerySet[Skill]:
    return Skill.objects.exclude(approved=None)


def installed_for_me() -> QuerySet[Skill]:
    users, roles = ([int(p[1:]) for p in current().principals if p[0] == letter] for letter in "ur")
    return market().filter(Q(users__in=users) | Q(roles__in=roles)).distinct()


def installed() -> list[str]:
    """The snapshots that were approved: editing a skill changes nothing for those who installed it."""
    return list(installed_for_me().values_list("approved", flat=True))


def submit(skill: Skill) -> None:
    skill.submitted_id = Snapshot.of(skill)
    skill.save()


def review(skill: Skill, approve: bool) -> None:
    """Approves it as it was submitted, or takes it off the market."""
    require("change", "market")
    if approve and skill.submitted_id != Snapshot.of(skill):
        raise Failure(f"{skill.ref} was not submitted as it now is.", "conflict", 409)
    skill.approved_id, skill.submitted_id = skill.submitted_id if approve else None, None
    audit.record("review", skill.ref, "approved" if approve else "rejected")
    skill.save()


def reload() -> None:
    """Each folder in AIDE_SKILLS_DIR is a skill of the default tenant. A broken one keeps its last good text."""
    root = Path(settings.SKILLS_DIR)
    if not (settings.SKILLS_DIR and root.is_dir()):
        return
    folders = {folder.name: folder for folder in root.iterdir() if folder.is_dir() and not folder.name.startswith(".")}
    with acting_as(Tenant.objects.earliest("id").system()):
        for name, folder in folders.items():
            stamp = [(file, file.stat().st_mtime_ns) for file in sorted(folder.rglob("*")) if file.is_file()]
            if _stamps.get(name) != stamp:
                _load(folder)
                _stamps[name] = stamp
        for skill in Skill.objects.exclude(folder__in=["", *folders]).exclude(problem=GONE):
            _stamps.pop(skill.folder, None)
            Skill.objects.filter(pk=skill.pk).update(problem=GONE)


GONE = "Its folder is gone. Delete it here if that was meant."


@transaction.atomic
def _load(folder: Path) -> None:
    from aide.core import bundles, importing  # 20 MB that an idle worker does without

    own = Skill.objects.filter(folder=folder.name)
    try:
        imported = importing.convert(registry.importers.get("skill"), importing.files_at(folder), {})
        bundles.apply(orjson.dumps(imported.bundle).decode())
    except Failure as failure:
        log.warning("The skill in %s is broken: %s", folder, failure.message)
        if not own.update(problem=failure.message):
            Skill.objects.update_or_create(
                key=as_key(folder.name), defaults={"folder": folder.name, "problem": failure.message}
            )
    else:
        own.exclude(key__in=imported.bundle["skills"]).filter(body="").delete()
        Skill.objects.filter(key__in=imported.bundle["skills"]).update(
            folder=folder.name, problem=" ".join(imported.notes)
        )
