import re
import shutil
import subprocess
import sys
import time

import jwt
import pytest

from tests.conftest import ROOT
from tests.sites import TOKEN_SECRET, bearer, post, sign, token

OPEN = {
    "/healthz",
    "/readyz",
    "/openapi.json",
    "/docs",
    "/docs/oauth2-redirect",
    "/widget.js",
    "/static/vega.js",
    "/sign-in",
}
SIGNED = {"/webhooks/discourse", "/discourse/sign-in", "/discourse/token"}
ALLOWED = {
    "member": "GET /sidebar/|POST /events",
    "forum": r"GET /sidebar/|POST /events|\w+ /(posts|threads|users|forums|influencers)",
    "advertiser": r"\w+ /(tisa/|advertise|sign-out|$|admin/$)",
    "admin": ".",
    "nobody": "$^",
}


@pytest.fixture
def api(sqlite_site, monkeypatch):
    monkeypatch.setenv("THREADLIFT_TOKEN_SECRET", TOKEN_SECRET)
    monkeypatch.setenv("THREADLIFT_ALLOWED_ORIGINS", "https://Forum.example/, https://other.example")
    sqlite_site.run("forums", "set", "secret", "--group", "staff")
    sqlite_site.load([post("open", "a", 0), post("staff only", "a", 1, forum="secret")])
    return sqlite_site.api


def test_every_route_is_closed_to_every_role_that_it_does_not_name(sqlite_site, api):
    keys = {role: sqlite_site.key(role) for role in ("admin", "forum", "advertiser")}
    credentials = {**keys, "member": token("1"), "nobody": "tl_made_up"}
    routes = {(method, path) for method, path in sqlite_site.routes() if path not in OPEN}
    assert len(routes) > 65
    for method, pattern in sorted(routes):
        path = re.sub(r"\{\w+\}", "1", pattern.replace("{format}", "json"))
        for role, credential in [*credentials.items(), ("nobody", "")]:
            response = api.request(method, path, headers=bearer(credential) if credential else {"Authorization": ""})
            is_refused = response.status_code in (401, 403) or response.headers.get("location", "").startswith(
                "/sign-in?"
            )
            is_refused |= response.headers.get("location") == "/sign-in" and not (
                path == "/sign-out" and role in ("admin", "advertiser")
            )
            is_allowed = bool(re.match(ALLOWED[role], f"{method} {path}")) and path not in SIGNED
            assert (is_refused, response.status_code < 500) == (not is_allowed, True), (method, path, role)


def test_a_token_opens_only_its_members_sidebar_and_events(api):
    def ask(path, credential=None):
        return api.get(path, headers=bearer(credential or token("7")))

    assert [thread["thread_id"] for thread in ask("/sidebar/7").json()["threads"]] == ["open"]
    assert len(ask("/sidebar/7", token(7, groups=["staff"])).json()["threads"]) == 2
    assert ask("/sidebar/7").headers["Cache-Control"] == "private, no-store"
    for path in ("/sidebar/007", "/sidebar/7?group=staff", "/sidebar/7?algorithm=random", "/sidebar/8?user=7"):
        assert ask(path).status_code == 403
    assert ask("/sidebar/7?forum=secret").json()["threads"] == []

    def report(*events):
        body = [{"user_id": user, "thread_id": thread, "type": "dismiss"} for user, thread in events]
        return api.post("/events", json=body, headers=bearer(token("7")))

    assert report(("7", "open"), ("8", "open")).status_code == 403
    assert report(*[("7", "open")] * 101).status_code == 422
    assert api.offered("7") == api.offered("8") == ["open"]
    assert report(("7", "open")).json() == report(("7", "unknown")).json()
    assert api.offered("7") == []


def test_bad_tokens_are_refused_with_the_cause(api):
    soon = time.time() + 60
    for credential, cause in {
        token("7", seconds=-1): "expired",
        token("7", seconds=86_400): "at most 3600",
        token("7", groups="staff"): "groups",
        sign({"sub": "7"}): "exp",
        sign({"sub": "7", "exp": soon}, "another secret, as long as the right one"): "Signature",
        jwt.encode({"sub": "7", "exp": soon}, None, "none"): "HS256",
        "a.b.c": "HS256",
    }.items():
        response = api.get("/sidebar/7", headers=bearer(credential))
        assert (response.status_code, cause in response.json()["detail"]) == (401, True), response.text


def test_tokens_and_other_origins_are_refused_by_default(sqlite_site):
    response = sqlite_site.api.get("/sidebar/7", headers={**bearer(token("7")), "Origin": "https://forum.example"})
    assert (response.status_code, "access-control-allow-origin" in response.headers) == (401, False)


def test_only_listed_origins_may_read_replies(api):
    for origin, allowed in {"https://forum.example": True, "https://forum.example.org": False}.items():
        headers = api.get("/sidebar/7", headers={"Origin": origin}).headers
        assert ("access-control-allow-origin" in headers, "access-control-allow-credentials" in headers) == (
            allowed,
            False,
        )


@pytest.mark.parametrize(
    ("language", "command", "printing"),
    [
        ("python", [sys.executable, "-c"], "print({})"),
        ("php", ["php", "-r"], "echo {};"),
        ("ruby", ["ruby", "-Ku", "-e"], "puts {}"),
        ("js", ["node", "-e"], "console.log({})"),
    ],
)
def test_the_docs_sign_tokens_that_work(api, language, command, printing):
    if not shutil.which(command[0]):
        pytest.skip(f"no {command[0]} on PATH")
    (code,) = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / "widget.md").read_text(), re.S)
    call = printing.format("threadlift_token('Zoë/7', ['staff'])")
    signed = subprocess.check_output([*command, code + call], text=True).strip()
    assert len(api.get("/sidebar/Zoë%2F7", headers=bearer(signed)).json()["threads"]) == 2


def test_each_token_and_advertiser_key_has_its_own_rate(sqlite_site, monkeypatch):
    monkeypatch.setenv("THREADLIFT_TOKEN_SECRET", TOKEN_SECRET)
    monkeypatch.setenv("THREADLIFT_MEMBER_RATE_LIMIT", "3")
    monkeypatch.setenv("THREADLIFT_ADVERTISER_RATE_LIMIT", "3")
    callers = [(f"/sidebar/{user}", token(user)) for user in "ab"]
    callers += [("/tisa/influencers", sqlite_site.key("advertiser")) for _ in range(2)]
    for path, credential in callers:
        # Enough that one minute holds too many, even if another begins meanwhile.
        responses = [sqlite_site.api.get(path, headers=bearer(credential)) for _ in range(7)]
        assert [response.status_code for response in responses[:3]] == [200] * 3
        assert any(one.status_code == 429 and 0 < int(one.headers["Retry-After"]) <= 60 for one in responses)
    assert all(sqlite_site.api.get("/sidebar/a").is_success for _ in range(7))
