"""MCP and A2A through their official clients, and AG-UI through its official types."""

import asyncio
import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import httpx2
import mcp
import pytest
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.utils import errors
from ag_ui.core import Event
from aiohttp import web
from google.protobuf.json_format import MessageToDict, ParseDict
from harness import until
from mcp.client.streamable_http import streamable_http_client
from pydantic import TypeAdapter

ADD = {"type": "script", "description": "Adds.", "code": "def main(a, b):\n    return a + b"}
REVIEW = {
    "nodes": {
        "start": {"type": "start"},
        "review": {"type": "human", "prompt": "How many?", "fields": {"count": "number"}},
        "end": {"type": "end", "outputs": {"count": "{{ review.count }}"}},
    },
    "edges": ["start -> review", "review -> end"],
}


def wait(coroutine):
    with ThreadPoolExecutor(1) as pool:  # Playwright may hold this thread's event loop
        return pool.submit(asyncio.run, coroutine).result()


def over_mcp(client, method, *args, mode="auto", **options):
    async def go():
        async with httpx2.AsyncClient(headers=dict(client.headers), trust_env=False, timeout=60) as http:
            transport = streamable_http_client(f"{client.base_url}/mcp", http_client=http)
            async with mcp.Client(transport, mode=mode) as session:
                try:
                    return await getattr(session, method)(*args, **options)
                except mcp.MCPError as error:
                    return error

    return wait(go())


def over_a2a(client, method, request, streaming=False, user="", each=lambda event: None, version="1.0"):
    async def go():
        async with httpx.AsyncClient(headers={**client.headers, "X-AIDE-User": user}, trust_env=False) as http:
            http.timeout = 60
            card = ParseDict(client.ok("GET", "/a2a/bot/.well-known/agent-card.json"), types.AgentCard(), True)
            card.supported_interfaces.sort(key=lambda interface: interface.protocol_version != version)
            del card.supported_interfaces[1:]
            remote = await create_client(card, ClientConfig(streaming=streaming, httpx_client=http))
            if asyncio.iscoroutine(answer := getattr(remote, method)(request)):
                return MessageToDict(await answer)
            return [each(event) or MessageToDict(event) async for event in answer]

    return wait(go())


def send(client, *parts, task=None, soon=False, metadata=None, context="", **options):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    message = {"messageId": "m", "role": "ROLE_USER", "parts": parts, "metadata": metadata}
    message |= {"taskId": task and task["id"], "contextId": context}
    request = ParseDict({"message": message, "configuration": {"returnImmediately": soon}}, types.SendMessageRequest())
    events = over_a2a(client, "send_message", request, **options)
    return events if options.get("streaming") else events[0]["task"]


def state(task):
    return task["status"]["state"].removeprefix("TASK_STATE_")


def answer(task):
    return task["artifacts"][0]["parts"][0]["text"]


def over_agui(client, *texts, **fields):
    messages = [{"id": str(i), "role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]
    response = client.post("/agui/bot", json={"threadId": "t", "runId": "r", "messages": messages, **fields})
    if not response.is_success:
        return response.status_code
    lines = [line[6:] for line in response.text.splitlines() if line.startswith("data: ")]
    return [TypeAdapter(Event).validate_json(line) for line in lines]


def said(events):
    return "".join(event.delta for event in events if event.type == "TEXT_MESSAGE_CONTENT")


@pytest.fixture
def careful(company, provider):
    """The app says something, calls a tool that needs approval, and says something more."""
    company.apply(
        tools={"add": ADD | {"confirm": True}}, agents={"bot": {"tools": ["add"]}}, apps={"bot": {"publish": True}}
    )
    provider.once("chat", "Wait.", provider.calls(("add", {"a": 1, "b": 2})))
    provider.script("chat", "Three.")
    return company


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_mcp_serves_apps_tools_and_knowledge(company, mode):
    company.apply(tools={"add": ADD})
    company.with_knowledge().upload("vpn.md", b"The VPN needs a token.")
    steps = []

    async def progress(done, total, message):
        steps.append(message)

    def call(name, **arguments):
        return over_mcp(company.api, "call_tool", name, arguments, mode=mode, progress_callback=progress)

    assert (call("add", a=1, b=2).content[0].text, steps[0]) == ("3", "tool/add")
    assert call("knowledge__kb", query="VPN").structured_content["results"][0]["document"] == "vpn.md"
    conversation = call("app__bot", message="first").structured_content["conversation"]
    assert "first" in call("app__bot", message="second", conversation=conversation).content[0].text
    wrong = call("app__bot", message="\0")
    assert (wrong.is_error, wrong.content[0].text) == (True, "message: it holds a NUL character")


def test_mcp_offers_only_what_the_token_may_use(company):
    rare = ADD | {"roles": ["few"], "input_schema": {"properties": {"anything": True}}}
    company.apply(roles={"caller": {"permissions": ["run:tool"]}, "few": {}}, tools={"add": ADD, "rare": rare})
    company.with_knowledge()
    for client, names in [
        (company.api, ["add", "app__bot", "knowledge__kb", "rare", "run__read"]),
        (company.member("caller"), ["add", "run__read"]),
        (company.app, ["app__bot", "run__read"]),
    ]:
        assert [tool.name for tool in over_mcp(client, "list_tools").tools] == names
    assert "no tool 'add'" in str(over_mcp(company.app, "call_tool", "add", {}))


def test_mcp_leaves_an_approval_to_a_person(careful):
    waiting = over_mcp(careful.api, "call_tool", "add", {"a": 1, "b": 2})
    [pause] = careful.api.ok("GET", "/api/run/pauses")["results"]
    assert waiting.is_error and pause["token"] not in waiting.model_dump_json()
    careful.api.resume(waiting.structured_content, pause["token"], approved=True)
    assert over_mcp(careful.api, "call_tool", "run__read", {"run": pause["run"]}).content[0].text == "3"


@pytest.mark.parametrize("version", ["1.0", "0.3"])
def test_a2a_answers_and_keeps_a_context(company, version):
    first = send(company.app, "first", version=version)
    second = send(company.app, "second", context=first["contextId"], version=version)
    assert (state(second), json.loads(answer(second))[1]["content"]) == ("COMPLETED", "first")
    assert over_a2a(company.app, "get_task", types.GetTaskRequest(id=first["id"]), version=version) == first
    page = over_a2a(company.app, "list_tasks", types.ListTasksRequest(page_size=1))
    rest = over_a2a(company.app, "list_tasks", types.ListTasksRequest(page_token=page["nextPageToken"]))
    assert [task["id"] for task in page["tasks"] + rest["tasks"]] == [second["id"], first["id"]]
    whole = over_a2a(company.app, "list_tasks", types.ListTasksRequest(include_artifacts=True))
    assert ("artifacts" in page["tasks"][0], whole["tasks"][1]) == (False, first)


def streamed(events):
    updates = [event["artifactUpdate"] for event in events if "artifactUpdate" in event]
    parts = [(update.get("append", False), update["artifact"]["parts"][0]) for update in updates]
    return [(append, part["text"]) for append, part in parts if "text" in part]


def test_a2a_streams_and_cancels(company, provider):
    provider.script("chat", "Hello ", more := threading.Event(), "there")
    task = send(company.app, "hi", soon=True)
    assert state(over_a2a(company.app, "cancel_task", types.CancelTaskRequest(id=task["id"]))) == "CANCELED"
    events = send(company.app, "hi", streaming=True, each=lambda e: more.set() if "Hello" in str(e) else None)
    assert (streamed(events)[-1], state(events[-1]["statusUpdate"])) == ((True, "there"), "COMPLETED")
    with pytest.raises(errors.TaskNotCancelableError):
        over_a2a(company.app, "cancel_task", types.CancelTaskRequest(id=events[0]["task"]["id"]))
    provider.fail("chat", 400)
    assert "HTTP 400" in send(company.app, "hi")["status"]["message"]["parts"][0]["text"]


def test_a2a_asks_for_input_at_a_pause(careful):
    task, yes = send(careful.app, "add"), {"data": {"approved": True}}
    assert (state(task), answer(task).strip()) == ("INPUT_REQUIRED", "Wait.")
    followed = over_a2a(careful.app, "subscribe", types.SubscribeToTaskRequest(id=task["id"]), streaming=True)
    assert state(followed[-1]["statusUpdate"]) == "INPUT_REQUIRED"
    with pytest.raises(errors.InvalidParamsError, match="boolean"):
        send(careful.app, "no", task=task)
    with pytest.raises(errors.TaskNotFoundError):
        send(careful.app, yes, task=task, metadata={"token": "of an earlier pause"})
    events = send(careful.app, yes, task=task, streaming=True)
    assert (answer(events[0]["task"]) + "".join(text for _, text in streamed(events))).split() == ["Wait.", "Three."]
    with pytest.raises(errors.UnsupportedOperationError):
        send(careful.app, yes, task=task)


def test_a_caller_cannot_answer_for_an_approver(careful, provider):
    boss = careful.member()
    careful.apply(tools={"add": {"confirm": False, "risk": "high", "approver": boss.user.username}})
    task = send(careful.app, "add")
    assert state(task) == "AUTH_REQUIRED"
    with pytest.raises(errors.UnsupportedOperationError):
        send(careful.app, {"data": {"approved": True}}, task=task)
    again = [{"interruptId": f"{task['id']}:", "status": "resolved", "payload": {"approved": True}}]
    again[0]["interruptId"] = over_agui(careful.app, resume=again)[-1].outcome.interrupts[0].id
    for waiting, count in (("AUTH_REQUIRED", 1), ("INPUT_REQUIRED", 0)):
        listed = over_a2a(careful.app, "list_tasks", types.ListTasksRequest(status=f"TASK_STATE_{waiting}"))
        assert len(listed.get("tasks", ())) == count
    boss.resume(task, boss.ok("GET", "/api/run/pauses")["results"][0]["token"], approved=True)
    assert said(over_agui(careful.app, resume=again)).strip() == "Three."


def test_a2a_takes_a_message_that_is_only_data(company):
    company.apply(agents={"bot": {"prompt": "Rooms {{ rooms }}"}}, apps={"bot": {"publish": True}})
    assert "Rooms [1, 2.5]" in answer(send(company.app, {"data": {"rooms": [1, 2.5]}}))


def test_agui_streams_a_thread(company, provider):
    events = over_agui(company.app, "a", "b", "c")
    assert [message["content"] for message in json.loads(said(events))] == ["Be brief.", "a", "b", "c"]
    assert (events[1].name, events[1].value) == ("run", events[-1].result["id"])
    kinds = [event.type.value for event in events]
    assert (kinds[0], kinds[-2:]) == ("RUN_STARTED", ["TEXT_MESSAGE_END", "RUN_FINISHED"])
    assert kinds.count("STEP_STARTED") == kinds.count("STEP_FINISHED") > 0
    provider.fail("chat", 400)
    assert over_agui(company.app, "a")[-1].code == "provider_error"


def test_agui_interrupts_and_resumes(careful):
    first = over_agui(careful.app, "add")
    [asked] = first[-1].outcome.interrupts
    entry = {"interruptId": asked.id, "status": "resolved"}
    assert (asked.reason, over_agui(careful.app, resume=[entry])) == ("approval", 422)
    second = over_agui(careful.app, resume=[entry := entry | {"payload": {"approved": True}}])
    assert (said(first).strip(), said(second).strip(), second[-1].outcome.type) == ("Wait.", "Three.", "success")
    assert over_agui(careful.app, resume=[entry]) == 409


def test_the_ids_of_others_are_not_found(careful, rival):
    task, yes = send(careful.app, "add", user="one"), {"approved": True}
    id, token = task["id"], task["status"]["message"]["parts"][1]["data"]["token"]
    for other in (careful.app_client("bot"), careful.api, rival.app):
        other.headers["X-AIDE-User"] = "two"
        for method, request in [
            ("get_task", types.GetTaskRequest(id=id)),
            ("cancel_task", types.CancelTaskRequest(id=id)),
            ("subscribe", types.SubscribeToTaskRequest(id=id)),
            ("list_tasks", types.ListTasksRequest(context_id=task["contextId"])),
        ]:
            with pytest.raises(errors.TaskNotFoundError):
                over_a2a(other, method, request, streaming=True, user="two")
        for ids in ({"task": task}, {"context": task["contextId"]}):
            with pytest.raises(errors.TaskNotFoundError):
                send(other, "hi", {"data": yes}, user="two", **ids)
        assert "tasks" not in over_a2a(other, "list_tasks", types.ListTasksRequest(), user="two")
        for call in [("run__read", {"run": id}), ("app__bot", {"message": "hi", "conversation": task["contextId"]})]:
            assert over_mcp(other, "call_tool", *call).content[0].text.endswith("was not found.")
        for status in ("resolved", "cancelled"):
            assert over_agui(other, resume=[{"interruptId": f"{id}:{token}", "status": status, "payload": yes}]) == 404
    assert state(send(careful.app, {"data": yes}, task=task, user="one")) == "COMPLETED"


def test_bad_requests(company):
    company.apply(apps={"other": {"target": "agent/bot", "publish": True}, "draft": {"target": "agent/bot"}})
    for path in ("/mcp", "/a2a/bot", "/a2a/bot/.well-known/agent-card.json", "/agui/bot"):
        assert company.app.get(path, headers={"Authorization": ""}).status_code == 401
        assert company.app.post(path, content=iter([b" " * (4 << 20), b"{}"])).status_code == 413
    for path in ("/a2a/other", "/agui/other", "/a2a/draft", "/a2a/", "/a2a/bot/x", "/mcpx"):
        assert company.app.post(path, json={}).status_code == 404
    assert company.app.get("/agui/bot").status_code == 405
    assert company.app.post("/mcp", json={}, headers={"Origin": "https://elsewhere.example"}).status_code == 403
    assert company.app.post("/agui/bot", content="{").status_code == 422
    assert [over_agui(company.app, *texts) for texts in ([], ["\0"], ["a", "b"])] == [422, 422, 400]
    for error, part in [(errors.InvalidParamsError, ""), (errors.ContentTypeNotSupportedError, {"raw": "AA=="})]:
        with pytest.raises(error):
            send(company.app, part)
    for id in ("nonsense", str(uuid.uuid4()), company.api.chat(agent="bot")["id"]):
        with pytest.raises(errors.TaskNotFoundError):
            over_a2a(company.api, "get_task", types.GetTaskRequest(id=id))


def test_one_instance_calls_another(company, provider, installation):
    installation.apply(
        {
            "providers": {"fake": {"base_url": provider.url}},
            "models": {"far": {"provider": "fake", "name": "far", "default": True}},
            "tools": {"add": ADD | {"confirm": True}},
            "agents": {"far": {"tools": ["add"]}},
            "apps": {"far": {"target": "agent/far", "publish": True}},
        }
    )
    url = f"{installation.up().url.replace('127.0.0.1', 'localhost')}/a2a/far"
    remote = {"type": "a2a", "url": url, "secret": installation.run("token", "app/far").stdout.strip()}
    company.apply(tools={"far": remote}, agents={"bot": {"tools": ["far"]}})
    provider.once("chat", provider.calls(("far", {"message": "1 + 2?"})))
    provider.once("far", provider.calls(("add", {"a": 1, "b": 2})))
    provider.script("far", "Three, from afar.")
    run = company.api.chat(agent="bot")
    assert (run["pause"]["kind"], run["pause"]["prompt"][:8]) == ("approval", "Call add")
    assert "Three, from afar." in company.api.resume(run, approved=True).json()["text"]
    _, second = provider.sent("far")
    assert "3" in second["messages"][-1]["content"].split("\n")


def test_a_remote_workflows_form_is_put_to_the_user(company, rival):
    rival.apply(workflows={"review": REVIEW}, apps={"bot": {"target": "workflow/review", "publish": True}})
    url = f"{company.server.url.replace('127.0.0.1', 'localhost')}/a2a/bot"
    company.apply(tools={"far": {"type": "a2a", "url": url, "secret": rival.app.token}})
    done = company.api.resume(company.api.tool("far", message="go"), count=3).json()
    assert done["outputs"] == {"result": {"outputs": {"count": 3}}}
    company.apply(tools={"far": {"secret": "wrong"}})
    assert "401" in company.api.tool("far", message="go")["error"]["message"]


def test_a_remote_task_that_takes_too_long_is_cancelled(company, rival, provider):
    url = f"{company.server.url.replace('127.0.0.1', 'localhost')}/a2a/bot"
    company.apply(tools={"far": {"type": "a2a", "url": url, "secret": rival.app.token}})
    assert "go" in company.api.tool("far", message="go")["outputs"]["result"]
    provider.script("chat", threading.Event())
    company.apply(tools={"far": {"timeout": 2}})
    assert company.api.tool("far", message="go")["error"]["code"] == "timeout"
    until(lambda: state(over_a2a(rival.app, "list_tasks", types.ListTasksRequest())["tasks"][0]) == "CANCELED")


def test_a_card_cannot_lead_the_secret_elsewhere_or_past_the_guard(company, provider):
    elsewhere, card = type(provider)(), {"name": "far", "protocolVersion": "0.3.0"}
    asking = {"state": "input-required"}
    replies = [
        {"kind": "task", "id": "1", "contextId": "1", "status": {"state": "working"}},
        {"kind": "task", "id": "1", "contextId": "1", "status": asking},
        {"kind": "message", "messageId": "2", "role": "agent", "parts": [{"kind": "text", "text": "hunter22!"}]},
    ]

    async def rpc(request):
        return web.json_response({"jsonrpc": "2.0", "id": (await request.json())["id"], "result": replies.pop(0)})

    async def serve_card(request):
        return web.json_response(card)

    provider.routes["/card.json"], elsewhere.routes["/rpc"] = serve_card, rpc
    company.apply(tools={"far": {"type": "a2a", "url": f"{provider.allowed}/card.json", "secret": "hunter22"}})
    card["url"] = f"{elsewhere.origin}/rpc"
    assert "AIDE_ALLOWED_NETWORKS" in company.api.tool("far", message="go")["error"]["message"]
    card["url"] = card["url"].replace("127.0.0.1", "localhost")
    done = company.api.resume(company.api.tool("far", message="go"), answer="yes").json()
    elsewhere.close()
    assert (done["outputs"]["result"], provider.requests[0]["headers"]["Authorization"]) == ("***!", "Bearer hunter22")
    assert [{"Authorization", "X-AIDE-Identity"} & set(sent["headers"]) for sent in elsewhere.requests] == [set()] * 3
