import time
from datetime import UTC, datetime

import jwt
import pytest
from harness import Client
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from aide.core.models import Group

SECRET, SITE = "s" * 40, "https://shop.example.com"
CHAT, CONVERSATIONS = "/api/app-runtime/chat", "/api/app-runtime/conversations"


def signed(sub, secret=SECRET, seconds=600, **claims):
    return jwt.encode({"sub": sub, "exp": time.time() + seconds, **claims}, jwt.Key.from_secret(secret))


def visitor(public, identity=None):
    return Client(public.base_url, public.ok("POST", "/api/app-runtime/visitor", {"identity": identity})["key"])


@pytest.fixture
def public(company):
    company.apply(apps={"bot": {"identity_secret": SECRET}})
    return company.app_client("bot", origins=["https://*.example.com"])


def test_an_app_is_private_until_it_is_opened(company):
    company.apply(groups={"hr": {}}, apps={"leave": {"publish": True}})
    inside, outside = company.member("user"), company.member("user")
    with company.acting():
        inside.user.groups.add(Group.named("hr"))

    def allowed():
        body = {"model": "leave", "messages": [{"role": "user", "content": "hi"}]}
        people = (company.member("builder"), inside, outside)
        return [each.post("/v1/chat/completions", json=body).is_success for each in people]

    assert allowed() == [True, False, False]
    company.apply(apps={"leave": {"groups": ["hr"]}})
    assert allowed() == [True, True, False]
    company.apply(apps={"leave": {"public": True}})
    assert allowed() == [True, True, True]


def test_versions_differ_and_roll_back(company, provider):
    company.apply(agents={"bot": {"prompt": "Be long."}}, apps={"bot": {"publish": True}})
    company.apply(apps={"bot": {"temperature": 0, "version": "2.0.0", "publish": True}})
    versions = company.api.ok("GET", "/api/app/bot/versions")["results"]
    assert [(v["number"], v["live"]) for v in versions] == [("2.0.0", True), ("1.1.0", False), ("1.0.0", False)]
    assert [line for line in versions[1]["diff"] if line[0] in "+-"] == ["-prompt: Be brief.", "+prompt: Be long."]
    company.app.chat()
    assert (provider.requests[-1]["messages"][0]["content"], provider.requests[-1]["temperature"]) == ("Be long.", 0)
    assert company.member("user").post("/api/app/bot/rollback", json={"version": "1.0.0"}).status_code == 403
    company.api.ok("POST", "/api/app/bot/rollback", {"version": "1.0.0"})
    company.app.chat()
    assert provider.requests[-1]["messages"][0]["content"] == "Be brief."


def test_a_model_with_knowledge_and_a_choice_of_bases(company):
    company.apply(knowledge={"a": {}, "b": {}, "c": {}}, apps={"plain": {"knowledge": ["a", "b"], "publish": True}})
    for key in "abc":
        company.api.upload(f"{key}.md", "pears", key)
    app = company.app_client("plain")
    for chosen, cited in [(None, {"a.md", "b.md"}), (["b", "c"], {"b.md"})]:
        assert {each["document"] for each in app.chat("pears", knowledge=chosen)["citations"]} == cited


def test_branches_search_renaming_and_feedback(company):
    app, first = company.app, company.app.chat("one")
    path = f"{CONVERSATIONS}/{(conversation := first['conversation'])}"
    app.chat("two", conversation=conversation)
    edited = app.chat("uno", conversation=conversation, replaces=first["id"])
    app.ok("POST", "/api/app-runtime/feedback", {"run": first["id"], "rating": "down", "comment": "Wrong."})
    question, answer = app.ok("GET", path)["messages"]
    assert (question["text"], answer["versions"]) == ("uno", [first["id"], edited["id"]])
    older = app.ok("GET", f"{path}?through={first['id']}")["messages"]
    assert ([message["text"] for message in older[::2]], older[1]["rating"]) == (["one", "two"], "down")
    app.ok("PATCH", path, {"title": "Numbers"})
    for text, titles in [("TWO", ["Numbers"]), ("numb", ["Numbers"]), ("%", [])]:
        assert [row["title"] for row in app.ok("GET", CONVERSATIONS, params={"q": text})["results"]] == titles


def test_a_public_token_only_admits_visitors_from_its_origins(server, public):
    assert public.post(CHAT, json={"message": "hi"}).status_code == 403
    guest = visitor(public)
    for origin, allowed in [(SITE, True), ("https://example.com.evil.test", False), ("http://a.example.com", False)]:
        for client, path, body in [(public, "/api/app-runtime/visitor", {}), (guest, CHAT, {"message": "hi"})]:
            response = client.post(path, json=body, headers={"Origin": origin})
            shared = response.headers.get("Access-Control-Allow-Origin")
            assert (response.is_success, shared) == (allowed, origin if allowed else None)
    socket = f"{server.url.replace('http', 'ws')}/ws/chat"
    options = {"subprotocols": ["aide", guest.token], "proxy": None}
    with connect(socket, origin=SITE, **options) as opened:
        assert opened.subprotocol == "aide"
    with pytest.raises(InvalidStatus), connect(socket, origin="https://evil.test", **options):
        pass
    policy = public.get(f"/embed/bot?token={public.token}").headers["Content-Security-Policy"]
    assert policy.endswith("frame-ancestors https://*.example.com")


def test_tokens_expire_are_limited_and_take_their_visitors_along(company, public):
    old = company.app_client("bot", expires_at=datetime(2020, 1, 1, tzinfo=UTC))
    assert "expired" in old.get(CONVERSATIONS).json()["detail"]
    limited = company.app_client("bot", rate_limit=1)
    assert 429 in [limited.get(CONVERSATIONS).status_code for _ in range(3)]
    guest = visitor(public)
    assert guest.get(CONVERSATIONS).is_success
    (row,) = (row for row in company.api.ok("GET", "/api/app-token/")["results"] if row["origins"])
    company.api.ok("DELETE", f"/api/app-token/{row['id']}/")
    assert guest.get(CONVERSATIONS).status_code == 401


def test_a_signed_identity_governs_documents_also_after_a_pause(company, provider, public):
    company.apply(groups={"hr": {}})
    company.with_knowledge().upload("pay.md", "salaries", groups="hr")
    company.apply(
        tools={"sum": {"type": "function", "function": "calculator", "confirm": True}},
        agents={"bot": {"prompt": "For {{ user.name }}.", "tools": ["sum"]}},
        apps={"bot": {"publish": True}},
    )
    assert visitor(public).chat("salaries")["citations"] == []
    provider.once("chat", provider.calls(("sum", {"expression": "1"})))
    named = visitor(public, signed("7", name="HR", groups=["hr"]))
    run = named.resume(named.chat("salaries"), approved=True).json()
    assert (run["status"], run["citations"][0]["text"]) == ("succeeded", "salaries")
    assert provider.requests[-1]["messages"][0]["content"].startswith("For HR.")
    assert {step["output"] for step in named.ok("GET", f"/api/run/{run['id']}/steps")["results"]} == {None}
    for forged in (
        signed("7", "x" * 40),
        signed("7", seconds=-5),
        jwt.encode({"sub": "7"}, jwt.Key.from_secret(SECRET)),
    ):
        assert public.post("/api/app-runtime/visitor", json={"identity": forged}).status_code == 401
    assert company.member("builder").patch("/api/app/bot/", json={"identity_secret": "b" * 40}).status_code in (
        400,
        422,
    )


def test_nobody_else_finds_a_visitors_things(company, public):
    alice = visitor(public, signed("alice"))
    file = alice.post("/api/app-runtime/files", files={"file": ("a.txt", b"mine")}).json()["id"]
    run = alice.chat(attachments=[file])
    conversation, asked = run["conversation"], {"user": "ice", "app": "bot"}
    for other in (visitor(public), visitor(public, signed("al")), company.member("user")):
        responses = [
            *(other.request(verb, f"{CONVERSATIONS}/{conversation}", params=asked) for verb in ("GET", "DELETE")),
            other.patch(f"{CONVERSATIONS}/{conversation}", params=asked, json={"title": "x"}),
            other.get(f"/api/app-runtime/files/{file}", params=asked),
            *(other.get(f"/api/run/{run['id']}{part}") for part in ("", "/events", "/steps")),
            *(other.post(f"/api/run/{run['id']}/{verb}") for verb in ("cancel", "retry")),
            other.post("/api/app-runtime/feedback", json={"run": run["id"], "rating": "up", "user": "ice"}),
        ]
        assert {response.status_code for response in responses} == {404}
    assert visitor(public, signed("alice")).chat(conversation=conversation)["status"] == "succeeded"


def test_a_session_serves_the_api_only_for_our_own_pages(company, sign_in):
    session, path = sign_in(company.member("user")), f"{CONVERSATIONS}?app=bot"
    ours = {"Authorization": "Bearer session"}
    statuses = [session.get(path, headers=headers).status_code for headers in (ours, {}, ours | {"Origin": SITE})]
    assert statuses == [200, 401, 401]
