"""The standard agent: a prompt, the conversation so far, passages to cite, and tools to call in a loop."""

import json
import re

from aide.sdk import ChatMessage, Context, Failure, Json, Reply, Strategy, as_text, json_in, quoted
from aide_strategies import passages, prompting
from aide_strategies.kit import Kit


class Standard(Strategy):
    name = "standard"

    async def run(self, ctx: Context, agent: Json, message: str, inputs: Json) -> Json:
        return await Turn(ctx, agent, message, inputs).run()


class Turn:
    def __init__(self, ctx: Context, agent: Json, message: str, inputs: Json) -> None:
        self.ctx, self.agent, self.message, self.outputs = ctx, agent, message, Json()
        self.budget = prompting.Budget(agent["context_tokens"])
        self.kit = Kit(ctx, agent, message, inputs, self.budget)

    async def run(self) -> Json:
        ctx, agent, message, budget = self.ctx, self.agent, self.message, self.budget
        history, found = await ctx.history(agent["history"]), None
        searches = bool(agent["knowledge"] or agent["connectors"])
        answers = not searches or await ctx.has_model(agent["model"])
        if searches and not (agent["knowledge_as_tool"] and answers):
            query = await passages.standalone(ctx, agent, history, message) if answers and agent["rewrite"] else message
            found = await ctx.search(query, passages.retrieval(ctx, agent))
            self.outputs = {"search": found["mode"], "notices": found["notices"]}
            if not answers:
                ctx.say(text := passages.passages_only(message, ctx.cite(found["results"])))
                self.outputs |= {} if found["results"] else {"unanswered": True}
                return {**self.outputs, "passages_only": True, "text": text}

        system = [*await prompting.instructions(ctx, agent, message, self.kit.inputs), *await self.kit.gather()]
        system += [passages.RULES] if found else []
        if agent["output_schema"]:
            system.append(f"Answer only with JSON that fits this schema: {as_text(agent['output_schema'])}")
        system += [m.content for m in history if m.role == "system"]
        budget.spend(*system, message)
        files = await ctx.attachments()
        parts = budget.documents([file for file in files if not file.image])
        trace: Json = {"content": message, **({"files": [file.id for file in files]} if files else {})}
        if known := [m for m in await ctx.memories(message) if budget.fits(f"memory {m['id']}", m["text"])]:
            parts.append(quoted("memory", "\n".join(f"{m['kind']}: {m['text']}" for m in known)))
            trace["memories"] = [m["id"] for m in known]
        if found:
            parts.append(passages.listed(cited := ctx.cite(budget.passages(found["results"]))))
            trace["chunks"] = [citation["chunk"] for citation in cited]
        content = "\n\n".join([*parts, f"Question: {message}"]) if parts else message
        messages = [ChatMessage("system", prompt)] if (prompt := "\n\n".join(filter(None, system))) else []
        messages += budget.turns([m for m in history if m.role != "system"])
        messages.append(ChatMessage("user", content, trace, [file.image for file in files if file.image]))

        reply = await self.loop(messages)
        if agent["output_schema"]:
            reply = await self.structured(messages, reply)
        if searches and found and not (agent["output_schema"] or re.search(r"[\[【]\d", reply.text)):
            self.outputs["unanswered"] = True
        return {**self.outputs, "finish_reason": reply.finish_reason, "text": reply.text}

    async def ask(self, messages: list[ChatMessage], tool_choice: Json | str | None = None) -> Reply:
        agent, ctx, offered = self.agent, self.ctx, self.kit.offered
        if self.budget.cut or (offered and messages[-1].role == "user"):
            await ctx.note("context", {"tools": list(offered), "skills": self.kit.loaded, "cut": self.budget.cut})
            self.budget.cut = []
        options = {"temperature": agent["temperature"], "max_tokens": agent["max_tokens"]}
        if tools := [{"type": "function", "function": each} for each in offered.values()]:
            options |= {"tools": tools, "tool_choice": tool_choice}
        return await ctx.model(agent["model"], messages, say=not agent["output_schema"], **options)

    async def loop(self, messages: list[ChatMessage]) -> Reply:
        kit = self.kit
        choice: Json | None = {"type": "function", "function": {"name": kit.first}} if kit.first else None
        for _ in range(self.agent["max_steps"]):
            reply, choice = await self.ask(messages, choice), None
            if not (reply.calls and kit.offered):
                return reply
            self.ctx.say("\n\n" if reply.text and not self.agent["output_schema"] else "")
            results = await self.ctx.gather(*(kit.answer(call, i) for i, call in enumerate(reply.calls)))
            self.budget.spend(reply.text, as_text(reply.calls), *(result.content for result in results))
            self.budget.make_room(messages)
            trace = {"calls": [call["id"] for call in reply.calls]}
            messages += [ChatMessage("assistant", reply.text, trace, calls=reply.calls, echo=reply.echo), *results]
            if kit.stuck:
                break
        self.outputs["stopped"] = "repeated_calls" if kit.stuck else "max_steps"
        if (reply := await self.ask(messages, "none")).calls and not reply.text:
            raise Failure(f"The agent kept calling tools, and was stopped ({self.outputs['stopped']}).", "limit")
        return reply

    async def structured(self, messages: list[ChatMessage], reply: Reply) -> Reply:
        """The model gets one chance to mend an answer that does not fit the schema."""
        for last in (False, True):
            try:
                value = json_in(reply.text)
                problem = self.ctx.problem(self.agent["output_schema"], value, "answer")
            except Failure as failure:
                problem = failure.message
            if problem is None:
                break
            if last:
                raise Failure(f"The model's answer does not fit the schema. {problem}", "invalid_output")
            again = ChatMessage("user", f"{problem} Give only the corrected JSON.")
            reply = await self.ask([*messages, ChatMessage("assistant", reply.text), again], "none")
        self.outputs["output"], reply.text = value, json.dumps(value, ensure_ascii=False)
        self.ctx.say(reply.text)
        return reply
