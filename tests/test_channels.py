"""IM channels, against a mock of each vendor on loopback."""

import base64
import hashlib
import hmac
import json
import os
import signal
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from aiohttp import web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from harness import until
from test_intents import attendant

from aide.console.site import url
from aide.core.models import Group, Job
from aide.messaging import replies
from aide.messaging.models import Channel, Delivery
from aide.runs.models import Run
from aide.sdk import Failure
from aide_channels.feishu import decrypt

SECRET = "sk-very-secret-key"


class Mock:
    """Plays a vendor: it signs events, and keeps the replies."""

    def __init__(self, provider, origin, tenant):
        self.provider, self.webhook = provider, f"{origin}/api/im/{tenant}/im"
        self.fields = {"type": self.type, "app": "bot", "url": provider.allowed, **self.settings}
        self.sent, self.refusals, self.profile = [], [], {}
        provider.routes |= dict.fromkeys(self.paths, self.serve)

    async def serve(self, request):
        if request.method == "POST" and "token" not in request.path.lower():
            assert "t0ken" in str(request.headers)
            if self.refusals:
                status, body = self.refusals.pop(0)
                return web.json_response(body, status=status, headers={"Retry-After": "0"})
            self.sent.append({**await request.json(), "path": request.path})
        return web.json_response(self.answer())

    def post(self, event, secret=SECRET, age=0):
        body, headers = self.signed(json.dumps(event).encode(), secret, int(time.time()) - age)
        return httpx.post(self.webhook, content=body, headers=headers, trust_env=False, timeout=60)

    def say(self, text, **options):
        count = len(self.sent)
        assert self.post(self.event(text, uuid.uuid4().hex, **options)).status_code == 200
        return self.text(until(lambda: self.sent[count:])[0])


class Slack(Mock):
    type, settings = "slack", {"signing_secret": SECRET, "bot_token": "t0ken"}
    paths = ("/api/chat.postMessage", "/api/users.info")

    def answer(self):
        return {"ok": True, "user": self.profile}

    def signed(self, body, secret, stamp):
        signature = hmac.new(secret.encode(), b"v0:%d:%b" % (stamp, body), "sha256").hexdigest()
        return body, {"X-Slack-Request-Timestamp": str(stamp), "X-Slack-Signature": f"v0={signature}"}

    def event(self, text, id, group=False, thread=None, sender="U1", bot=False):
        event = {"type": "message", "channel_type": "im", "channel": f"D{sender}", "text": text}
        if group:
            event = {"type": "app_mention", "channel": "C1", "text": f"<@UBOT> {text}"}
        event |= {"ts": id, "user": sender, "thread_ts": thread, "bot_id": "B1" if bot else None}
        return {"type": "event_callback", "team_id": "T1", "authorizations": [{"user_id": "UBOT"}], "event": event}

    def text(self, sent):
        return sent["text"]


class Feishu(Mock):
    type = "feishu"
    settings = {"app_id": "cli_1", "app_secret": "s", "encrypt_key": SECRET, "verification_token": "v"}
    paths = [f"/open-apis/{p}" for p in ("auth/v3/tenant_access_token/internal", "bot/v3/info", "contact/v3/users/U1")]

    def answer(self):
        token = {"tenant_access_token": "t0ken", "expire": 7200}
        return {"code": 0, **token, "bot": {"open_id": "ou_bot"}, "data": {"user": self.profile}}

    def signed(self, body, secret, stamp):
        iv, padding = os.urandom(16), 16 - len(body) % 16
        cipher = Cipher(algorithms.AES(hashlib.sha256(secret.encode()).digest()), modes.CBC(iv)).encryptor()
        encrypted = base64.b64encode(iv + cipher.update(body + bytes([padding]) * padding)).decode()
        body = json.dumps({"encrypt": encrypted}).encode()
        signature = hashlib.sha256(f"{stamp}n{secret}".encode() + body).hexdigest()
        signed = {"Request-Timestamp": str(stamp), "Request-Nonce": "n", "Signature": signature}
        return body, {f"X-Lark-{name}": value for name, value in signed.items()}

    def event(self, text, id, group=False, thread=None, sender="U1", bot=False, mention="ou_bot"):
        self.provider.routes[f"/open-apis/im/v1/messages/{id}/reply"] = self.serve
        message = {"chat_type": "p2p", "chat_id": f"oc_{sender}", "content": json.dumps({"text": text})}
        if group:
            message = {"chat_type": "group", "chat_id": "oc_g", "content": json.dumps({"text": f"@_user_1 {text}"})}
            message["mentions"] = [{"key": "@_user_1", "name": "Bot", "id": {"open_id": mention}}]
        message |= {"message_id": id, "root_id": thread, "message_type": "text"}
        message["create_time"] = str(int(time.time() * 1000))
        who = {"sender_type": "app" if bot else "user", "sender_id": {"open_id": sender}}
        header = {"event_id": uuid.uuid4().hex, "event_type": "im.message.receive_v1", "token": "v"}
        return {"schema": "2.0", "header": header, "event": {"sender": who, "message": message}}

    def text(self, sent):
        ((node,),) = json.loads(sent["content"])["zh_cn"]["content"]
        assert node["tag"] == "text"
        return node["text"]


class DingTalk(Mock):
    type, settings = "dingtalk", {"client_id": "ding1", "client_secret": SECRET}
    paths = ("/v1.0/oauth2/accessToken", "/v1.0/robot/oToMessages/batchSend", "/v1.0/robot/groupMessages/send")

    def answer(self):
        return {"accessToken": "t0ken", "expireIn": 7200}

    def signed(self, body, secret, stamp):
        signature = hmac.digest(secret.encode(), f"{stamp}000\n{secret}".encode(), "sha256")
        return body, {"timestamp": f"{stamp}000", "sign": base64.b64encode(signature).decode()}

    def event(self, text, id, group=False, thread=None, sender="U1", bot=False):
        chat = {"conversationType": "2" if group else "1", "conversationId": "cid" if group else f"cid{sender}"}
        who = {"senderId": "$bot" if bot else f"${sender}", "senderStaffId": sender, "chatbotUserId": "$bot"}
        return {**chat, **who, "msgId": id, "msgtype": "text", "text": {"content": f" {text}"}}

    def text(self, sent):
        assert sent["msgKey"] == "sampleText"
        return json.loads(sent["msgParam"])["content"]


@pytest.fixture(params=[Slack, Feishu, DingTalk])
def im(request, company, provider):
    mock = request.param(provider, company.server.url, company.tenant.key)
    company.apply(channels={"im": mock.fields})
    return mock


def only(*vendors):
    return pytest.mark.parametrize("im", vendors, indirect=True)


def settled(company):
    until(lambda: not Job.unscoped.filter(tenant=company.tenant).exists())
    return list(Delivery.unscoped.filter(tenant=company.tenant).order_by("id"))


def asked(provider):
    return [message["content"] for message in provider.sent("chat")[-1]["messages"] if message["role"] == "user"]


def test_a_message_is_acknowledged_first_and_answered_once(company, provider, im):
    provider.script("chat", gate := threading.Event(), "Hello.")
    with ThreadPoolExecutor(3) as pool:
        assert {r.status_code for r in pool.map(lambda _: im.post(im.event("hi", "m1")), range(3))} == {200}
    assert im.sent == []
    gate.set()
    settled(company)
    assert im.post(im.event("hi", "m1")).status_code == im.post(im.event("hi", "m2", bot=True)).status_code == 200
    assert [(row.message, row.unsent, row.problem) for row in settled(company)] == [(None, None, "")]
    assert ([im.text(sent) for sent in im.sent], len(provider.sent("chat"))) == (["Hello."], 1)
    assert im.say("") == replies.NOT_TEXT
    assert len([r for r in provider.requests if "token" in r["path"].lower()]) <= 1


def test_what_is_unsigned_malformed_or_switched_off_starts_nothing(company, im):
    event = im.event("hi", "m1")
    assert im.post(event, secret="wrong").status_code == 401
    for body in (b"", b"[]", b'{"encrypt": "AAAA"}', im.signed(json.dumps(event).encode(), SECRET, 0)[0]):
        assert httpx.post(im.webhook, content=body, trust_env=False).status_code == 401
    assert httpx.post(f"{im.webhook}-other", trust_env=False).status_code == 404
    assert "is not an event that" in im.post(im.event("hi", "m" * 200)).json()["detail"]
    if isinstance(im, Feishu):
        event["event"]["message"]["create_time"] = "1000"
    assert im.post(event, age=4000).status_code == (200 if isinstance(im, Feishu) else 401)
    company.apply(channels={"im": {"enabled": False}})
    assert (im.post(im.event("hi", "m2")).status_code, settled(company)) == (200, [])


@only(Slack, Feishu)
def test_the_handshake(im):
    handshake = {"type": "url_verification", "challenge": "c", "token": "v"}
    assert (im.post(handshake).json(), im.post(handshake, secret="wrong").status_code) == ({"challenge": "c"}, 401)


@only(Feishu)
def test_feishu_reads_its_documented_sample_posts_and_only_its_own_mentions(company, provider, im):
    assert decrypt("test key", "P37w+VZImNgPEO1RBhJ6RtKl7n6zymIbEG1pReEzghk=") == b"hello world"
    handshake = json.dumps({"type": "url_verification", "challenge": "c", "token": "v"}).encode()
    assert httpx.post(im.webhook, content=im.signed(handshake, SECRET, 0)[0], trust_env=False).status_code == 200
    im.post(im.event("hi", "m1", group=True, mention="ou_other"))
    event, line = im.event("", "m2", group=True), [{"tag": "at", "user_id": "@_user_1"}, {"tag": "text", "text": "why"}]
    event["event"]["message"] |= {"message_type": "post", "content": json.dumps({"title": "", "content": [line]})}
    im.post(event)
    settled(company)
    assert (asked(provider), [sent["reply_in_thread"] for sent in im.sent]) == (["why"], [True])


def test_a_thread_is_a_conversation(company, provider, im):
    provider.script("chat", "Yes.")
    im.post(im.event("one", "root", group=True))
    settled(company)
    im.say("two", group=True, thread="root", sender="U2")
    assert asked(provider) == ["one", "two"]
    assert im.sent[-1].get("thread_ts", "root") == "root"
    im.say("three", group=True)
    assert asked(provider) == (["one", "two", "three"] if isinstance(im, DingTalk) else ["three"])
    for text, sender in [("four", "U1"), ("other", "U2"), ("five", "U1")]:
        im.say(text, sender=sender)
    assert asked(provider) == ["four", "five"]


def test_only_a_mapped_person_in_a_direct_chat_reads_restricted_documents(company, provider, im):
    member, api = company.member("user"), company.with_knowledge()
    company.apply(groups={"hr": {}}, channels={"im": {"people": [{"account": "U1", "user": member.user.username}]}})
    with company.acting():
        member.user.groups.add(Group.named("hr"))
    api.upload("pay.md", "salary is 9000", groups="hr")
    provider.script("chat", "See [1].")

    def reads(**options):
        reply = im.say("salary", **options)
        assert (reply == "See [1].\n\n[1] pay.md") == ("9000" in str(provider.sent("chat")[-1]))
        return "pay.md" in reply

    assert [reads(), reads(group=True), reads(sender="U2")] == [True, False, False]
    with company.acting():
        member.user.roles.clear()
    assert "You may not run app/bot" in im.say("salary")
    member.user.is_active = False
    member.user.save()
    before = len(im.sent)
    im.post(im.event("salary", "last"))
    assert ("deactivated" in settled(company)[-1].problem, len(im.sent)) == (True, before)


@only(Slack, Feishu)
def test_an_email_maps_only_if_the_channel_asks_and_the_vendor_vouches(company, im):
    user = company.member("user").user
    user.email = "Member@example.com"
    user.save()
    claimed = {"team_id": "T1", "email": "member@example.com", "profile": {"email": "member@example.com"}}
    vouched = claimed | {"is_email_confirmed": True, "enterprise_email": "member@example.com"}

    def mapped(profile):
        im.profile = profile
        im.say("hi")
        return Run.unscoped.filter(tenant=company.tenant).first().owner == f"user:{user.pk}"

    assert not mapped(vouched)
    company.apply(channels={"im": {"match_email": True}})
    foreign = vouched | {"team_id": "T2", "enterprise_email": ""}
    assert [mapped(vouched), mapped(claimed), mapped(foreign)] == [True, False, False]


@only(Slack, Feishu)
def test_model_text_stays_text(provider, im):
    provider.script("chat", '<!channel> <https://example.com|here> <at user_id="all"></at>')
    reply = im.say("hi", group=True)
    assert ("<" if isinstance(im, Slack) else "<at") not in reply
    assert not any(im.sent[0].get(name) for name in ("mrkdwn", "link_names", "unfurl_links"))


def test_a_long_reply_comes_whole_through_a_rate_limit_and_an_outage(company, provider, im):
    provider.script("chat", "长" * 3000)
    busy = {Slack: (200, {"error": "rate_limited"}), Feishu: (400, {"code": 230020})}
    im.refusals = [(429, {}), busy.get(type(im), (200, {"flowControlledStaffIdList": ["U1"]})), (503, {})]
    im.say("hi")
    assert [row.problem for row in settled(company)] == [""]
    assert [len(im.text(sent)) for sent in im.sent] == [1333, 1333, 334]
    assert len(provider.sent("chat")) == 1


@only(Feishu, DingTalk)
def test_a_refused_token_is_replaced_and_an_outage_is_not_retried_for_ever(company, provider, im):
    im.refusals = [(400, {"code": 99991663 if isinstance(im, Feishu) else "InvalidAuthentication"})]
    im.say("hi")
    assert len([r for r in provider.requests if "token" in r["path"].lower()]) == 2
    im.refusals = [(503, {})] * 9
    im.post(im.event("hi", "m1"))
    assert ("answered 503" in settled(company)[-1].problem, len(im.refusals)) == (True, 6)


@only(Slack)
def test_a_failed_or_paused_run_gets_a_reply(company, provider, im):
    people = [{"account": "U1", "user": (member := company.member("user")).user.username}]
    company.apply(channels={"im": {"people": people}})
    provider.fail("chat", 400)
    assert im.say("hi", group=True) == "Sorry, I could not answer that."
    assert "Scripted failure" in im.say("hi")
    company.apply(
        tools={"clock": {"type": "function", "function": "time", "confirm": True}},
        agents={"bot": {"tools": ["clock"]}},
        apps={"bot": {"publish": True}},
    )
    provider.script("chat", provider.calls(("clock", {})))
    assert im.say("hi").endswith("/inbox/")
    assert "cannot be given in this chat" in im.say("hi", group=True)

    nodes = {"start": {"type": "start"}, "end": {"type": "end"}}
    nodes |= {name: {"type": "human", "prompt": "Go on?"} for name in ("a", "b")}
    nodes |= {name: {"type": "answer", "text": name} for name in ("One", "Two", "Three")}
    edges = ["start -> One", "One -> a", "a -> Two", "Two -> b", "b -> Three", "Three -> end"]
    flow = {"flow": {"nodes": nodes, "edges": edges}}
    company.apply(workflows=flow, apps={"bot": {"target": "workflow/flow", "publish": True}})
    im.sent.clear()
    im.say("hi")
    run = member.ok("GET", f"/api/run/{Run.unscoped.filter(tenant=company.tenant).first().pk}")
    for count in (2, 3):
        settled(company)
        run = member.resume(run, approved=True).json()
        until(lambda count=count: len(im.sent) == count)
    assert [im.text(sent).split()[0] for sent in im.sent] == ["One", "Two", "Three"]
    assert settled(company)[-1].message is None


def test_an_acknowledged_message_outlives_its_process(installation, provider):
    im = Slack(provider, installation.up().url, "default")
    installation.apply(
        {
            "providers": {"fake": {"base_url": provider.url}},
            "models": {"chat": {"provider": "fake", "name": "chat", "default": True}},
            "agents": {"bot": {}},
            "apps": {"bot": {"target": "agent/bot", "publish": True}},
            "channels": {"im": im.fields},
        }
    )
    provider.once("chat", threading.Event())
    provider.script("chat", "Still here.")
    assert im.post(im.event("hi", "m1")).status_code == 200
    until(lambda: provider.open_streams)
    os.kill(installation.child("web"), signal.SIGKILL)
    assert [im.text(sent) for sent in until(lambda: im.sent)] == ["Still here."]


@only(DingTalk)
def test_acting_as_users_needs_the_right_to_change_access(company, im):
    builder, person = company.member("builder"), {"account": "1", "user": company.member().user.username}
    assert SECRET not in str(builder.ok("PATCH", "/api/channel/im/", {"client_secret": SECRET}))
    assert builder.patch("/api/channel/im/", json={"people": [person]}).status_code == 403
    assert company.api.ok("PATCH", "/api/channel/im/", {"people": [person]})["people"] == [person]
    assert builder.patch("/api/channel/im/", json={"client_secret": "mine"}).status_code == 403
    for change, cause in [
        ({"people": [person, person]}, "listed twice"),
        ({"people": [person | {"user": company.api.user.username}]}, "never acts as a superuser"),
        ({"match_email": True}, "vouches for no email"),
        ({"app": "absent"}, "Nothing has the key"),
        ({"url": "nowhere"}, "url: "),
    ]:
        with pytest.raises(Failure, match=cause):
            company.apply(channels={"im": change})


@only(Slack)
def test_the_console_adds_a_channel_and_shows_its_webhook_and_its_trouble(company, im, sign_in):
    im.refusals = [(200, {"ok": False, "error": "missing_scope"})]
    im.post(im.event("hi", "m1"))
    channel, session = settled(company)[0].channel, sign_in(admin := company.member("administrator"))
    page = session.get(url(Channel, "change", channel.pk)).text
    webhook = f"{company.server.url}/api/im/{company.tenant.key}/im"
    assert [text in page for text in (webhook, "200: missing_scope", SECRET)] == [True, True, False]
    form = {f"setting_{name}": value for name, value in (im.settings | {"url": im.fields["url"]}).items()}
    form |= {"key": "second", "app": channel.app_id, "people-TOTAL_FORMS": 1, "people-INITIAL_FORMS": 0}
    form |= {"people-0-account": "U1", "people-0-user": admin.user.pk}
    assert session.post(f"{url(Channel, 'add')}?type=slack", data=form).status_code == 302
    assert admin.ok("GET", "/api/channel/second/")["people"] == [{"account": "U1", "user": admin.user.username}]
    assert "second" in session.get(url(Channel)).text
    for user, cause in [("", "required"), (company.api.user.pk, "never acts as a superuser")]:
        refused = session.post(f"{url(Channel, 'add')}?type=slack", data=form | {"key": "third", "people-0-user": user})
        assert cause in refused.text
    builder = sign_in(company.member("builder"))
    with company.acting():
        mapped = url(Channel, "change", Channel.named("second").pk)
    assert "may change access" in builder.post(mapped, data=form | {"enabled": "on"}).text
    assert not admin.ok("GET", "/api/channel/second/")["enabled"]


def test_a_persons_reply_to_an_escalation_reaches_the_messenger(company, im):
    bot = {"strategy": "intent", "intents": ["person"], "options": {"escalate_to": "desk", "model_vote": False}}
    intents = {"person": {"keywords": ["human"], "escalate": True}}
    company.apply(groups={"desk": {}}, intents=intents, agents={"bot": bot}, apps={"bot": {"publish": True}})
    assert im.say("A human, please") == "A colleague will answer you here."
    (talk,) = (person := attendant(company)).ok("GET", "/api/escalation/")["results"]
    person.ok("POST", f"/api/escalation/{talk['conversation']}/reply", {"text": "Hello."})
    assert im.text(until(lambda: im.sent[1:])[0]) == f"{person.user.username}: Hello."
