"""Jobs, with real worker processes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from app import clock, limits
from app.demo.generate import generate_forum
from app.store.models import MODELS_KEPT
from app.store.tables import snapshots
from tests.sites import eventually, post

LONG = {"groups": 10, "runs": 100_000, "threads": 1000}


def fill(site):
    posts = generate_forum(3000, end=clock.now()).posts
    posts.write_parquet(site.folder / "posts.parquet")
    site.run("import", "posts.parquet", "--public")


def start(api, path, body=None):
    response = api.post(path, json=body)
    assert response.status_code == 202, response.text
    return response.json()["job_id"]


def test_a_worker_learns_by_itself_and_runs_each_kind_of_job(site):
    api = site.api
    failing = start(api, "/admin/relearn")
    assert api.job(failing)["status"] == "queued"
    site.start("worker")
    assert "no posts to learn from" in api.finished(failing)["error"]
    assert "no model yet" in api.post("/simulations").json()["detail"]

    fill(site)
    eventually(lambda: api.sidebar("member-1")["model_version"] == 1, 200)
    long = start(api, "/simulations", LONG)
    eventually(lambda: api.job(long)["status"] == "running")
    with ThreadPoolExecutor(8) as pool:
        (relearning,) = set(pool.map(lambda _: start(api, "/admin/relearn"), range(8)))
    assert api.finished(relearning)["result"]["model_version"] == 2
    eventually(lambda: api.sidebar("member-1")["model_version"] == 2)
    assert api.job(long)["status"] == "running"
    assert api.ok("DELETE", f"/jobs/{long}")["status"] == "cancelled"

    simulation = api.finished(start(api, "/simulations", {"groups": 30, "runs": 400, "model": 1}))
    assert (simulation["status"], simulation["progress"], simulation["error"]) == ("succeeded", 1, None)
    assert simulation["result"] == site.json("simulate", "--groups", 30, "--runs", 400, "--model", 1)
    assert api.ok("DELETE", f"/jobs/{simulation['job_id']}")["status"] == "succeeded"
    evaluation = api.finished(start(api, "/evaluations", {"algorithms": ["latest"], "joins": 50}))
    assert evaluation["result"] == site.json("evaluate", "--algorithm", "latest", "--joins", 50)
    for job in (simulation, evaluation):
        assert "algorithm" in api.get(f"/jobs/{job['job_id']}/result.csv").text
        assert api.get(f"/jobs/{job['job_id']}/result.svg").text.startswith("<svg")
    assert api.get(f"/jobs/{long}/result.csv").status_code == api.get("/jobs/unknown").status_code == 404
    assert [job["job_id"] for job in api.ok("GET", "/jobs", kind="simulation")] == [simulation["job_id"], long]
    assert [job["job_id"] for job in api.ok("GET", "/jobs", status="failed")] == [failing]


def test_a_killed_workers_job_ends_with_the_same_result_though_the_posts_change(site):
    """Each worker has an id of its own, so one that is restarted and one that is left do the same."""
    fill(site)
    site.run("learn")
    expected = site.json("simulate", "--groups", 40, "--runs", 1000)
    api, victim = site.api, site.start("worker")
    job = start(api, "/simulations", {"groups": 40, "runs": 1000})
    eventually(lambda: api.job(job)["progress"] > 0, 200)
    victim.kill()
    for member in range(1, 7):
        api.ok("DELETE", f"/users/member-{member}")
    site.start("worker")
    assert api.job(job)["status"] == "running"
    assert api.finished(job)["result"] == expected
    eventually(lambda: site.count_rows(snapshots) == 0)


def test_scheduled_relearning_waits_for_new_posts_and_leaves_a_pinned_model(sqlite_site):
    site, api = sqlite_site, sqlite_site.api
    fill(site)
    site.run("learn")
    site.run("learn")
    assert api.ok("POST", "/admin/models/1/activate")["pinned"]
    assert api.post("/admin/models/7/activate").status_code == 404
    eventually(lambda: api.sidebar("member-1")["model_version"] == 1)
    api.add(post("new", "member-1", 1))
    site.start("worker", THREADLIFT_RELEARN_HOURS="0.00001")
    api.finished(start(api, "/evaluations", {"algorithms": ["latest"], "joins": 1}))
    assert api.ok("GET", "/jobs", kind="relearn") == []

    site.run("learn")
    api.finished(start(api, "/evaluations", {"algorithms": ["latest"], "joins": 1}))
    assert api.ok("GET", "/jobs", kind="relearn") == []
    api.add(post("new", "member-2", 2))
    eventually(lambda: api.stats()["model_version"] == 4)
    assert [(model["version"], model["active"], model["pinned"]) for model in site.json("models", "list")[:2]] == [
        (4, True, False),
        (3, False, False),
    ]


def test_a_failed_relearning_leaves_the_old_model(sqlite_site):
    sqlite_site.load([post("1", "a", 1)])
    sqlite_site.run("learn")
    api = sqlite_site.api
    api.ok("DELETE", "/threads/1")
    sqlite_site.start("worker")
    assert api.finished(start(api, "/admin/relearn"))["status"] == "failed"
    assert api.sidebar("a")["model_version"] == 1


@pytest.mark.parametrize(
    "body",
    [
        {"threads": 1001},
        {"groups": 10_000, "runs": 100_000},
        {"algorithms": ["rpa"], "rpa_samples": 10_000, "threads": 1000},
    ],
)
def test_a_simulation_past_the_limits_is_refused_at_once(sqlite_site, body):
    sqlite_site.load_graph([("", f"m{n}", 0.1, "") for n in range(100)])
    assert sqlite_site.api.post("/simulations", json=body).status_code == 422
    assert sqlite_site.api.ok("GET", "/jobs") == []


def test_a_queued_simulation_keeps_its_model(sqlite_site):
    sqlite_site.load_graph([("", "a", 0.1, "")])
    start(sqlite_site.api, "/simulations")
    for _ in range(MODELS_KEPT + 1):
        sqlite_site.load_graph([("", "a", 0.2, "")])
    assert [model["version"] for model in sqlite_site.json("models", "list")] == [7, 6, 5, 4, 3, 1]


def test_a_full_queue_refuses_more(sqlite_site):
    statuses = [sqlite_site.api.post("/evaluations").status_code for _ in range(limits.QUEUED_JOBS + 1)]
    assert statuses == [202] * limits.QUEUED_JOBS + [429]
