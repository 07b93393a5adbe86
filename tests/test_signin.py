import base64
import copy
import hashlib
import json
import re
import threading
import time
import uuid
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import flask
import httpx
import jwt
import oidc_provider_mock
import pytest
from allauth.mfa.models import Authenticator
from conftest import PASSWORD
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.core.cache import cache
from harness import free_port, until
from onelogin.saml2.utils import OneLogin_Saml2_Utils as SamlUtils
from playwright.sync_api import expect
from werkzeug.serving import make_server

from aide.core.models import AuditEntry, CostCentre, Group, User
from aide.sdk import Failure
from aide.signin import links, secrets
from aide.signin.roster import SHEET, Roster

NEW = "another long password"


@pytest.fixture(scope="module")
def web(server):
    """The address of a second web process of the same installation, which knows its public address."""
    second, port = copy.copy(server), free_port()
    second.env = server.env | {"AIDE_PUBLIC_URL": f"http://127.0.0.1:{port}"}
    yield second.up("--only", "web", "--port", str(port)).url
    second.stop()
    print(second.log.read_text())


class Visitor(httpx.Client):
    def __init__(self, url):
        super().__init__(base_url=url, trust_env=False, timeout=60)
        self.get("/login/")

    def submit(self, path, files=None, **form):
        return self.post(path, data=form | {"csrfmiddlewaretoken": self.cookies["aide_csrf"]}, files=files)

    def sign_in(self, user, password=PASSWORD, **more):
        return self.submit("/login/", username=getattr(user, "username", user), password=password, **more)

    def leave(self, company):
        return self.submit(f"/sso/{company.tenant.key}/sso/start")

    @property
    def who(self):
        found = re.search(r"</h1>\s*<p>([^ <]+)", self.get("/account/").text)
        return found and found[1]


def unique():
    return f"p{uuid.uuid4().hex[:10]}"


def person(company, *roles, **fields):
    user = company.member(*roles).user
    vars(user).update({"email": f"{user.username}@example.com", **fields})
    user.set_password(PASSWORD)
    user.save()
    return user


def audited(company, user):
    with company.acting():
        entries = AuditEntry.objects.filter(object=f"user:{user.pk}").order_by("at")
        return [f"{each.action} {each.outcome}" for each in entries]


def code(key, steps=0):
    return TOTP(base64.b32decode(key), 6, hashes.SHA1(), 30).generate(time.time() + 30 * steps).decode()


def with_totp(session):
    key = re.search(r'id="key"[^>]*>(\w+)', session.get("/account/totp/").text)[1]
    page = session.submit("/account/totp/", current=PASSWORD, code=code(key)).text
    return key, re.search(r'id="codes">([^<]+)', page)[1].split()


def act(session, action, *users):
    return session.submit("/admin/core/user/", action=action, _selected_action=[user.pk for user in users])


def link_in(message):
    return urlsplit(re.search(r"http\S+", message.get_payload(decode=True).decode())[0])


def test_lockout_holds_across_processes_and_letter_case_and_tells_nothing(server, web, company):
    user, sessions, said = person(company), [Visitor(server.url), Visitor(web)], []
    for name in (user.username, unique()):
        tries = [sessions[n % 2].sign_in(name.upper() if n < 2 else name, "wrong") for n in range(5)]
        for n in range(310):
            cache.set(f"flood-{n}", 1, 5)
        tries.append(sessions[1].sign_in(name))
        said.append([(each.status_code, *re.findall(r'role="alert">([^<]+)', each.text)) for each in tries])
    assert said[0] == said[1]
    assert ["Too many" in message for _, message in said[0]] == [False] * 5 + [True]
    assert audited(company, user)[-6:] == ["sign_in failed"] * 5 + ["lockout locked"]
    admin = sessions[0].submit("/admin/login/?next=/admin/", username=user.username, password=PASSWORD)
    assert (admin.headers["location"], sessions[0].who) == ("/login/?next=/admin/", None)
    sessions[0].submit(urlsplit(links.make(user, 60)).path, new_password1=NEW, new_password2=NEW)
    assert sessions[0].sign_in(user, NEW).status_code == 302
    for _ in range(5):
        sessions[1].sign_in(user, "wrong")
    given = server.run("password", user.username, "--tenant", company.tenant.key).stdout.strip()
    assert sessions[1].sign_in(user, given).status_code == 302


def test_only_active_people_sign_in_and_stay_signed_in(web, company):
    session, user = Visitor(web), person(company)
    for fields in ({"service": True}, {"is_active": False}):
        assert "not correct" in session.sign_in(person(company, **fields)).text
    assert session.sign_in(user, next="//elsewhere.example/").headers["location"] == "/"
    assert session.submit("/logout/").headers["location"] == "/login/"
    assert session.sign_in(user, next="/files/").headers["location"] == "/files/"
    assert audited(company, user)[-3:] == ["sign_in succeeded", "sign_out succeeded", "sign_in succeeded"]
    User.unscoped.filter(pk=user.pk).update(service=True)
    assert session.who is None
    assert session.get("/accounts/signup/").status_code == 404


def test_changing_the_password_takes_the_old_one_and_ends_other_sessions(web, company):
    user, here, there = person(company), Visitor(web), Visitor(web)
    here.sign_in(user), there.sign_in(user)
    new = {"new_password1": NEW, "new_password2": NEW}
    assert "Incorrect password" in here.submit("/account/password/", current="wrong", **new).text
    assert here.submit("/account/password/", current=PASSWORD, **new).status_code == 302
    assert (here.who, there.who, there.sign_in(user, NEW).status_code) == (user.username, None, 302)


def test_each_code_works_once_and_an_administrator_resets_the_second_step(web, company):
    user, session, admin = person(company), Visitor(web), Visitor(web)
    session.sign_in(user)
    assert "Incorrect code" in session.submit("/account/totp/", current=PASSWORD, code="abc").text
    key, recovery = with_totp(session)
    before = repr(list(Authenticator.objects.filter(user=user).values_list("data")))
    assert secrets.reseal() >= 2
    after = repr(list(Authenticator.objects.filter(user=user).values_list("data")))
    assert key not in before + after
    assert not set(re.findall(r"gAAAA[\w-]+", before)) & set(re.findall(r"gAAAA[\w-]+", after))
    for given in (code(key, 1), recovery[0]):
        for expected in (user.username, None):
            assert (session.sign_in(user).headers["location"], session.who) == ("/login/code/", None)
            session.submit("/login/code/", code=given)
            assert session.who == expected
    for _ in range(4):
        session.submit("/login/code/", code="wrong")
    assert "Too many" in session.submit("/login/code/", code=recovery[1]).text
    admin.sign_in(person(company, "administrator"))
    act(admin, "reset_totp", user)
    assert session.sign_in(user).headers["location"] == "/"
    assert {"totp_on succeeded", "lockout locked", "totp_off succeeded"} < set(audited(company, user))


def test_a_person_renews_their_codes_and_turns_the_second_step_off(web, company):
    (session := Visitor(web)).sign_in(user := person(company))
    _, old = with_totp(session)
    new = re.search(r'id="codes">(\d+)', session.submit("/account/totp/", code=old[0]).text)[1]
    assert "Incorrect code" in session.submit("/account/totp/", code=old[1], off="").text
    session.submit("/account/totp/", code=new, off="")
    assert session.sign_in(user).headers["location"] == "/"


def test_an_invitation_sets_a_password_once(web, company, mailbox):
    admin, session, mailed, unmailed = Visitor(web), Visitor(web), person(company), person(company, email="")
    admin.sign_in(person(company, "administrator"))
    assert act(admin, "invite", company.api.user).status_code == 302
    shown = re.findall(r"/login/password/[^<\s]+", act(admin, "invite", mailed, unmailed).text)
    assert ([each["To"] for each in mailbox], len(shown)) == ([mailed.email], 1)
    assert "too short" in session.submit(shown[0], new_password1="a", new_password2="a").text
    path = link_in(mailbox[0]).path
    assert [session.submit(path, new_password1=NEW, new_password2=NEW).status_code for _ in "12"] == [302, 410]
    assert (session.who, session.sign_in(mailed, NEW).status_code) == (None, 302)
    assert session.get(urlsplit(links.make(mailed, -1)).path).status_code == 410
    assert session.get(shown[0].replace("password/", "password/x")).status_code == 404
    User.unscoped.filter(pk=unmailed.pk).update(is_superuser=True)
    assert session.get(shown[0]).status_code == 410


def test_a_reset_is_mailed_with_the_public_address_and_tells_nothing(server, company, mailbox):
    other_name = server.url.replace("127.0.0.1", "localhost")
    user, session, passwordless = person(company), Visitor(other_name), company.member().user
    User.unscoped.filter(pk=passwordless.pk).update(email="sso@example.com", password="!")
    asked = ("nobody@example.com", passwordless.username, user.email.upper())
    assert {session.submit("/login/reset/", who=who).headers["location"] for who in asked} == {"/login/"}
    link = link_in(until(lambda: mailbox)[0])
    assert [each["To"] for each in mailbox] == [user.email]
    assert f"http://{link.netloc}" == server.url
    session.submit(link.path, new_password1=NEW, new_password2=NEW)
    assert session.sign_in(user, NEW).status_code == 302


class Oidc:
    """A provider that checks the client's secret, address and PKCE, and signs its tokens. `forged` spoils them."""

    def __init__(self, web):
        self.web, self.people, self.forged, codes = web, {}, {}, {}
        self.key, app = rsa.generate_private_key(65537, 2048), flask.Flask("oidc")
        public = jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key(), as_dict=True) | {"kid": "k"}
        self.server, request = make_server("127.0.0.1", 0, app, threaded=True), flask.request
        self.url = f"http://localhost:{self.server.server_port}"
        about = {f"{name}_endpoint": f"{self.url}/{name}" for name in ("authorization", "token", "userinfo")}
        about |= {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        app.add_url_rule("/.well-known/openid-configuration", "about", lambda: about)
        app.add_url_rule("/keys", "keys", lambda: {"keys": [public]})
        app.add_url_rule("/userinfo", "userinfo", lambda: self.people[request.authorization.token])

        @app.route("/authorization", methods=["GET", "POST"])
        def authorize():
            if request.method == "GET":
                return "<form method=post><input name=sub placeholder=sub><button>Authorize</button></form>"
            codes[given := unique()] = asked = {**request.args, **request.form}
            return flask.redirect(f"{asked['redirect_uri']}?{urlencode({'code': given, 'state': asked['state']})}")

        @app.post("/token")
        def token():
            asked, proof = codes.pop(request.form["code"]), hashlib.sha256(request.form["code_verifier"].encode())
            assert (request.authorization.username, request.authorization.password) == ("aide", "hush")
            assert base64.urlsafe_b64encode(proof.digest()).decode() == asked["code_challenge"] + "="
            assert request.form["redirect_uri"] == asked["redirect_uri"]
            claims = {"iss": self.url, "aud": "aide", "sub": asked["sub"], "nonce": asked["nonce"]}
            claims |= {"exp": time.time() + 600, **self.forged}
            signed = jwt.encode(claims, jwt.Key.load(claims.pop("key", self.key), "RS256"), headers={"kid": "k"})
            return {"access_token": asked["sub"], "id_token": signed}

    def set_up(self, company, **fields):
        own = {"type": "oidc", "name": "Company", "url": self.url, "client_id": "aide", "client_secret": "hush"}
        company.apply(groups={"eng": {}, "ops": {}, "own": {}}, identity_providers={"sso": own | fields})

    def knows(self, subject, **claims):
        self.people[subject] = {"sub": subject, **claims}

    def approve(self, leaving, subject):
        return httpx.post(leaving.headers["location"], data={"sub": subject}, trust_env=False).headers["location"]

    def visit(self, company, subject=None, **claims):
        """Who gets signed in, or else the page that says why nobody does."""
        self.knows(subject := subject or unique(), **claims)
        back = (session := Visitor(self.web)).get(self.approve(session.leave(company), subject))
        return session.who or back.text


@pytest.fixture
def oidc(web):
    threading.Thread(target=(running := Oidc(web)).server.serve_forever, daemon=True).start()
    yield running
    running.server.shutdown()


def test_an_id_token_must_be_the_providers_and_for_this_sign_in(company, oidc):
    oidc.set_up(company, create_users=True)
    other = rsa.generate_private_key(65537, 2048)
    for cause, oidc.forged in {
        "Audience": {"aud": "other"},
        "issuer": {"iss": "other"},
        "expired": {"exp": 1},
        "Signature verification": {"key": other},
    }.items():
        assert cause in oidc.visit(company)
    oidc.forged = {"iat": time.time() + 40}  # its clock is ahead
    assert oidc.visit(company).startswith("sso-")
    for oidc.forged in ({"nonce": "other"}, {"sub": "other"}):
        assert "another sign-in" in oidc.visit(company)


@pytest.fixture
def real_oidc(monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    with oidc_provider_mock.run_server_in_thread() as running:
        yield f"http://localhost:{running.server_port}"


def test_a_browser_signs_in_through_oidc_with_groups_and_a_second_step(web, company, oidc, real_oidc, page):
    mapping = [{"value": "CN=Eng,DC=x", "group": "eng"}, {"value": "/ops", "group": "ops"}]
    oidc.set_up(company, create_users=True, roles=["user"], department_claim="unit", groups=mapping, url=real_oidc)
    name = unique()

    def sign_in(address, **claims):
        claims |= {"preferred_username": name, "email": "a@example.com"}
        httpx.put(f"{real_oidc}/users/{name}", json=claims, trust_env=False).raise_for_status()
        page.goto(web + address)
        page.get_by_role("button", name="Continue with Company").click()
        page.get_by_placeholder("sub").fill(name)
        page.get_by_role("button", name="Authorize").first.click()
        page.wait_for_url(f"{web}/**")

    def state():
        with company.acting():
            user = User.objects.get(username=name)
            return [str(each) for each in (*user.roles.all(), *user.groups.all())], user.department, user.email

    sign_in(f"/login/?tenant={company.tenant.key}&next=/account/", groups=["CN=Eng,DC=x", "own"], unit="R&D")
    assert state() == (["user", "eng"], "R&D", "")
    page.get_by_role("link", name="Turn on").click()
    page.get_by_label("Code").fill(code(key := page.locator("#key").inner_text()))
    page.get_by_role("button", name="Turn on").click()
    assert len(page.locator("#codes").inner_text().split()) == 10
    with company.acting():
        User.objects.get(username=name).groups.add(Group.named("own"))
    page.context.clear_cookies(name="aide_session")
    sign_in("/account/", groups="/ops", unit="Support")
    page.get_by_label("Code").fill(code(key, 1))
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_text("Recovery codes left: 10")).to_be_visible()
    assert state() == (["user", "ops", "own"], "Support", "")


def test_a_provider_takes_over_nobody(web, company, rival, oidc):
    own, theirs = person(company), person(rival)
    oidc.set_up(company)
    assert "No user is connected" in oidc.visit(company, email=own.email, email_verified=True)
    oidc.set_up(company, match_email=True)
    assert "No user is connected" in oidc.visit(company, email=own.email, email_verified=False)
    assert "No user is connected" in oidc.visit(company, email=theirs.email, email_verified=True)
    for fields in ({"is_superuser": True}, {"service": True}, {"is_active": False}):
        assert "cannot sign in" in oidc.visit(company, email=person(company, **fields).email, email_verified=True)
    assert oidc.visit(company, "first", email=own.email.upper(), email_verified=True) == own.username
    assert "somebody else" in oidc.visit(company, "second", email=own.email, email_verified=True)
    oidc.set_up(company, create_users=True)
    assert "already has your name" in oidc.visit(company, preferred_username=own.username.upper())
    made = oidc.visit(company, preferred_username=theirs.username, email=theirs.email, email_verified=True)
    assert (made != theirs.username, User.unscoped.get(username=made).tenant) == (True, company.tenant)
    oidc.set_up(rival, name="Rival")
    assert "No user is connected" in oidc.visit(rival, "first")
    assert "Rival" not in Visitor(web).get(f"/login/?tenant={company.tenant.key}").text
    User.unscoped.filter(pk=own.pk).update(is_superuser=True)
    assert "cannot sign in" in oidc.visit(company, "first")


def test_a_person_connects_themselves_in_their_own_browser_only(web, company, oidc):
    oidc.set_up(company)
    (session := Visitor(web)).sign_in(user := person(company, "administrator"))
    assert "Incorrect password" in session.submit("/account/connect/sso/", current="wrong").text
    oidc.knows(subject := unique())
    back = oidc.approve(session.submit("/account/connect/sso/", current=PASSWORD), subject)
    assert [each.get(back).status_code for each in (Visitor(web), session, session)] == [403, 302, 403]
    assert oidc.visit(company, subject) == user.username
    act(session, "disconnect", user)
    assert "No user is connected" in oidc.visit(company, subject)
    oidc.set_up(company, enabled=False)
    assert session.leave(company).status_code == 404


@pytest.fixture
def vendor():
    """Answers each path with the JSON in `replies`, and keeps the requests in `seen`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            mock.seen[self.path] = f"{self.headers}{self.rfile.read(int(self.headers['Content-Length'] or 0))}"
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(mock.replies[self.path]).encode())

        do_GET = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.seen, mock.url = {}, f"http://localhost:{mock.server_port}"
        mock.own = {"url": mock.url, "client_id": "aide", "client_secret": "hush", "create_users": True}
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        yield mock
        mock.shutdown()


def come_back(session, company, **query):
    sent = dict(parse_qsl(urlsplit(session.leave(company).headers["location"]).query))
    return session.get(sent["redirect_uri"], params=query | {"state": sent["state"]})


def test_private_addresses_are_refused_even_when_discovered(web, company, vendor):
    private, discovery = vendor.url.replace("localhost", "127.0.0.1"), "/.well-known/openid-configuration"
    vendor.replies = {discovery: {"authorization_endpoint": vendor.url, "token_endpoint": f"{private}/token"}}
    company.apply(identity_providers={"sso": vendor.own | {"type": "oidc", "url": private}})
    assert "private address" in Visitor(web).leave(company).text
    assert vendor.seen == {}
    company.apply(identity_providers={"sso": {"url": vendor.url}})
    assert "private address" in come_back(Visitor(web), company, code="c").text
    assert list(vendor.seen) == [discovery]


def test_feishu(web, company, vendor):
    user, session = person(company), Visitor(web)
    vendor.replies = {
        "/open-apis/authen/v2/oauth/token": {"code": 0, "access_token": "user-token"},
        "/open-apis/authen/v1/user_info": {"data": (profile := {"open_id": "ou_1", "email": user.email})},
    }
    company.apply(identity_providers={"sso": vendor.own | {"type": "feishu", "match_email": True}})
    come_back(session, company, code="the-code")
    assert session.who.startswith("sso-")
    for sent, request in zip(
        ('"the-code","client_id":"aide","client_secret":"hush"', "Bearer user-token"), vendor.seen.values(), strict=True
    ):
        assert sent in request
    profile |= {"open_id": "ou_2", "enterprise_email": user.email}
    come_back(session, company, code="the-code")
    assert session.who == user.username
    profile.clear()
    assert "it lacks" in come_back(session, company, code="the-code").text
    assert "access_denied" in come_back(session, company, error="access_denied").text


def test_dingtalk_admits_only_its_organisation(web, company, vendor):
    session, tokens = (
        Visitor(web),
        {"accessToken": "user-token", "refreshToken": "r", "expireIn": 60, "corpId": "other"},
    )
    vendor.replies = {"/v1.0/oauth2/userAccessToken": tokens, "/v1.0/contact/users/me": {"openId": "1", "nick": "前台"}}
    own = {"type": "dingtalk", "corp_id": "ours", "login_url": vendor.url}
    company.apply(identity_providers={"sso": vendor.own | own})
    assert (come_back(session, company, authCode="c").status_code, session.who) == (403, None)
    tokens["corpId"] = "ours"
    come_back(session, company, authCode="c")
    assert User.unscoped.get(username=session.who).name == "前台"
    assert "user-token" in vendor.seen["/v1.0/contact/users/me"]


ASSERTION = """<a:Assertion xmlns:a="urn:oasis:names:tc:SAML:2.0:assertion" ID="{id}" Version="2.0"
IssueInstant="{now}"><a:Issuer>urn:idp</a:Issuer><a:Subject><a:NameID>{name}</a:NameID>
<a:SubjectConfirmation Method="urn:oasis:names:tc:SAML:2.0:cm:bearer">
<a:SubjectConfirmationData Recipient="{base}/callback" NotOnOrAfter="{end}"/></a:SubjectConfirmation></a:Subject>
<a:Conditions NotOnOrAfter="{end}"><a:AudienceRestriction><a:Audience>{base}/metadata</a:Audience>
</a:AudienceRestriction></a:Conditions><a:AuthnStatement AuthnInstant="{now}"><a:AuthnContext>
<a:AuthnContextClassRef>urn:password</a:AuthnContextClassRef></a:AuthnContext></a:AuthnStatement><a:AttributeStatement>
<a:Attribute Name="uid"><a:AttributeValue>{name}</a:AttributeValue></a:Attribute>
<a:Attribute Name="groups"><a:AttributeValue>engineering</a:AttributeValue></a:Attribute>
</a:AttributeStatement></a:Assertion>"""
RESPONSE = """<p:Response xmlns:p="urn:oasis:names:tc:SAML:2.0:protocol" ID="r" Version="2.0" InResponseTo="{}"
IssueInstant="2020-01-01T00:00:00Z"><p:Status><p:StatusCode Value="urn:oasis:names:tc:SAML:2.0:status:Success"/>
</p:Status>{}</p:Response>"""


class Idp:
    def __init__(self):
        key, name, now = rsa.generate_private_key(65537, 2048), x509.Name.from_rfc4514_string("CN=idp"), datetime.now()
        draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(2), now + timedelta(2))
        pem = serialization.Encoding.PEM
        self.key = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()
        self.certificate = draft.sign(key, hashes.SHA256()).public_bytes(pem).decode()
        self.own = {"type": "saml", "entity_id": "urn:idp", "url": "http://localhost/", "certificate": self.certificate}

    def vouch(self, base, name, minutes=5):
        now, end = (f"{datetime.now(UTC) + timedelta(minutes=m):%Y-%m-%dT%H:%M:%SZ}" for m in (0, minutes))
        text = ASSERTION.format(id=unique(), base=base, name=name, now=now, end=end)
        return SamlUtils.add_sign(text, self.key, self.certificate).decode()


def test_saml_accepts_only_a_fresh_signed_answer_to_this_browser(web, company):
    idp, name, base = Idp(), unique(), f"{web}/sso/{company.tenant.key}/sso"
    mapped = {"create_users": True, "username_claim": "uid", "groups": [{"value": "engineering", "group": "eng"}]}
    company.apply(groups={"eng": {}}, identity_providers={"sso": idp.own | mapped})
    assert f'Location="{base}/callback"' in Visitor(web).get(f"{base}/metadata").text

    def answer(assertion, same_browser=True):
        sent = dict(parse_qsl(urlsplit((session := Visitor(web)).leave(company).headers["location"]).query))
        asked = re.search(r' ID="([^"]+)', SamlUtils.decode_base64_and_inflate(sent["SAMLRequest"]).decode())[1]
        form = {"SAMLResponse": base64.b64encode(RESPONSE.format(asked, assertion).encode()).decode()}
        back = httpx.post(f"{base}/callback", data=form, trust_env=False)  # from another site, so without cookies
        if back.is_redirect:
            back = (session if same_browser else Visitor(web)).get(back.headers["location"])
            session.get(f"{base}/callback", params={"state": asked, "ticket": "guess"})
        return session.who or back.text

    good = idp.vouch(base, name)
    assert "Signature validation failed" in answer(good.replace(name, "other"))
    assert "Signature validation failed" in answer(Idp().vouch(base, name))
    assert "No Signature" in answer(re.sub(r"(?s)<ds:Signature.*</ds:Signature>", "", good))
    assert "not a valid audience" in answer(idp.vouch(f"{base}2", name))
    assert "expired" in answer(idp.vouch(base, name, minutes=-60))
    assert "did not start in this browser" in answer(idp.vouch(base, name), same_browser=False)
    assert answer(good) == name
    assert "already used" in answer(good)
    with company.acting():
        assert Group.named("eng").users.get().username == name


def test_saml_without_its_extra_says_so(server, company, tmp_path):
    (tmp_path / "onelogin.py").write_text("raise ImportError")
    (tmp_path / "bundle.yaml").write_text(json.dumps({"identity_providers": {"sso": Idp().own}}))
    server.run("check", PYTHONPATH=str(tmp_path))
    args = ("apply", tmp_path / "bundle.yaml", "--tenant", company.tenant.key)
    assert "fusion-aide[saml]" in server.run(*args, check=False, PYTHONPATH=str(tmp_path)).stderr


def test_the_console_sets_up_a_provider(web, company):
    company.apply(groups={"eng": {}})
    (admin := Visitor(web)).sign_in(person(company, "administrator"))
    form = {"key": "sso", "setting_client_id": "a", "setting_client_secret": "hush-hush", "setting_scopes": "email"}
    form |= {"groups-TOTAL_FORMS": 1, "groups-INITIAL_FORMS": 0, "groups-0-value": "/e", "_continue": "1"}
    form |= {"setting_url": "http://localhost/", "groups-0-group": Group.unscoped.get(tenant=company.tenant).pk}
    page = admin.get(admin.submit("/admin/signin/identityprovider/add/?type=oidc", **form).headers["location"]).text
    assert f"{web}/sso/{company.tenant.key}/sso/callback" in page
    stored = company.api.ok("GET", "/api/identity-provider/sso/")
    assert stored["groups"] == [{"value": "/e", "group": "eng"}]
    assert "hush-hush" not in page + json.dumps(stored)
    assert company.member("builder").get("/api/identity-provider/").status_code == 403


HEADER = "username,name,email,department,groups,roles,cost centre,active\n"
ROWS = "{0}a,前台接待,a@example.com,客户服务部,服务台|Night Shift,builder,运营中心,yes\n{0}b,Café,,,night shift,,,no\n"
SAVED = {
    "plain": lambda rows: (HEADER + rows).encode(),
    "bom and capitals": lambda rows: (HEADER.upper() + rows).replace("\n", "\r\n").encode("utf-8-sig"),
    "gbk": lambda rows: f"用户名,姓名,邮箱,部门,用户组,角色,成本中心,启用\n{rows.replace('yes', '是')}".encode("gbk"),
    "utf-16 with tabs": lambda rows: (HEADER + rows).replace(",", "\t").encode("utf-16"),
    "title and gaps": lambda rows: ("Staff, all sites\n\n" + f"{HEADER},,\n{rows}\n".replace(",", ";")).encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_people_are_imported_however_the_file_was_saved(company, how):
    text = SHEET.text_of(SAVED[how](ROWS.format(name := unique())))
    with company.acting():
        assert Roster(text, dry_run=True).changes == Roster(text).changes != Roster(text).changes == []
        assert [
            (u.name, u.email, u.department, *map(str, (*u.groups.order_by("id"), *u.roles.all())), u.is_active)
            for u in User.objects.filter(username__startswith=name)
        ] == [
            ("前台接待", "a@example.com", "客户服务部", "服务台", "Night-Shift", "builder", True),
            ("Café", "", "", "Night-Shift", "user", False),
        ]
        assert User.objects.get(cost_centre=CostCentre.named("运营中心")).username == f"{name}a"


def test_a_wrong_row_is_named_and_nothing_is_imported(company, rival):
    rows = {
        f"{unique()},,not-mail": "valid email",
        f"{unique()},,,,,chief": "no role 'chief'",
        f"{unique()},,,,,,,maybe": "yes or no",
        "two words": "valid username",
        ",No Name": "no username",
        f"{company.api.user.username},Changed": "superuser",
        f"{rival.member().user.username.upper()},Changed": "is taken",
        (name := unique()).upper(): "in row 3 too",
    }
    with company.acting():
        with pytest.raises(Failure) as refused:
            Roster(f"{HEADER}\n{name},,,,new\n" + "\n".join(rows))
        assert (User.objects.count(), Group.objects.count()) == (1, 0)
    for number, (line, cause) in enumerate(zip(refused.value.message.split("\n")[1:], rows.values(), strict=True), 4):
        assert re.match(f"Row {number}: .*{cause}", line)
    for data, cause in {
        b"name,email\na,b": "heading 'username'",
        b"username,groups\na,b,c": "Row 2 has more cells",
        b'username,name\na,"b\nc,d': "Row 2: a quote",
        b"username,email,E-Mail\na,,": "two columns",
        b"PK\3\4": "workbook",
    }.items():
        with pytest.raises(Failure, match=cause):
            SHEET.read(SHEET.text_of(data))


def test_the_command_imports_and_invites(server, company, mailbox, tmp_path):
    (file := tmp_path / "people.csv").write_text(f"username,email,phone\n{(name := unique())},a@example.com,1\n")
    args = ("people", file, "--invite", "--tenant", company.tenant.key)
    assert ("ignored: phone" in server.run(*args, "--dry-run").stderr, mailbox) == (True, [])
    assert f"Invite {name}: http" in server.run(*args, AIDE_SMTP_URL="").stdout
    file.write_text(f"username,email\n{name},a@example.com\n{name}b,b@example.com\n")
    server.run(*args)
    assert [each["To"] for each in mailbox] == ["b@example.com"]


def test_the_console_previews_an_import(server, company, sign_in, page):
    assert sign_in(company.member("builder")).get("/admin/core/user/import/").status_code == 403
    sign_in(company.member("administrator"), page)
    page.goto(f"{server.url}/admin/core/user/")
    page.get_by_role("link", name="Import people").click()
    file = {"name": "people.csv", "mimeType": "text/csv", "buffer": SAVED["gbk"](ROWS.format(name := unique()))}
    page.set_input_files("[type=file]", file)
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_text("Create group 服务台")).to_be_visible()
    assert not User.unscoped.filter(username__startswith=name)
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_role("heading", name="Imported")).to_be_visible()
    assert User.unscoped.get(username=f"{name}a").name == "前台接待"
