import pytest

from app.ingest import loading
from tests.sites import eventually, post

POSTS = [post(str(n // 3), f"m{n % 4}", n, title=f"Title {n}", forum="f") for n in range(12)]
REAL_FORUMS = {
    "travel": (223_553, 25_345, 21_030),
    "academia": (81_994, 8_628, 22_453),
    "energy": (37_768, 5_341, 1_591),
    "campus": (33_720, 522, 899),
    "protocol": (4_659, 633, 459),
}


def counts(summary):
    return summary["accepted"], summary["duplicates"], summary["rejected"]


def test_importing_twice_changes_nothing(site):
    assert counts(site.load(POSTS)) == (12, 0, 0)
    before = site.json("sidebar", "reader")["threads"], site.api.stats()
    assert counts(site.load(POSTS)) == (0, 12, 0)
    assert (site.json("sidebar", "reader")["threads"], site.api.stats()) == before


def test_an_interrupted_import_can_be_run_again(site, monkeypatch):
    def stop_at_the_third(*arguments, add_posts=loading.add_posts, calls=[], **options):  # noqa: B006
        add_posts(*arguments, **options)
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(loading, "BATCH", 4)
    monkeypatch.setattr(loading, "add_posts", stop_at_the_third)
    with pytest.raises(AssertionError):
        site.load(POSTS)
    assert site.api.stats()["posts"] == 8
    assert site.api.offered("reader", algorithm="latest") == ["2", "1", "0"]
    assert counts(site.load(POSTS)) == (4, 8, 0)
    eventually(lambda: site.api.offered("reader", algorithm="latest") == ["3", "2", "1", "0"])


def test_a_repeated_id_with_other_content_is_reported(site):
    site.load(POSTS)
    summary = site.load([POSTS[0], {**POSTS[1], "thread_id": "elsewhere", "user_id": "other"}])
    assert counts(summary) == (0, 1, 1)
    assert "another thread and member" in summary["reasons"][0]["reason"]
    assert site.api.stats()["threads"] == 4


def test_overlapping_exports_without_ids_agree(site):
    rows = ["1,a,2024-01-01 10:00", "1,b,2024-01-01 11:00", "1,b,2024-01-01 11:00", "2,,2024-01-02 10:00"]

    def load(rows):
        return counts(site.json("import", site.file("\n".join(["thread,author,time", *rows]))))

    assert load(rows[:3]) == (3, 0, 0)
    assert load([*rows[:0:-1], "1,a,2024-01-01T11:00:00+01:00"]) == (1, 3, 0)


def test_the_same_posts_in_another_time_zone_are_not_doubled(site):
    export = site.file("thread,author,time\n" + "".join(f"{n},a,2024-01-01 10:{n}\n" for n in range(10, 30)))
    site.run("import", export)
    assert "another time zone" in site.fails("import", export, "--timezone", "Asia/Kolkata")
    assert counts(site.json("import", export)) == (0, 20, 0)


def test_a_newer_export_deletes_posts(site):
    site.load([post("spam", "a", 0), post("kept", "a", 1)])
    assert set(site.api.offered("b")) == {"spam", "kept"}
    site.load([post("spam", "a", 0, deleted=True), post("more spam", "a", 2, deleted=True)])
    site.load([post("spam", "a", 0), post("more spam", "a", 2)])
    eventually(lambda: site.api.offered("b") == ["kept"])
    assert site.api.stats()["posts"] == 1


def test_a_dry_run_reports_and_stores_nothing(site):
    site.load(POSTS[:4])
    more = [*POSTS, POSTS[-1], {**POSTS[0], "user_id": "other"}]
    preview = site.load(more, "--dry-run")
    assert site.api.stats()["posts"] == 4
    assert {**preview, "dry_run": False} == site.load(more)


def test_public_declares_only_the_files_undeclared_forums(site):
    site.run("forums", "set", "staff", "--group", "mods")
    site.api.ok("PATCH", "/threads/moved", {"forum": "archive"})
    summary = site.load(
        [
            post("1", "a", 0, forum="open"),
            post("1", "b", 1),
            post("2", "a", 0, forum="staff"),
            post("moved", "a", 0, forum="open"),
        ]
    )
    assert summary["undeclared_forums"] == ["archive"]
    forums = {
        forum["id"]: (forum["declared"], forum["public"], forum["groups"]) for forum in site.json("forums", "list")
    }
    assert forums == {"archive": (False, False, []), "open": (True, True, []), "staff": (True, False, ["mods"])}


def test_the_summary_names_undeclared_forums_and_the_remedy(site):
    summary = site.run("import", site.file("thread,author,time\n1,a,2024-01-01\n"))
    assert "'default'" in summary
    assert "threadlift forums set" in summary
    assert site.json("sidebar", "b")["threads"] == []


@pytest.mark.parametrize("name", REAL_FORUMS)
def test_real_forums_import_learn_and_serve(site, real_data, name):
    posts, threads, members = REAL_FORUMS[name]
    assert counts(site.json("import", real_data / "forums" / f"{name}.csv.gz", "--public")) == (posts, 0, 0)
    edges = site.json("learn")["edges"]
    assert edges > 100
    assert site.api.stats() == {
        "users": members,
        "threads": threads,
        "posts": posts,
        "edges": edges,
        "model_version": 1,
    }
    member = site.run("export", "influence").splitlines()[1].split(",")[1]
    sidebar = site.api.sidebar(member, algorithm="tabi")
    assert (sidebar["algorithm"], len(sidebar["threads"])) == ("tabi", 5)


def test_real_exports(sqlite_site, real_data):
    maps = ["--map=post_id=Comment ID", "--map=thread_id=Discussion ID", "--map=user_id=Sender"]
    summary = sqlite_site.json("import", real_data / "native" / "course-forum.csv", *maps)
    assert sum(counts(summary)) == 2529
    assert sum(item["reason"].startswith("thread_id") for item in summary["reasons"]) == 3
    assert "order of posts can't be known" in sqlite_site.fails("import", real_data / "native" / "vendor-export.csv")
