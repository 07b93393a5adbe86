from typing import Any
from uuid import UUID

import orjson
from django.core.management.base import CommandParser

from aide.cli import base
from aide.core import loop
from aide.publishing.runners import runnable
from aide.runs import conversations, lifecycle, reading
from aide.runs.execution import Execution
from aide.sdk import Failure, Json, place


def parse_input(pair: str) -> tuple[str, Any]:
    name, equals, value = pair.partition("=")
    if not (name and equals):
        raise Failure(f"Write --input {pair} as NAME=VALUE.")
    try:
        return name, orjson.loads(value)
    except orjson.JSONDecodeError:
        return name, value


class Command(base.Command):
    help = "Runs a target such as app/KEY or agent/KEY, streaming its answer."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("target")
        parser.add_argument("message", nargs="?", default="")
        parser.add_argument("--input", action="append", default=[], metavar="NAME=JSON_OR_TEXT")
        parser.add_argument("--conversation", type=UUID, help="continue this one")
        super().add_arguments(parser)

    def act(self, **options: Any) -> None:
        execution = loop.wait(self.start(options))
        try:
            run = loop.wait(reading.outcome(execution) if options["json"] else self.stream(execution))
        except KeyboardInterrupt, BrokenPipeError:
            loop.wait(lifecycle.cancel(execution.run.pk))
            raise
        if options["json"]:
            self.print_json(run)
        else:
            self.stdout.write("") if run["text"] or not run["outputs"] else self.print_json(run["outputs"])
            for cited in run["citations"]:
                self.stdout.write(f"[{cited['n']}] {place(cited)}")
            for notice in run["outputs"].get("notices", ()):
                self.note(notice)
            if run["pause"]:
                self.note(f"Run {run['id']} is paused: {run['pause']['prompt']}\nIts assignee can answer at /inbox/.")
        if run["status"] in ("failed", "cancelled"):
            raise Failure(run["error"]["message"] if run["error"] else "The run was cancelled.")

    async def start(self, options: Json) -> Execution:
        ref, message = options["target"], options["message"]
        frozen = await runnable.get(ref)
        if not message.strip() and ref.partition("/")[0] not in ("tool", "workflow", "app"):
            raise Failure(f"{ref} needs a message.")
        input = {"message": message, "inputs": dict(map(parse_input, options["input"]))}
        turn = await conversations.ask(ref, message, options["conversation"]) if message else None
        return await lifecycle.start(frozen, input, turn)

    async def stream(self, execution: Execution) -> Json:
        event: Any
        async for batch in reading.events(execution):
            for _, event in batch:
                if event["type"] == "text.delta":
                    self.stdout.write(event["text"], ending="")
                    self.stdout.flush()
        return event["run"]
