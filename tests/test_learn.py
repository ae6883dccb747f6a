import csv

import polars as pl
from sqlalchemy import select

from app import clock
from app.demo.generate import generate_forum
from app.jobs.learn import learn
from app.store.database import Database
from app.store.tables import members, metadata
from tests.sites import at, post


def edges(site):
    return {
        (row["source"], row["target"])
        for row in csv.DictReader(site.run("export", "influence").splitlines())
        if row["source"]
    }


def conversations(first, second, start, forum="default"):
    return [
        post(f"{first}{second}{n}", user, start + n + turn / 2, forum=forum)
        for n in range(2)
        for turn, user in enumerate((first, second))
    ]


def test_learning_can_be_narrowed(site):
    site.load(conversations("a", "b", 0, "f") + conversations("c", "d", 100, "g"))
    for options, expected in {
        (): {("a", "b"), ("c", "d")},
        ("--forum", "f"): {("a", "b")},
        ("--since", at(50)): {("c", "d")},
        ("--until", at(50)): {("a", "b")},
    }.items():
        assert site.json("learn", *options)["edges"] == len(expected)
        assert edges(site) == expected
    assert "no forum 'h'" in site.fails("learn", "--forum", "h")
    assert "no posts to learn from" in site.fails("learn", "--since", "2025-01-01")
    assert "--until" in site.fails("learn", "--until", "yesterday")


def test_the_window_is_a_setting(sqlite_site):
    sqlite_site.load(conversations("a", "b", 0) + conversations("c", "d", 100))
    sqlite_site.file("THREADLIFT_WINDOW_DAYS=2\n", ".env")
    sqlite_site.run("learn")
    assert edges(sqlite_site) == {("c", "d")}
    sqlite_site.file("THREADLIFT_WINDOW_DAYS=soon\n", ".env")
    assert "THREADLIFT_WINDOW_DAYS" in sqlite_site.fails("learn")


def test_only_people_and_standing_posts_are_learned_from(site):
    sources = ["person", "bot", None, "shy", "erased", "removed", "buried"]
    site.load([row for source in sources for row in conversations(source, "v", 0)], "--bot", "bot")
    site.api.ok("PATCH", "/users/shy", {"personalise": False})
    for path in ("/users/erased", "/posts/removedv0-removed-0.0", "/threads/buriedv0"):
        site.api.ok("DELETE", path)
    site.run("learn")
    assert edges(site) == {("person", "v")}


def test_posts_of_one_instant_go_by_the_number_of_their_id(site):
    ids = [("10", "b"), ("9", "a"), ("100", "b"), ("99", "a")]
    site.load([post(str(n // 2), user, n // 2, post_id=id_) for n, (id_, user) in enumerate(ids)])
    site.run("learn")
    assert edges(site) == {("a", "b")}


def test_an_empty_site_is_told_what_to_do(site):
    assert "threadlift import" in site.fails("learn")
    assert "threadlift learn" in site.fails("export", "influence")


def test_a_site_with_no_replies_learns_an_empty_model(site):
    site.load([post("1", "a", 0)])
    assert site.json("learn")["edges"] == 0
    assert site.api.offered("b") == ["1"]


def test_the_generated_forum_has_influence_to_find(sqlite_site):
    forum = generate_forum(20_000, end=clock.now())
    activity = forum.posts["user_id"].value_counts(sort=True)["count"]
    assert len(forum.posts) == 20_000
    assert activity.head(len(activity) // 10).sum() > 0.5 * activity.sum()
    sqlite_site.run("import", sqlite_site.file(forum.posts.write_csv()))
    sqlite_site.run("learn")
    strongest = (
        pl.read_csv(sqlite_site.run("export", "influence").encode()).drop_nulls("source").filter(pl.col("weight") > 0.1)
    )
    planted = forum.influence.join(strongest, on=["source", "target"])
    assert len(planted) > 0.5 * len(strongest) > 100


def test_a_relearning_that_was_already_running_does_not_bring_an_erased_member_back(site):
    site.load([post(str(n), user, n + turn / 2) for n in range(4) for turn, user in enumerate(["a", "leaver", "b"])])
    site.run("learn")
    api = site.api
    api.ok("PUT", "/influencers/leaver", {"name": "leaver", "history": [{"date": "2024-03-01", "followers": 5}]})
    api.ok("POST", "/events", [{"user_id": "leaver", "thread_id": "0", "type": "click"}])
    api.sidebar("leaver", record=True)

    def erase_meanwhile(stage, done):
        if stage == "Learning influence":
            api.ok("DELETE", "/users/leaver")

    with Database(site.url) as database:
        with database.read() as connection:
            key = connection.scalar(select(members.c.key).where(members.c.id == "leaver"))
        assert learn(database, progress=erase_meanwhile)["model_version"] == 2
        with database.read() as connection:
            columns = [
                column
                for table in metadata.tables.values()
                for column in table.c
                if column.name in ("member", "source", "target")
            ]
            assert [str(column) for column in columns if connection.scalar(select(column).where(column == key))] == []
    assert "a,b," in site.run("export", "influence")
