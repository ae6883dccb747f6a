"""What every algorithm must do, and what the simple ones mean."""

import random
import weakref
from typing import get_args

import numpy as np
import pytest

from app.sidebar.algorithms import Algorithm
from app.sidebar.directory import Directory
from app.store import tables
from app.store.database import Database
from app.store.replica import BACKLOG_STEP, Replica
from tests.sites import at, eventually, post

ALGORITHMS = [name for name in get_args(Algorithm) if name != "none"]
DAY = 24


def offered_by_all(api, user, **params):
    """The threads on offer, which every algorithm must agree on."""
    first, *others = (set(api.offered(user, algorithm=name, **params)) for name in ALGORITHMS)
    assert others == [first] * len(others)
    return first


def rankings(api, members):
    names = [name for name in ALGORITHMS if name != "random"]
    return [api.sidebar(user, algorithm=name, size=20)["threads"] for user in members for name in names]


@pytest.fixture
def api(site):
    site.load([post(str(thread), "a", thread) for thread in range(1, 4)] + [post("own", "v", 0)])
    site.load_graph([("a", "v", 0.5, "")])
    return site.api


def test_every_ranker_keeps_the_contract(api):
    api.add(*(post(f"t{n}", "b", n, title=f"<b>{n}</b>", url=f"https://forum.example/{n}") for n in range(20)))
    for name in ALGORITHMS:
        sidebar = api.sidebar("v", algorithm=name)
        threads = sidebar.pop("threads")
        assert sidebar == {
            "user": "v",
            "algorithm": name,
            "fallback": False,
            "model_version": 1,
            "request_id": sidebar["request_id"],
        }
        assert len({thread["thread_id"] for thread in threads}) == 5
        assert [thread["score"] for thread in threads] == sorted((thread["score"] for thread in threads), reverse=True)
        for thread in threads:
            assert set(thread) == {"thread_id", "title", "url", "forum", "score", "reason", "reason_code"}
            assert thread["reason"]
    assert api.sidebar("v", algorithm="latest")["threads"][0]["title"] == "<b>19</b>"
    assert api.offered("v", algorithm="none") == []


def test_closed_hidden_deleted_and_restricted_threads_go_at_once(api):
    api.ok("PUT", "/forums/staff", {"public": False, "groups": ["mods"]})
    for take_down, restore in [
        (("PATCH", "/threads/2", {"state": "closed"}), ("PATCH", "/threads/2", {"state": "open"})),
        (("PATCH", "/threads", [{"thread_id": 2, "state": "hidden"}]), ("PATCH", "/threads/2", {"state": "open"})),
        (("DELETE", "/threads/2"), ("PATCH", "/threads/2", {"state": "open"})),
        (("DELETE", "/threads/2"), ("PATCH", "/threads/2", {"deleted": False})),
        (("DELETE", "/posts/2-a-2"), ("PATCH", "/posts/2-a-2", {"deleted": False})),
        (("PATCH", "/threads/2", {"forum": "staff"}), ("PATCH", "/threads/2", {"forum": "default"})),
        (("PATCH", "/threads/2", {"forum": "undeclared"}), ("PATCH", "/threads/2", {"forum": "default"})),
        (("PATCH", "/posts/2-a-2", {"user_id": "v"}), ("PATCH", "/posts/2-a-2", {"user_id": None})),
        (("PATCH", "/posts/2-a-2", {"thread_id": "1"}), ("PATCH", "/posts/2-a-2", {"thread_id": "2"})),
    ]:
        api.ok(*take_down)
        assert offered_by_all(api, "v") == {"1", "3"}, take_down
        api.ok(*restore)
        assert offered_by_all(api, "v") == {"1", "2", "3"}, restore


def test_forums_are_hidden_until_declared_and_open_only_to_their_groups(api):
    receipt = api.add(post("secret", "a", 5, forum="staff"))
    assert receipt["undeclared_forums"] == ["staff"]
    assert "PUT /forums" in receipt["notes"][0]
    assert offered_by_all(api, "v", group="mods", forum="staff") == set()
    api.ok("PUT", "/forums/staff", {"public": False, "groups": ["mods"]})
    assert offered_by_all(api, "v", group="users") == {"1", "2", "3"}
    assert offered_by_all(api, "v", group=["users", "mods"]) == {"1", "2", "3", "secret"}
    assert offered_by_all(api, "v", group="mods", forum="staff") == {"secret"}
    assert offered_by_all(api, "v", exclude=["1", "3", "unknown"]) == {"2"}
    api.ok("PUT", "/forums/default", {"public": False})
    assert offered_by_all(api, "v") == set()


def test_older_threads_fill_a_short_sidebar_up_to_a_year(api):
    api.add(post("old", "a", 20 * DAY), post("fresh", "b", 350 * DAY), post("newest", "b", 370 * DAY))
    for name in ALGORITHMS:
        threads = api.sidebar("v", algorithm=name)["threads"]
        assert [thread["thread_id"] for thread in threads][2:] == ["old"]
        assert threads[2]["reason_code"] == "older"
        assert set(api.offered("v", algorithm=name, size=2)) == {"fresh", "newest"}


def test_a_revived_thread_remembers_its_participants(site):
    site.load([post("ancient", "v", 0), post("new", "a", 800 * DAY)])
    assert site.api.offered("b") == ["new"]
    site.api.add(post("ancient", "a", 801 * DAY))
    assert (site.api.offered("v"), set(site.api.offered("b"))) == (["new"], {"ancient", "new"})
    site.api.ok("DELETE", "/threads/new")
    site.api.ok("DELETE", f"/posts/ancient-a-{801 * DAY}")
    eventually(lambda: site.api.offered("b") == ["ancient"])


def test_deleting_the_newest_post_turns_forum_time_back(site):
    site.load([post("old", "a", 0), post("stray", "a", 800 * DAY)])
    site.api.ok("DELETE", "/threads/stray")
    eventually(lambda: site.api.offered("v") == ["old"])


def test_the_simple_lists(site):
    busy = [post("busy", f"m{n}", 7 + n / 10) for n in range(8)]
    site.load([post("revived", "a", 0), post("revived", "b", 10), post("young", "a", 9), *busy])
    assert site.api.offered("v", algorithm="latest") == ["revived", "young", "busy"]
    assert site.api.offered("v", algorithm="newest") == ["young", "busy", "revived"]
    hot = {"busy": 8 / 5**1.8, "young": 1 / 3**1.8, "revived": 2 / 12**1.8}
    assert site.api.scores("v", algorithm="hot") == pytest.approx(hot)
    assert len({tuple(site.api.offered("v", algorithm="random")) for _ in range(30)}) > 2


def test_ties_go_to_the_id(site):
    site.load([post(id_, "a", 0) for id_ in ("b", "10", "9")])
    site.api.add(post("a", "a", 0), post("2", "a", 0))
    assert site.api.offered("v", algorithm="latest") == ["2", "9", "10", "a", "b"]


def test_a_fallback_says_what_it_is(site):
    assert site.api.sidebar("anyone")["threads"] == []
    site.api.ok("PUT", "/forums/default", {"public": True})
    site.api.add(post("1", "a", 0), post("2", "v", 1))
    sidebar = site.api.sidebar("v", algorithm="tabi")
    assert (sidebar["algorithm"], sidebar["model_version"], len(sidebar["threads"])) == ("latest", None, 1)
    site.load_graph([("a", "v", 0.5, "")])
    eventually(lambda: site.api.sidebar("v", algorithm="tabi")["algorithm"] == "tabi")
    assert site.api.sidebar("stranger", algorithm="tabi")["algorithm"] == "latest"
    site.api.ok("PATCH", "/users/v", {"personalise": False})
    assert (site.api.sidebar("v")["algorithm"], site.api.offered("v")) == ("latest", ["1"])


def test_processes_that_followed_random_changes_agree_with_a_fresh_one(site):
    rng = random.Random(3)
    members, threads = [f"m{n}" for n in range(6)], [str(n) for n in range(12)]
    site.load([post("0", "m0", 0)])
    site.load_graph([(u, v, rng.random(), "") for u in members for v in members if u != v])

    with site.server() as other:
        for step in range(120):
            thread, user, post_id = rng.choice(threads), rng.choice(members), rng.randrange(70)
            new = {
                "post_id": post_id,
                "thread_id": thread,
                "user_id": user,
                "created_at": at(rng.randrange(40) * 1.0000001234 * DAY),
            }
            rng.choice([site.api, other]).ok(
                *rng.choice(
                    [("POST", "/posts", [{**new, "title": f"Title {step % 7}"}])] * 8
                    + [
                        ("DELETE", f"/posts/{post_id}"),
                        ("PATCH", f"/posts/{post_id}", {"thread_id": thread, "deleted": False}),
                        ("PATCH", f"/posts/{post_id}", {"user_id": user}),
                        ("PATCH", f"/threads/{thread}", {"state": rng.choice(["open", "open", "hidden"])}),
                        ("PATCH", f"/users/{user}", {"bot": step % 3 == 0}),
                        ("DELETE", "/users/m5" if step > 80 else f"/threads/{thread}"),
                    ]
                )
            )
        with site.server() as fresh:
            expected = rankings(fresh, members)
        assert sum(map(len, expected)) > 50
        eventually(lambda: rankings(site.api, members) == expected == rankings(other, members))


def test_large_imports_in_any_order_reach_a_running_server(site):
    """They move forum time on by years, so that threads which it holds grow too old."""
    rng, api = random.Random(0), site.api
    members = [f"m{n}" for n in range(0, 400, 57)]
    for first_day in (300, 0, 700, 500):
        threads = [first_day * 10 + rng.randrange(2500) for _ in range(4 * BACKLOG_STEP)]
        site.load([post(str(n), f"m{rng.randrange(400)}", (n / 10 + 30 * rng.random()) * DAY) for n in threads])
        with site.server() as fresh:
            expected = rankings(fresh, members)
        assert all(expected)
        eventually(lambda expected=expected: rankings(api, members) == expected)


@pytest.mark.parametrize("fault", ["pruned", "rewound"])
def test_a_process_that_has_missed_changes_loads_afresh(api, site, fault):
    api.ok("PUT", "/influencers/a")
    assert len(api.ok("GET", "/tisa/influencers")) == 1
    with Database(site.url) as database, database.write() as write:
        write.connection.execute(tables.threads.update().where(tables.threads.c.id == "2").values(state="hidden"))
        write.connection.execute(tables.influencers.delete())
        write.connection.execute(
            tables.site.update().values(last_change=write.number + 1)
            if fault == "pruned"
            else tables.changes.update().values(token=0)
        )
    eventually(lambda: (reply := api.get("/sidebar/v")).is_success and len(reply.json()["threads"]) == 2)
    assert (offered_by_all(api, "v"), api.ok("GET", "/tisa/influencers")) == ({"1", "3"}, [])


def test_a_lost_replica_is_freed_before_the_next_is_loaded(sqlite_site, monkeypatch):
    loaded, alive, load = weakref.WeakSet(), [], Replica.load

    def watched(database):
        alive.append(len(loaded))
        loaded.add(replica := load(database))
        return replica

    monkeypatch.setattr(Replica, "load", watched)
    sqlite_site.api.sidebar("v")
    with Database(sqlite_site.url) as database, database.write() as write:
        write.connection.execute(tables.changes.update().values(token=0))
    eventually(lambda: len(alive) == 2)
    assert alive == [0, 0]


def test_an_erased_members_edges_leave_a_running_process(api):
    assert api.sidebar("v", algorithm="tabi")["algorithm"] == "tabi"
    api.ok("DELETE", "/users/a")
    eventually(lambda: api.sidebar("v", algorithm="tabi")["algorithm"] == "latest")


def test_the_directory_equals_a_dictionary():
    rng, directory, plain, erased = random.Random(0), Directory(), {}, set()
    for highest in range(20, 2000, 20):
        keys = rng.sample(range(1, highest), 15)
        erased.update(keys[:2])
        plain.update({key: None if key in erased else f"{key}é" * (key % 9 + 1) for key in keys})
        directory.update(np.array(keys), [plain[key] for key in keys])
        assert [directory.ids[key] for key in plain] == list(plain.values())
        found = [directory.key_of(f"{key}é" * (key % 9 + 1)) for key in range(highest)]
        assert found == [key if plain.get(key) else 0 for key in range(highest)]
    assert directory.key_of("") == 0
