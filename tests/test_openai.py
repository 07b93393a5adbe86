import json
import threading

import openai
import pytest
from aiohttp import web
from harness import until

HELLO = [{"role": "user", "content": "hello"}]


def official(client):
    return openai.OpenAI(base_url=f"{client.base_url}/v1", api_key=client.token, max_retries=0)


def test_streaming_and_blocking(company, provider):
    provider.script("chat", "Hello ", 0.05, "there")
    create = official(company.app).chat.completions.create
    *chunks, last = create(model="bot", messages=HELLO, stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "Hello there"
    assert (chunks[-1].choices[0].finish_reason, last.usage.total_tokens) == ("stop", 15)
    whole = create(model="bot", messages=HELLO)
    assert (whole.choices[0].message.content, whole.usage.completion_tokens) == ("Hello there", 5)


def test_an_app_keeps_its_prompt_and_a_model_takes_the_clients(company, provider):
    messages = [
        {"role": "developer", "content": "In French."},
        {"role": "user", "content": [{"type": "text", "text": "a"}]},
        {"role": "assistant", "content": "b"},
        *HELLO,
    ]
    for model, system in {"bot": "Be brief.\n\nIn French.", "chat": "In French."}.items():
        reply = official(company.api).chat.completions.create(model=model, messages=messages, temperature=0)
        assert [m["content"] for m in json.loads(reply.choices[0].message.content)] == [system, "a", "b", "hello"]
    assert [request.get("temperature") for request in provider.requests] == [None, 0]


def test_a_token_sees_only_what_it_may_run(company):
    assert [model.id for model in official(company.app).models.list()] == ["bot"]
    assert [model.id for model in official(company.api).models.list()] == ["bot", "chat"]
    with pytest.raises(openai.NotFoundError, match="no model or published app 'chat'"):
        official(company.app).chat.completions.create(model="chat", messages=HELLO)
    company.app.token += "x"
    with pytest.raises(openai.AuthenticationError):
        official(company.app).models.list()


def test_failures_are_raised_by_the_client(company, provider):
    create = official(company.app).chat.completions.create
    provider.fail("chat", 503)
    with pytest.raises(openai.InternalServerError, match="HTTP 503"):
        create(model="bot", messages=HELLO, stream=True)
    provider.script("chat", "half", 0.1, provider.CUT)
    with pytest.raises(openai.APIError, match="cut"):
        list(create(model="bot", messages=HELLO, stream=True))


def test_hanging_up_cancels_the_run(company, provider):
    provider.script("chat", "half", threading.Event())
    with official(company.app).chat.completions.create(model="bot", messages=HELLO, stream=True) as stream:
        run = next(stream).id.removeprefix("chatcmpl-")
    found = company.app.stopped(run)
    assert (found["status"], found["text"], found["usage"]["output_tokens"]) == ("cancelled", "half", 1)
    until(lambda: provider.open_streams == 0)


def test_embeddings(company):
    company.with_knowledge(embedded=True)
    answer = official(company.api).embeddings.create(model="embed", input=["one", "two", "one"])
    one, two, again = (row.embedding for row in answer.data)
    assert (len(one), answer.usage.prompt_tokens) == (64, 3)
    assert one == again != two
    with pytest.raises(openai.PermissionDeniedError):
        official(company.app).embeddings.create(model="embed", input="one")


TOOLS = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}, "strict": True}}]


def test_a_model_takes_tools_and_response_formats(company, provider):
    chat = official(company.api).chat.completions
    options = {"tools": TOOLS, "tool_choice": "required", "response_format": {"type": "json_object"}}
    provider.script("chat", provider.calls(("add", {"a": 1}), ("add", {"a": 2})))
    with chat.stream(model="chat", messages=HELLO, **options) as stream:
        streamed = stream.get_final_completion()
    for reply in (streamed, whole := chat.create(model="chat", messages=HELLO, **options)):
        calls = reply.choices[0].message.tool_calls
        assert [call.function.arguments for call in calls] == ['{"a": 1}', '{"a": 2}']
        assert reply.choices[0].finish_reason == "tool_calls"
    results = [{"role": "tool", "content": "3", "tool_call_id": call.id} for call in calls]
    chat.create(model="chat", messages=[*HELLO, whole.choices[0].message, *results])
    _, asked, *answered = provider.requests[-1]["messages"]
    assert ([call["id"] for call in asked["tool_calls"]], answered) == ([call.id for call in calls], results)
    assert options.items() <= provider.requests[0].items()
    assert [row["output_tokens"] for row in company.api.ok("GET", "/api/llm-usage/")["results"]] == [5, 5, 5]
    with pytest.raises(openai.UnprocessableEntityError, match="An app takes only text"):
        chat.create(model="bot", messages=HELLO, tools=TOOLS)


def test_a_model_takes_images_and_their_addresses_pass_the_guard(company, provider):
    async def image(request):
        return web.Response(body=b"\x89PNG")

    def ask(url):
        messages = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]
        official(company.api).chat.completions.create(model="chat", messages=messages)
        return provider.requests[-1]["messages"][0]["content"][0]["image_url"]["url"]

    provider.routes["/a.png"], inline = image, "data:image/png;base64,iVBORw=="
    assert ask(inline) == ask(f"{provider.allowed}/a.png") == inline
    with pytest.raises(openai.APIStatusError, match="AIDE_ALLOWED_NETWORKS"):
        ask(f"{provider.origin}/a.png")


@pytest.mark.parametrize("stream", [False, True])
def test_a_workflow_answers_with_its_outputs_and_is_never_run_again_by_the_client(company, stream):
    def ask(last):
        flow = {"nodes": {"start": {"type": "start"}, "last": last}, "edges": ["start -> last"]}
        company.apply(workflows={"flow": flow}, apps={"flow": {"target": "workflow/flow", "publish": True}})
        made = official(company.api).with_options(max_retries=2).chat.completions
        if not stream:
            return made.create(model="flow", messages=HELLO).choices[0].message.content
        return "".join(c.choices[0].delta.content or "" for c in made.create(model="flow", messages=HELLO, stream=True))

    assert json.loads(ask({"type": "end", "outputs": {"city": "Paris"}})) == {"city": "Paris"}
    with pytest.raises(openai.ConflictError, match="paused"):
        ask({"type": "human", "prompt": "Go on?"})
    assert len(company.api.ok("GET", "/api/run/pauses")["results"]) == 1


def test_reasoning_comes_with_a_whole_answer(company, provider):
    provider.script("chat", {"choices": [{"delta": {"reasoning_content": "Hmm."}}]}, "Yes")
    message = official(company.api).chat.completions.create(model="chat", messages=HELLO).choices[0].message
    assert (message.content, message.reasoning_content) == ("Yes", "Hmm.")
