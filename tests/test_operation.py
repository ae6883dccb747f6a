import json
import os
import re
import shutil
import signal
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from app import limits
from app.api import live
from app.store.database import WAIT_SECONDS, Database
from tests.conftest import ROOT, scratch_database, server_connection
from tests.sites import TOKEN_SECRET, Client, eventually, free_port, post, token

POSTS = [post(str(thread), f"u{(thread + turn) % 9}", thread + turn / 9) for thread in range(40) for turn in range(4)]


def test_several_processes_share_metrics_log_no_secrets_and_stop_gracefully(sqlite_site):
    site = sqlite_site
    site.load(POSTS)
    server, api = site.serve("--workers", 2, "--no-worker")
    with ThreadPoolExecutor(4) as pool:
        # Each on a connection of its own, so that both processes get some.
        replies = list(pool.map(lambda _: api.get("/sidebar/a-member", headers={"Connection": "close"}), range(60)))
    assert {reply.json()["request_id"] == reply.headers["X-Request-ID"] for reply in replies} == {True}
    refused = api.get("/sidebar/a-member?size=0")
    counted = 'threadlift_request_seconds_count{method="GET",route="/sidebar/{user}",status="200"} 60.0'
    for _ in range(4):
        assert counted in api.get("/metrics", headers={"Connection": "close"}).text

    api.sidebar("a-member", record=True)
    server.send_signal(signal.SIGTERM)
    server.wait(30)
    log = (site.folder / "processes.log").read_text()
    lines = [json.loads(line) for line in log.splitlines()]
    (line,) = [line for line in lines if line.get("request_id") == refused.headers["X-Request-ID"]]
    assert (line["route"], line["status"]) == ("/sidebar/{user}", 422)
    assert ("a-member" in log, api.headers["Authorization"][-30:] in log) == (False, False)
    assert "<span>Impressions</span><strong>61<" in site.api.get("/admin").text


def test_replicas_that_start_together_migrate_once(open_site, database_url):
    with open_site(database_url) as site:
        processes = [site.start("keys", "create", "--role", "admin") for _ in range(4)]
        assert [process.wait(60) for process in processes] == [0] * 4
        assert len(site.json("keys", "list")) == 4


def test_a_backup_restores_whole_into_either_database(site, open_site, database_url, tmp_path):
    assert "no backup was made" in site.fails("backup", "backup.db")
    assert list(tmp_path.glob("*.db")) == []
    site.load([*POSTS, post("private", "u1", 50, forum="staff", title='"Quoted",\nand \\N')])
    site.run("learn")
    site.api.ok("PUT", "/forums/staff", {"public": False, "groups": ["staff"]})
    site.api.ok("PUT", "/influencers/u2", {"history": [{"date": "2024-03-01", "followers": 9}]})
    site.api.ok("POST", "/events", [{"user_id": "u3", "thread_id": "39", "type": "dismiss"}])
    site.api.ok("POST", "/experiments", {"arms": {"tabi": 0.5, "tabi-live": 0.5}})
    site.api.ok("DELETE", "/users/u4")

    def snapshot(api):
        sidebars = [{**api.sidebar(f"u{n}", group="staff", size=50), "request_id": ""} for n in range(9)]
        return sidebars, api.stats(), api.ok("GET", "/tisa/influencers"), api.ok("GET", "/experiments")

    before, key = snapshot(site.api), site.api.headers["Authorization"]
    site.run("backup", "backup.db")
    assert "exists already" in site.fails("backup", "backup.db")
    assert "not empty" in site.fails("restore", "backup.db")
    site.file((tmp_path / "backup.db").read_bytes()[:30_000], "cut.db")
    other = scratch_database("postgres") if "sqlite" in database_url else nullcontext(f"sqlite:///{tmp_path}/moved.db")
    with other as url, open_site(url) as moved:
        assert "no whole backup" in moved.fails("restore", "cut.db")
        moved.run("restore", "backup.db")
        moved.api.headers["Authorization"] = key
        assert snapshot(moved.api) == before
        assert moved.load(POSTS)["accepted"] == 0
        assert moved.api.stats()["users"] == 8


def test_writes_wait_for_an_import_and_a_relearning(sqlite_site):
    site = sqlite_site
    rows = "".join(f"{n},{n // 7},{n * n % 5003},{1_700_000_000 + n}\n" for n in range(250_000))
    export = site.file("post_id,thread_id,user_id,created_at\n" + rows)
    api, written = site.api, 0
    for command in (["import", export, "--public"], ["learn"]):
        process = site.start(*command)
        while process.poll() is None:
            written += api.add(post("live", "a", written))["accepted"]
            time.sleep(0.1)
        assert process.returncode == 0
    assert (written > 10, api.stats()["posts"]) == (True, 250_000 + written)


def test_an_outage_stops_writes_then_sidebars_and_mends_itself(open_site, monkeypatch):
    monkeypatch.setattr(live, "STALE_SECONDS", 1.5)
    with scratch_database("postgres") as url, open_site(url) as site, server_connection("postgres") as server:
        site.load(POSTS)
        api, name = site.api, url.rpartition("/")[2]
        server.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        server.exec_driver_sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")
        assert api.get("/sidebar/u1").status_code == 200
        assert api.post("/posts", json=[post("new", "a", 50)]).status_code == 503
        assert [api.get(path).status_code for path in ("/stats", "/jobs", "/admin", "/healthz")] == [503, 503, 503, 200]
        assert "threadlift_database_up 0.0" in api.get("/metrics").text
        eventually(lambda: api.get("/sidebar/u1").status_code == api.get("/readyz").status_code == 503)
        server.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        eventually(lambda: api.get("/sidebar/u1").status_code == 200)
        assert api.add(post("new", "a", 50))["accepted"] == 1


def test_a_stalled_writer_fails_writes_and_stops_no_sidebar(open_site, monkeypatch):
    monkeypatch.setattr(live, "STALE_SECONDS", 1.5)
    with scratch_database("postgres") as url, open_site(url) as site, Database(url) as database:
        site.load(POSTS)
        api = site.api
        with monkeypatch.context() as patch, ThreadPoolExecutor(40) as pool, database.write():
            patch.setitem(WAIT_SECONDS, "postgresql", 2.5)
            replies = pool.map(lambda n: api.patch(f"/threads/{n}", json={"state": "closed"}), range(40))
            assert {reply.status_code for reply in replies} == {503}
            assert api.get("/sidebar/u1").status_code == api.get("/admin/models").status_code == 200
        assert api.add(post("new", "a", 50))["accepted"] == 1


def test_input_past_a_limit_is_refused(sqlite_site):
    api, json_type = sqlite_site.api, {"Content-Type": "application/json"}
    big = b" " * (limits.BODY_BYTES + 1)
    assert api.post("/posts", content=big, headers=json_type).status_code == 413
    assert api.post("/webhooks/discourse", content=iter([big])).status_code == 413
    assert api.post("/posts", json=[{}] * (limits.BATCH + 1)).status_code == 422
    assert api.get("/sidebar/" + "x" * (limits.ID_LENGTH + 1)).status_code == 422
    assert api.get("/sidebar/x", params={"exclude": ["1"] * (limits.QUERY_LIST + 1)}).status_code == 422


@pytest.mark.parametrize("sub_path", ["/threadlift", ""])
def test_the_nginx_recipe_serves_https(sqlite_site, monkeypatch, sub_path):
    if not (nginx := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("no nginx")
    site, folder, port = sqlite_site, sqlite_site.folder, free_port()
    address = f"https://127.0.0.1:{port}{sub_path}"
    monkeypatch.setenv("THREADLIFT_PUBLIC_URL", address)
    site.load(POSTS)
    key = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout privkey.pem -out fullchain.pem"
    subprocess.run([*key.split(), "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    recipe = (ROOT / "integrations" / "nginx" / "threadlift.conf").read_text()
    for old, new in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/forum.example": str(folder),
        "location /threadlift": f"location {sub_path}",
        ":8000": f":{site.api.base_url.port}",
    }.items():
        recipe = recipe.replace(old, new)
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {temporary}\n{recipe} }}"
    proxy = site.enter_context(
        subprocess.Popen([nginx, "-p", folder, "-e", "stderr", "-c", site.file(config, "nginx.conf")])
    )
    site.callback(proxy.terminate)

    trust = ssl.create_default_context(cafile=folder / "fullchain.pem")
    with Client(base_url=address, verify=trust, follow_redirects=True) as browser:
        eventually(browser.is_ready)
        assert site.api.is_ready()
        page = browser.get("/admin")
        assert page.url == f"{address}/sign-in?next=%2Fadmin"
        page = browser.post("/sign-in", data={"key": site.key("admin")})
        (cookie,) = browser.cookies.jar
        assert (page.url, cookie.secure, cookie.path) == (f"{address}/admin", True, sub_path or "/")
        links = re.findall(r"""(?:href=|src=|url: )["']([^"']+)""", page.text + browser.get("/docs").text)
        assert [link for link in links if not browser.get(page.url.join(link)).is_success] == []
        assert len(links) > 14
        browser.headers["Authorization"] = site.api.headers["Authorization"]
        assert browser.sidebar("a//b/../c %2F")["user"] == "a//b/../c %2F"
        assert browser.get("/widget.js").is_success


def test_the_compose_file_has_no_default_password_and_publishes_only_the_api():
    def configure(**variables):
        command = [*compose, "--env-file", os.devnull, "config", "--format", "json"]
        return subprocess.run(
            command, cwd=ROOT, env={"PATH": os.environ["PATH"], **variables}, capture_output=True, text=True
        )

    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(compose[0]) or subprocess.run([*compose, "version"], capture_output=True).returncode:
        pytest.skip("no docker compose")
    assert "Set POSTGRES_PASSWORD" in configure().stderr
    services = json.loads(configure(POSTGRES_PASSWORD="p@ss/word").stdout)["services"]
    assert {name: "ports" in service for name, service in services.items()} == {
        "api": True,
        "worker": False,
        "postgres": False,
    }


def test_doctor_leads_from_an_empty_site_to_a_sound_one(site, monkeypatch):
    def findings(*options):
        outcome = site.attempt("doctor", "--json", *options)
        faults = {one["check"]: one["level"] for one in json.loads(outcome.out) if one["level"] != "ok"}
        assert outcome.status == ("problem" in faults.values())
        return faults

    assert findings() == {"posts": "problem", "worker": "warning", "keys": "problem"}
    site.run("import", site.file(json.dumps(POSTS), "posts.json"))
    site.key("forum")
    assert {"forums": "problem", "threads": "problem", "model": "warning"}.items() <= findings().items()
    site.run("forums", "set", "default", "--public")
    site.run("learn")
    site.file("THREADLIFT_TOKEN_SECERT=x\nTHREADLIFT_ALLOWED_ORIGINS=https://forum.example\n", ".env")
    assert findings().keys() == {"settings", "posts", "links", "titles", "worker", "tokens"}
    assert "Did you mean THREADLIFT_TOKEN_SECRET?" in site.attempt("doctor").out
    site.file(f"THREADLIFT_TOKEN_SECRET='{TOKEN_SECRET}'\nTHREADLIFT_THREAD_URL=/t/{{thread_id}}\n", ".env")
    assert findings("--token", token("u1")).keys() == {"posts", "titles", "worker", "origins"}
    assert findings("--token", token("u1", seconds=-5))["token"] == "problem"
