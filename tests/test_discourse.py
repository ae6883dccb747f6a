import json
import random
import time

import pytest

from app.discourse import client, sync
from app.errors import UserError
from app.settings import load_settings
from app.sidebar.algorithms import EVALUATED
from app.store.database import Database
from tests.discourse import BODY, PRIVATE_TITLE, Discourse, connect, deliver
from tests.sites import eventually, post

VIEWERS = [(1, []), (2, ["staff"]), (999, ["staff", "members"]), (999, [])]


def busy_forum(topics=24, replies=110, **quirks):
    forum, rng = Discourse(**quirks), random.Random(0)
    for id_, groups in {1: None, 2: None, 3: ["staff"], 4: ["members", "staff"]}.items():
        forum.set_category(id_, groups)
    ids = [forum.start_topic(1 + number % 4, rng.randint(1, 30)) for number in range(topics)]
    message = forum.send_message(1)
    for number in range(replies):
        # Messages leave gaps in the ids, and one gap is longer than two pages.
        forum.reply(rng.choice([*ids, message]), rng.randint(1, 30), skip=130 * (number == replies // 2))
    forum.reply(1, 31, post_type=4)
    forum.reply(2, 32, hidden=True)
    forum.reply(2, -1)
    forum.edit_topic(5, closed=True)
    forum.edit_topic(6, visible=False)
    forum.take_events()
    return forum


def change_at_random(forum, rng):
    topics = [id_ for id_, topic in forum.topics.items() if topic["archetype"] == "regular"]
    topic, user = rng.choice(topics), rng.choice(sorted(set(range(1, 31)) - forum.gone_members))
    reply = rng.choice([id_ for id_, post in forum.posts.items() if post["post_number"] > 1])
    rng.choice(
        [
            lambda: forum.start_topic(rng.randint(1, 4), user, visible=rng.random() < 0.7),
            lambda: forum.reply(topic, user),
            lambda: forum.reply(topic, user, post_type=rng.choice([1, 3, 4])),
            lambda: forum.send_message(user),
            lambda: forum.edit_topic(topic, category_id=rng.randint(1, 4)),
            lambda: forum.edit_topic(topic, "topic_closed_status_updated", closed=rng.random() < 0.6),
            lambda: forum.edit_topic(topic, "topic_visible_status_updated", visible=rng.random() < 0.4),
            lambda: forum.edit_topic(topic, archetype="private_message", category_id=None),
            lambda: forum.delete_topic(topic, rng.random() < 0.6),
            lambda: forum.delete_post(reply, rng.random() < 0.7),
            lambda: forum.move_post(reply, topic),
            lambda: forum.set_category(rng.randint(2, 4), rng.choice([None, ["staff"], ["members"]])),
            lambda: user > 2 and forum.destroy_member(user),
        ]
    )()


def offers(api, **params):
    return [set(api.offered(str(user), group=groups, **params)) for user, groups in VIEWERS]


def assert_mirrored(api, forum):
    truth = [forum.sidebar(user, groups) for user, groups in VIEWERS]
    api.ok("PATCH", "/threads", [])  # After a write, the process has caught up with the others'.
    assert offers(api, algorithm="latest") == truth
    posts = [post for id_ in forum.topics if forum.may_read(id_, None) for post in forum.counted_posts(id_)]
    counted = api.stats()
    assert (counted["posts"], counted["users"]) == (len(posts), len({post["user_id"] for post in posts} - {None}))


def work(site, step):
    with Database(site.url) as database:
        return step(database, load_settings())


@pytest.mark.parametrize(
    "quirks",
    [{}, {"inclusive": True, "refuses_every": 3}, {"fills_pages": False}, {"fills_pages": False, "inclusive": True}],
)
def test_a_back_fill_mirrors_the_site_whatever_its_paging(sqlite_site, monkeypatch, quirks):
    site, forum = sqlite_site, busy_forum(**quirks)
    address = connect(site, forum, monkeypatch)
    site.run("import", address)
    assert_mirrored(site.api, forum)
    assert site.api.sidebar("999", forum="1", algorithm="newest")["threads"][0]["url"] == f"{address}/t/topic-21/21"
    assert (
        forum.requests.index("/c/4/show.json")
        < forum.requests.index("/latest.json")
        < forum.requests.index("/posts.json")
    )
    assert site.json("import", address)["accepted"] == 0


def test_an_interrupted_back_fill_serves_what_it_has_and_resumes(site, monkeypatch):
    forum = busy_forum(replies=400)
    address = connect(site, forum, monkeypatch)
    forum.is_down = lambda path: forum.requests.count("/posts.json") > 6
    assert "unlike Discourse's" in site.fails("import", address)
    assert site.api.offered("999")
    assert set(site.api.offered("999")) <= forum.sidebar(999, [])
    forum.is_down = lambda path: False
    forum.reply(1, 2)
    forum.requests.clear()
    site.run("import", address)
    assert forum.requests.count("/posts.json") <= 5
    assert_mirrored(site.api, forum)


def test_a_back_fill_keeps_to_half_the_rate_limit(sqlite_site, monkeypatch):
    forum = busy_forum(replies=20)
    address = connect(sqlite_site, forum, monkeypatch)
    monkeypatch.setenv("THREADLIFT_DISCOURSE_RATE_LIMIT", "6")
    monkeypatch.setattr(client, "WINDOW_SECONDS", 0.4)
    started = time.monotonic()
    sqlite_site.run("import", address)
    assert time.monotonic() - started >= 0.4 * ((len(forum.requests) - 2) // 3) >= 0.8


def test_a_wrong_key_or_another_site_changes_nothing(sqlite_site, monkeypatch):
    site, forum = sqlite_site, busy_forum(replies=20)
    address = connect(site, forum, monkeypatch)
    site.run("import", address)
    assert "This database follows" in site.fails("import", f"{address}/other")
    monkeypatch.setenv("THREADLIFT_DISCOURSE_API_KEY", "revoked")
    assert "THREADLIFT_DISCOURSE_API_KEY" in site.fails("import", address)
    assert_mirrored(site.api, forum)


def test_a_first_import_leaves_another_sources_posts_alone(sqlite_site, monkeypatch):
    sqlite_site.load([post("900", str(500 + number), 5000 + number, post_id=number) for number in range(1, 9)])
    assert "another site" in sqlite_site.fails("import", connect(sqlite_site, busy_forum(replies=20), monkeypatch))
    assert sqlite_site.api.stats()["users"] == 8


def test_one_broken_topic_is_hidden_and_does_not_stop_a_repair(sqlite_site, monkeypatch):
    site, forum = sqlite_site, busy_forum(topics=8, replies=20)
    site.run("import", connect(site, forum, monkeypatch))
    forum.delete_topic(1)
    forum.start_topic(1, 3)
    forum.is_down = lambda path: path == "/t/1.json"
    with pytest.raises(UserError, match=r"/t/1\.json"):
        work(site, sync.repair)
    assert set(site.api.offered("999")) == forum.sidebar(999, [])


def test_lost_late_and_repeated_webhooks_end_as_a_clean_run_does(site, monkeypatch):
    seed = int("postgres" in site.url)
    forum, rng = busy_forum(replies=60, fills_pages=bool(seed), refuses_every=7), random.Random(seed)
    site.run("import", connect(site, forum, monkeypatch))
    for _ in range(45):
        change_at_random(forum, rng)
    events = rng.choices(events := forum.take_events(), k=len(events))
    for event in events:
        assert deliver(site.api, *event).status_code == 200
    work(site, sync.repair)
    assert_mirrored(site.api, forum)


@pytest.mark.parametrize("seed", range(2))
def test_no_order_of_events_offers_what_a_member_may_not_see(sqlite_site, monkeypatch, seed):
    """Once a change's own event has come, no stale event undoes it, with or without the API's word between."""
    site, forum, rng, sent = sqlite_site, busy_forum(topics=8, replies=20), random.Random(seed), []
    site.run("import", connect(site, forum, monkeypatch))
    site.run("learn")
    for step in range(14):
        for _ in range(3):
            change_at_random(forum, rng)
        new = forum.take_events()
        sent += new
        batch = new + rng.sample(sent, min(len(sent), 4))
        rng.shuffle(batch)
        for event in batch:
            deliver(site.api, *event).raise_for_status()
        if rng.random() < 0.4:
            work(site, sync.confirm_notices)
            site.api.ok("PATCH", "/threads", [])
        for algorithm in EVALUATED:
            for (_, groups), offered in zip(VIEWERS, offers(site.api, algorithm=algorithm), strict=True):
                assert [id_ for id_ in offered if not forum.may_join(int(id_), groups)] == [], (step, algorithm)
    assert any(offers(site.api))


def test_messages_whispers_and_bodies_are_never_stored(sqlite_site, monkeypatch):
    site, forum = sqlite_site, busy_forum(replies=20)
    site.run("import", connect(site, forum, monkeypatch))
    forum.reply(forum.send_message(777_001), 777_002)
    forum.reply(1, 777_003, post_type=4)
    forum.destroy_member(30)
    for event in forum.take_events():
        deliver(site.api, *event).raise_for_status()
    work(site, sync.repair)
    stored = b"".join(path.read_bytes() for path in site.folder.glob("site.db*"))
    assert b"Topic 1" in stored
    assert [text for text in (BODY, PRIVATE_TITLE, "77700", "example.org") if text.encode() in stored] == []


def test_webhooks_need_the_secret(sqlite_site, monkeypatch):
    with sqlite_site.server() as api:
        refusal = deliver(api, "ping", "ping", {"ping": "OK"}, secret="")
    assert (refusal.status_code, "WEBHOOK_SECRET" in refusal.text) == (403, True)
    connect(sqlite_site, Discourse(), monkeypatch)
    api = sqlite_site.api
    assert deliver(api, "ping", "ping", {"ping": "OK"}, secret="wrong").status_code == 401
    assert "was refused" in sqlite_site.attempt("doctor").out
    assert deliver(api, "ping", "ping", {"ping": "OK"}).status_code == 200
    for body in (b"post=1", b"7", {"post": {"id": "x", "raw": BODY}}, {"post": None}):
        refusal = deliver(api, "post", "post_created", body)
        assert (refusal.status_code, BODY in refusal.text) == (422, False)


def test_a_worker_confirms_webhooks_and_repairs_on_a_schedule(sqlite_site, monkeypatch):
    site, forum = sqlite_site, busy_forum(topics=8, replies=20)
    site.run("import", connect(site, forum, monkeypatch))
    forum.edit_topic(5, "topic_closed_status_updated", closed=False)
    deliver(site.api, *forum.take_events()[0])
    assert "5" not in site.api.offered("999")
    forum.set_category(2, ["staff"])
    site.start("worker", THREADLIFT_SYNC_MINUTES="0.02")
    eventually(lambda: set(site.api.offered("999")) == forum.sidebar(999, []) == {"1", "5"}, 60)
    assert site.api.finished(site.api.ok("POST", "/admin/sync")["job_id"])["result"]["threads_checked"] == 8


def test_real_webhooks(real_data, sqlite_site, monkeypatch):
    connect(sqlite_site, Discourse(), monkeypatch)
    for path in sorted((real_data / "native" / "discourse-webhooks").glob("*.headers.json")) * 2:
        headers, body = json.loads(path.read_text()), path.with_name(path.name.replace("headers", "body")).read_bytes()
        assert deliver(
            sqlite_site.api, headers["X-Discourse-Event-Type"], headers["X-Discourse-Event"], body
        ).is_success
    assert sqlite_site.api.stats()["posts"] == 3
    assert sqlite_site.api.offered("999") == []
    sqlite_site.api.ok("PUT", "/forums/7", {"public": True})
    assert sorted(sqlite_site.api.offered("999")) == ["46225", "46582"]


def test_real_posts_and_topics(real_data, sqlite_site, monkeypatch):
    forum, native = Discourse(), real_data / "native"
    for path in (native / "discourse-posts").iterdir():
        for one in json.loads(path.read_text())["latest_posts"]:
            topic = {"id": one["topic_id"], "title": one["topic_title"], "slug": one["topic_slug"]}
            state = {"archetype": "regular", "visible": True, "deleted_at": None, "category_id": one["category_id"]}
            forum.posts[one["id"]], forum.topics[one["topic_id"]] = one, topic | state
    for path in (native / "discourse-topics").iterdir():
        topic = json.loads(path.read_text())
        forum.topics[topic["id"]] = topic
        forum.posts.update({post["id"]: post for post in topic["post_stream"]["posts"]})
    for topic in forum.topics.values():
        forum.set_category(topic["category_id"])
    # One of the 300 was deleted by its author, and one of the topics' 83 is a small action.
    assert sqlite_site.json("import", connect(sqlite_site, forum, monkeypatch))["accepted"] == 299 + 82
    assert sqlite_site.api.stats()["threads"] == 59 + 5
