"""tabi-live, its kernels, teabif, and what members' events do."""

import random
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from app import clock
from app.sidebar import teabif
from app.sidebar.features import FEATURES
from app.sidebar.network import Network, default_network, join_chances
from app.sidebar.profile import squash
from app.sidebar.terms import hash_terms
from app.sidebar.training import Examples, loss_gradients
from app.store.database import Database
from app.store.engagement import prune_engagement
from app.store.tables import events, impressions
from tests.sites import at, eventually, post


def plain_scores(network, features):
    first = np.maximum(features @ network.first + network.first_bias, 0)
    return np.maximum(first @ network.second + network.second_bias, 0) @ network.output


def event(kind, thread, user="v"):
    return {"user_id": user, "thread_id": thread, "type": kind}


@pytest.mark.parametrize("threads", [1, 7, 160])
def test_the_network_kernel_equals_its_plain_version(threads):
    features = np.random.default_rng(threads).uniform(0, 12, (FEATURES, threads)).astype(np.float32)
    odds = np.exp(plain_scores(default_network(), features.T.astype(float)))
    assert join_chances(default_network(), features) == pytest.approx(odds / odds.sum(), rel=1e-3, abs=1e-9)


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    network = Network(*(weights.astype(float) for weights in default_network()))
    batch = Examples(rng.uniform(0, 5, (6, 4, FEATURES)), rng.normal(size=(6, 4)))

    def loss(network):
        scores = plain_scores(network, batch.features) + batch.offsets
        return np.mean(np.log(np.exp(scores).sum(axis=1)) - scores[:, 0])

    for name, gradient in zip(Network._fields, loss_gradients(network, batch), strict=True):
        step = 1e-8 * rng.normal(size=gradient.shape)
        moved = network._replace(**{name: getattr(network, name) + step})
        assert loss(moved) - loss(network) == pytest.approx((gradient * step).sum(), rel=1e-3)


def test_squash_is_nearly_a_logarithm():
    values = np.geomspace(1e-3, 1e7, 200)
    assert [squash(value) for value in values] == pytest.approx(np.log2(1 + values), abs=0.09)
    assert squash(-5.0) == 0


def test_titles_share_terms_by_their_stems():
    titles = ["Travelling to Zürich!", "“travellers” – ZÜRICH", "京都旅行の予定", "京都の天気", None, "a ?"]
    terms = [set(row) - {0} for row in hash_terms(pl.Series(titles))]
    assert (len(terms[0]), len(terms[0] & terms[1]), len(terms[1])) == (3, 2, 2)
    assert len(terms[2] & terms[3]) == 1
    assert terms[4] == terms[5] == set()


def test_teabif_equals_its_plain_version(sqlite_site):
    rng = random.Random(0)
    threads = {str(id_): (rng.sample(range(12), rng.randint(1, 5)), rng.choice("fg")) for id_ in range(40)}
    sqlite_site.load(
        [
            post(id_, str(user), turn, forum=forum)
            for id_, (users, forum) in threads.items()
            for turn, user in enumerate(users)
        ]
    )
    flows = {}
    for name in "fg":
        counts = np.zeros((12, 12))
        for users in (users for users, forum in threads.values() if forum == name):
            for place, user in enumerate(users):
                counts[user, users[place + 1 :]] += 1
        chain = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        flows[name] = sum(
            teabif.DAMPING**step * np.linalg.matrix_power(chain, step + 1) for step in range(teabif.STEPS)
        )
    for v in range(12):
        plain = {id_: flows[forum][users, v].sum() for id_, (users, forum) in threads.items() if v not in users}
        assert sqlite_site.api.scores(str(v), algorithm="teabif", size=100) == pytest.approx(plain)


def test_the_score_is_the_chance_of_a_join_times_the_members_brought(sqlite_site):
    sqlite_site.load([post(thread, user, 1) for thread in ("a", "b", "ax") for user in thread])
    sqlite_site.load_graph([("v", "x", 0.4, ""), ("a", "x", 0.5, ""), ("", "x", 0.2, "")])
    scores = sqlite_site.api.scores("v")
    chances = sqlite_site.api.scores("newcomer")
    assert sum(chances.values()) == pytest.approx(1)
    brought = {"a": 0.4 * 0.5 * 0.8, "b": 0.4 * 0.8, "ax": 0}
    assert scores == pytest.approx({thread: chances[thread] * (1 + brought[thread]) for thread in brought})


def test_it_is_useful_with_fifty_posts_and_no_model(site):
    api = site.api
    api.ok("PUT", "/forums/default", {"public": True})
    api.add(*(post(f"old {n}", f"m{(n + turn) % 9}", 12 * n + turn) for n in range(24) for turn in range(2)))
    api.add(post("a second old", "m1", 290))
    for user in ("m5", "never seen"):
        sidebar = api.sidebar(user)
        assert (sidebar["algorithm"], sidebar["model_version"]) == ("tabi-live", None)
        assert (sidebar["threads"][0]["thread_id"], sidebar["threads"][0]["reason"]) == (
            "a second old",
            "No replies yet",
        )


def test_a_sites_own_habits_override_the_default(sqlite_site):
    """Here members join only once a thread has been left alone for ten others."""
    posts = [post(str(n), f"starter {n}", n) for n in range(4500)]
    sqlite_site.load(posts + [post(str(n), f"joiner {n}", n + 10.5) for n in range(4489)])
    assert "4489" not in sqlite_site.api.offered("newcomer", size=3)
    sqlite_site.run("learn")
    eventually(lambda: sqlite_site.api.sidebar("newcomer")["model_version"])
    assert "4489" in sqlite_site.api.offered("newcomer", size=3)


def test_nothing_is_busy_or_of_today_on_a_forum_that_has_gone_quiet(sqlite_site):
    sqlite_site.load([post("1", f"m{n}", n / 10) for n in range(5)])
    assert sqlite_site.api.sidebar("v")["threads"][0]["reason_code"] == "active"


def test_reasons_are_true_and_personal_ones_lift_a_thread(sqlite_site):
    history = [
        post(f"past {n}", user, n + turn / 2, title="Sourdough starter")
        for n in range(4)
        for turn, user in enumerate(["friend", "v"])
    ]
    history += [post(f"filler {n}", user, 10 + n, title=f"Filler {n}") for n in range(6) for user in ("f", "g")]
    twins = {"peers": ("friend", "Tyres"), "topic": ("x", "Sourdough starter"), "today": ("y", "Lenses")}
    history += [
        post(code, user, 50, title=title) for code, (starter, title) in twins.items() for user in (starter, "z")
    ]
    history += [post("unanswered", "u", 50), *(post("busy", f"b{n}", 49 + n / 5) for n in range(5))]
    since = datetime.now(UTC) - datetime.fromisoformat(at(50))
    sqlite_site.load([{**one, "created_at": str(datetime.fromisoformat(one["created_at"]) + since)} for one in history])
    threads = sqlite_site.api.sidebar("v", size=20)["threads"]
    codes = {thread["thread_id"]: thread["reason_code"] for thread in threads}
    assert codes == {
        **{code: code for code in [*twins, "unanswered", "busy"]},
        **{f"filler {n}": "active" for n in range(6)},
    }
    assert list(codes).index("today") > max(list(codes).index("peers"), list(codes).index("topic"))
    assert not {"peers", "topic", "your_forum"} & {
        thread["reason_code"] for thread in sqlite_site.api.sidebar("new", size=20)["threads"]
    }


def test_read_threads_return_with_a_post_and_dismissed_ones_never(site):
    site.load([post(thread, "a", 0) for thread in ("read", "click", "dismiss", "unseen")])
    api = site.api
    assert api.ok("POST", "/events", [event(kind, kind) for kind in ("read", "click", "dismiss")]) == {"accepted": 3}
    api.ok("POST", "/events", [event("read", "dismiss"), event("dismiss", "not yet known")])
    assert api.offered("v") == api.offered("v", algorithm="hot") == ["unseen"]
    assert len(api.offered("someone else")) == 4
    api.add(*(post(thread, "b", 1) for thread in ("read", "dismiss", "not yet known")))
    with site.server() as fresh:
        assert set(api.offered("v")) == set(fresh.offered("v")) == {"read", "unseen"}
    assert api.ok("POST", "/events", []) == {"accepted": 0}
    assert "0.type" in api.post("/events", json=[event("like", "read")]).json()["detail"]


def test_an_ignored_thread_fades_in_every_process(site):
    site.load([post(str(n), "a", n) for n in range(8)])
    api = site.api
    before = api.scores("v", size=8)
    top = next(iter(before))
    for _ in range(12):
        api.sidebar("v", size=1, record=False)
    for _ in range(3):
        api.sidebar("v", size=1, record=True)
    eventually(lambda: site.count_rows(impressions) == 3)
    with site.server() as other:
        assert other.scores("v", size=8) == before
        for _ in range(9):
            other.sidebar("v", size=1, record=True, exclude=[thread for thread in before if thread != top])
    assert site.count_rows(impressions) == 12
    eventually(lambda: api.scores("v", size=8) == pytest.approx({**before, top: before[top] * 0.6**9}))
    assert api.offered("v")[0] != top == api.offered("w")[0]


def test_nothing_is_logged_of_those_who_opted_out_or_were_erased(site):
    site.load([post("1", "a", 0), post("2", "a", 1)])
    with site.server() as api:
        api.ok("PATCH", "/users/shy", {"personalise": False})
        for user in ("shy", "leaver", "kept"):
            api.sidebar(user, record=True)
            api.ok("POST", "/events", [event("read", "1", user), event("dismiss", "2", user)])
        api.ok("DELETE", "/users/leaver")
        api.sidebar("leaver", record=True)
        assert Counter(len(api.offered(user)) for user in ("shy", "leaver", "kept")) == {1: 1, 2: 1, 0: 1}
    assert (site.count_rows(impressions), site.count_rows(events)) == (1, 2)


def test_old_impressions_and_events_are_deleted(site, monkeypatch):
    site.load([post("1", "a", 0)])
    with site.server() as api:
        api.sidebar("v", record=True)
        api.ok("POST", "/events", [event("dismiss", "1")])
    later = clock.now() + 10 * clock.DAY
    monkeypatch.setattr(clock, "now", lambda: later)
    with Database(site.url) as database:
        prune_engagement(database, 11)
    assert (site.count_rows(impressions), site.count_rows(events)) == (1, 1)
    monkeypatch.setenv("THREADLIFT_RETENTION_DAYS", "9")
    assert site.api.offered("v") == []
    eventually(lambda: site.count_rows(impressions) == site.count_rows(events) == 0)


def test_an_admin_chooses_the_default(site):
    site.load([post("1", "a", 0)])
    assert site.api.ok("GET", "/admin/algorithm") == {"algorithm": "tabi-live"}
    site.api.ok("PUT", "/admin/algorithm", {"algorithm": "hot"})
    assert site.api.sidebar("v")["algorithm"] == site.json("sidebar", "v")["algorithm"] == "hot"
