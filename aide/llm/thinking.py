"""Some servers leave a model's reasoning at the start of its text, between tags."""

from aide.sdk import Delta

OPENING, CLOSING = "<think>", "</think>"


class Thinking:
    def __init__(self) -> None:
        self.held, self.stage = "", "before"

    def move(self, delta: Delta) -> None:
        """Out of the delta's text and into its reasoning. What may be a part of a tag waits for the next."""
        text, self.held = self.held + delta.text, ""
        if self.stage == "before":
            if text.lstrip().startswith(OPENING):
                text, self.stage = text.lstrip().removeprefix(OPENING), "inside"
            elif OPENING.startswith(text.lstrip()) and not delta.finish_reason:
                text, self.held = "", text
            else:
                self.stage = "over"
        if self.stage == "inside":
            thought, closed, text = text.partition(CLOSING)
            if closed:
                self.stage = "after"
            elif not delta.finish_reason:
                thought, self.held = thought[: -len(CLOSING)], thought[-len(CLOSING) :]
            delta.reasoning += thought
        if self.stage == "after" and (text := text.lstrip()):
            self.stage = "over"
        delta.text = text
