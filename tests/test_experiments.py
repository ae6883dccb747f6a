import time

import numpy as np
import pytest

from app.experiments.analysis import Subjects, compare_arms
from tests.experiments import fixed_size, trial_rates
from tests.sites import now, post


@pytest.mark.parametrize("options", [{}, {"control_share": 0.1, "spread": 1.5, "persistence": 0.5}])
def test_identical_arms_are_seldom_called_different_under_daily_looks(options):
    assert trial_rates(200, 2000, 0.0, **options).was_called <= 0.05


@pytest.mark.parametrize("persistence", [1.0, 0.0])
def test_a_planted_lift_is_covered_at_every_look_and_found(persistence):
    rates = trial_rates(150, 3 * fixed_size(0.3), 0.3, persistence=persistence)
    assert rates.was_covered >= 0.95
    assert rates.was_found >= 0.8


@pytest.mark.parametrize(("spread", "is_endless"), [(0.0, False), (1.5, True)])
def test_the_wait_allows_for_differences_between_members_which_time_does_not_shrink(spread, is_endless):
    rng, arms = np.random.default_rng(0), np.arange(1000) % 2
    rates = np.repeat(0.1 * rng.lognormal(0, spread, 500), 2)

    def look(days):
        # Twins, so that the lift is exactly 10% at every look.
        joins = np.repeat(rng.poisson(rates[::2] * days), 2) * (1 + 0.1 * arms)
        return compare_arms(Subjects(arms, np.full(1000, days), joins, 0 * joins), ["none", "hot"], 200, days)[0]

    wait = look(7).days_left
    assert (wait is None) == is_endless == (look(372).verdict == "undecided")
    assert is_endless or [look(7 + wait * share).verdict for share in (0.5, 1.5)] == ["undecided", "better"]


def test_an_experiment_from_start_to_adoption(site):
    api, users = site.api, [f"user {number}" for number in range(160)]
    site.load([post(str(thread), "starter", thread) for thread in range(3)])
    api.ok("PATCH", "/users/private", {"personalise": False})
    started = api.ok("POST", "/experiments", {"arms": {"none": 0.5, "tabi": 0.5}, "name": "First"})
    path = f"/experiments/{started['id']}"
    assert started["comparisons"][0]["verdict"] == "too_early"
    assert api.post("/experiments", json={"arms": {"none": 0.5, "hot": 0.5}}).status_code == 409

    arms = {user: api.sidebar(user, record=True)["algorithm"] for user in users}
    assert (set(arms.values()), 50 < list(arms.values()).count("none") < 110) == ({"none", "tabi"}, True)
    with site.server() as other:
        assert {user: other.sidebar(user)["algorithm"] for user in users} == arms
    assert api.sidebar("named", record=True, algorithm="hot")["algorithm"] == "hot"
    assert api.sidebar("private", record=True)["algorithm"] == "latest"
    api.sidebar("previewed")

    treated = [user for user in users if arms[user] == "tabi"]
    joins = [(user, thread) for user in treated for thread in "01"] + [(user, "2") for user in users[::2]]
    api.add(*({**post(thread, user, 9), "created_at": now()} for user, thread in joins), post("2", users[1], 5))
    api.ok("POST", "/events", [{"user_id": treated[0], "thread_id": "0", "type": "click"}])
    report = api.ok("GET", path)
    assert [arm["members"] for arm in report["arms"].values()] == [len(users) - len(treated), len(treated)]
    assert sum(arm["joins"] for arm in report["arms"].values()) == len(joins)
    assert report["arms"]["tabi"]["click_rate"] == 1 / len(treated)
    low, high = report["comparisons"][0]["ci95"]
    assert (0 < low < 2 < high, "more joins" in report["verdict"], "understate" in report["notes"][0]) == (True,) * 3

    api.ok("PATCH", f"/users/{treated[0]}", {"personalise": False})
    assert api.ok("GET", path)["arms"] == report["arms"]
    assert api.post(f"{path}/adopt", json={"arm": "hot"}).status_code == 422
    ended = api.ok("POST", f"{path}/adopt", {"arm": "none"})
    assert (ended["status"], ended["adopted"], api.sidebar(treated[0])["algorithm"]) == ("stopped", "none", "none")
    api.add({**post("0", users[1], 10), "created_at": now()})
    assert api.ok("POST", f"{path}/stop") == ended
    assert [(one["id"], one["name"]) for one in api.ok("GET", "/experiments")] == [(started["id"], "First")]
    api.ok("POST", "/experiments", {"arms": {"none": 0.5, "hot": 0.5}})
    assert api.post(f"{path}/adopt", json={"arm": "tabi"}).status_code == 409
    assert "stopped before" in api.ok("POST", "/experiments/2/stop")["verdict"]


def test_a_first_request_outlasts_its_impression_but_not_an_erasure(sqlite_site, monkeypatch):
    with sqlite_site.server() as api:
        api.ok("POST", "/experiments", {"arms": {"none": 0.5, "latest": 0.5}})
        for user in "abc":
            api.sidebar(user, record=True)
    monkeypatch.setenv("THREADLIFT_RETENTION_DAYS", "1e-9")
    sqlite_site.api.ok("DELETE", "/users/a")
    time.sleep(0.3)
    assert sum(arm["members"] for arm in sqlite_site.api.ok("GET", "/experiments/1")["arms"].values()) == 2


@pytest.mark.parametrize(
    "arms", [{"none": 1}, {"none": 10, "hot": 90}, {"none": 0.5, "hot": 0.4}, {"x": 0.5, "hot": 0.5}]
)
def test_bad_arms_are_refused(sqlite_site, arms):
    response = sqlite_site.api.post("/experiments", json={"arms": arms})
    assert (response.status_code, "arms" in response.json()["detail"]) == (422, True)
