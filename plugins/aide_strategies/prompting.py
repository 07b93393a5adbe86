"""What a model is sent, within the agent's budget of tokens."""

import re
from contextlib import suppress

from aide.sdk import Attached, ChatMessage, Context, Failure, Json, Passage, clipped, estimate, quoted

PICK = "Which of these instructions matter for the request? Give only their numbers.\n\n{}"


def expanded(ctx: Context, key: str, inputs: Json) -> str:
    line = [ctx.spec(f"prompt/{key}")]
    while line[-1]["parent"]:
        line.append(ctx.spec(f"prompt/{line[-1]['parent']}"))
    return ctx.render(line[0]["body"], inputs, parents=[spec["body"] for spec in line[1:]])


async def instructions(ctx: Context, agent: Json, message: str, inputs: Json) -> list[str]:
    keys = agent["prompts"]
    if agent["pick_prompts"] and len(keys) > 1:
        specs = [ctx.spec(f"prompt/{key}") for key in keys]
        menu = "\n".join(f"{i}. {spec['description'] or spec['body'][:200]}" for i, spec in enumerate(specs, 1))
        with suppress(Failure):
            asked = [ChatMessage("system", PICK.format(menu)), ChatMessage("user", message)]
            numbers = re.findall(r"\b\d+\b", (await ctx.model(agent["model"], asked, say=False)).text)
            keys = [key for i, key in enumerate(keys, 1) if str(i) in numbers] or keys
    return [ctx.render(agent["prompt"], inputs), *(expanded(ctx, key, inputs) for key in keys)]


class Budget:
    """Whatever is asked for first is served first. `cut` says what did not fit."""

    def __init__(self, tokens: int) -> None:
        self.left, self.cut = tokens, list[str]()

    def spend(self, *texts: str) -> None:
        self.left -= sum(map(estimate, texts))

    def fits(self, what: str, text: str) -> bool:
        if (size := estimate(text)) > self.left:
            self.cut.append(what)
            return False
        self.left -= size
        return True

    def clip(self, what: str, text: str, most: int) -> str:
        if (kept := clipped(text, most)) != text:
            self.cut.append(f"the end of {what}")
        self.spend(kept)
        return kept

    def documents(self, files: list[Attached]) -> list[str]:
        """Together they take at most half of what is left."""
        share = self.left // 2 // max(len(files), 1)
        return [quoted("attachment", f"{file.name}\n{self.clip(file.name, file.text, share)}") for file in files]

    def passages(self, found: list[Passage]) -> list[Passage]:
        return [passage for passage in found if self.fits(f"chunk {passage['chunk']}", passage["text"])]

    def turns(self, history: list[ChatMessage]) -> list[ChatMessage]:
        """The latest whole turns."""
        start, size = len(history), 0
        for i in reversed(range(len(history))):
            if (size := size + estimate(history[i].content)) > self.left:
                self.cut.append(f"the first {start} messages of the history")
                break
            start = i if history[i].role == "user" or i == 0 else start
        self.spend(*(message.content for message in history[start:]))
        return history[start:]

    def make_room(self, messages: list[ChatMessage]) -> None:
        """Drops what tools said in earlier rounds, oldest first, until the rest fits."""
        for message in messages:
            if self.left < 0 and message.role == "tool" and (size := estimate(message.content)) > 20:
                self.left, message.content = self.left + size, "[This result was dropped to make room.]"
                self.cut.append(f"the result of {message.call_id}")
