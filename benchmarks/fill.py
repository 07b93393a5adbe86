"""Adds ROWS spans and model calls to an installation that has had one run. `rig.fill` runs it."""

import random
import uuid
from datetime import timedelta

from django.db import connection, transaction
from django.utils import timezone

from aide.core import db
from aide.core.access import acting_as
from aide.core.models import Tenant
from aide.llm import usage
from aide.llm.models import Usage
from aide.runs.models import Conversation, Feedback, Run, RunTotal, Span

chance, now, ROWS = random.Random(1), timezone.now(), globals()["ROWS"]
with acting_as(Tenant.objects.get().system()):
    shapes = {m: vars(m.objects.first()) for m in (Run, Span, Conversation, Usage)}
    for start in range(0, ROWS // 3, 5000):
        rows, calls = {m: [] for m in (Conversation, Run, Span)}, []
        for n in range(start, min(start + 5000, ROWS // 3)):
            at = now - timedelta(days=90) * (1 - n * 3 / (ROWS * 1.02))
            ids = [uuid.UUID(int=db.first_id(at).int + 3 * ROWS + i) for i in range(3)]
            person = chance.randrange(500)
            who = {"owner": f"app:1:person{person}", "target": f"app/app{(person + chance.randrange(2)) % 20}"}
            rows[Conversation].append(
                shapes[Conversation] | who | {"id": ids[0], "updated_at": at, "title": f"Question {n}"}
            )
            times = {"started_at": at, "ended_at": at + timedelta(seconds=chance.random() * 9)}
            own = {
                "id": ids[0],
                "conversation_id": ids[0],
                "input": {"message": f"Question {n}"},
                "unanswered": n % 50 == 0,
            }
            rows[Run].append(
                shapes[Run]
                | who
                | times
                | own
                | {"status": "failed" if n % 100 == 0 else "succeeded", "text": "An answer."}
            )
            rows[Span] += [shapes[Span] | times | {"id": id, "run_id": ids[0]} for id in ids]
            for id in ids:
                calls.append(call := object.__new__(Usage))
                vars(call).update(shapes[Usage], **who, id=id, trace=ids[0], idempotency_key=id.hex, created_at=at)
        with transaction.atomic():
            for model, some in rows.items():
                db.upsert(model, some)
            usage.record(calls)
            RunTotal.add(rows[Run])
            Feedback.objects.bulk_create(Feedback(run_id=run["id"], rating="up") for run in rows[Run][::100])
if connection.vendor == "postgresql":
    connection.cursor().execute("ANALYZE")
