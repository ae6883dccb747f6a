import polars as pl
import pytest

from app import clock
from app.demo.generate import generate_forum
from app.jobs.evaluate import read_archive
from app.sidebar.algorithms import EVALUATED
from app.sidebar.replay import moments, replay, served
from app.sidebar.scoring import score_replay
from app.store.database import Database
from tests.sites import post

END = 1_700_000_000 * clock.SECOND


def replayed(open_site, folder, posts, name):
    site = open_site(f"sqlite:///{folder / name}.db")
    site.run("import", site.file(posts.write_csv()), "--public")
    with Database(site.url) as database:
        return replay(moments(read_archive(database)), {algorithm: served(algorithm) for algorithm in EVALUATED})


def test_later_posts_cannot_change_an_earlier_sidebar(open_site, tmp_path):
    posts = generate_forum(3000, end=END, days=900).posts
    cut = 2750
    # From the cut on: other members, other threads, other times and other titles.
    other_future = posts[cut:].with_columns(
        pl.col("user_id").shuffle(seed=1),
        pl.col("created_at") + 40 * clock.DAY,
        thread_id=pl.when(pl.col("title").is_null())
        .then(posts["thread_id"][: len(posts) - cut])
        .otherwise(pl.col("thread_id") + "x"),
        title=pl.when(pl.col("title").is_not_null()).then(pl.lit("Tomatoes on a balcony")),
    )
    one = replayed(open_site, tmp_path, posts, "one")
    other = replayed(open_site, tmp_path, pl.concat([posts[:cut], other_future]), "other")
    earlier = pl.col("position") < cut
    assert len(one.filter(earlier)) > 100
    assert one.filter(earlier).equals(other.filter(earlier))
    assert not one.filter(~earlier)["tabi-live"].equals(other.filter(~earlier)["tabi-live"])


def test_replay_gives_what_a_server_would_have(open_site, tmp_path):
    posts = generate_forum(3000, end=END, days=900).posts
    join = replayed(open_site, tmp_path, posts, "whole").filter(pl.col("earlier_posts") > 5).row(0, named=True)
    with open_site(f"sqlite:///{tmp_path / 'past.db'}") as site:
        site.run("import", site.file(posts[:2400].write_csv()), "--public")
        site.run("learn")
        site.run("import", site.file(posts[: join["position"]].write_csv()))
        ids = posts["thread_id"].unique(maintain_order=True)
        for name in set(EVALUATED) - {"random"}:
            served_ids = site.api.offered(posts["user_id"][join["position"]], algorithm=name, size=5)
            assert served_ids == [ids[key - 1] for key in join[name]], name


def test_hit_rates_intervals_and_exposure():
    rows = [
        {
            "member": n,
            "thread": 1,
            "earlier_posts": n // 2 % 10,
            "buried": n >= 60,
            "in_candidates": n > 9,
            "x": [1 + n % 2],
            "x buried": [1],
        }
        for n in range(100)
    ]
    result = score_replay(pl.DataFrame(rows), ["x"], live_threads=4)
    scores = result["algorithms"]["x"]
    assert (result["buried_joins"], result["candidate_share"]) == (40, 0.9)
    assert (scores["all"]["hit_rate"], scores["all"]["new"]["joins"], scores["buried"]["hit_rate"]) == (0.5, 50, 1)
    assert scores["all"]["ci95"] == pytest.approx([0.4038, 0.5962], abs=1e-4)
    assert scores["exposure"] == {"threads_shown": 2, "share_of_threads": 0.5, "gini": 0.5}
    two_members = score_replay(pl.DataFrame(rows).with_columns(pl.col("member") % 2), ["x"], 4)
    assert two_members["algorithms"]["x"]["all"]["ci95"][0] < 0.15


def test_evaluate_gives_a_table_json_and_a_chart(site):
    site.run("import", site.file(generate_forum(5000, end=END).posts.write_csv()))
    result = site.json("evaluate", "--chart", "chart.svg")
    rates = {name: scores["all"]["hit_rate"] for name, scores in result["algorithms"].items()}
    assert list(rates) == list(EVALUATED)
    assert max(rates, key=rates.get) == "tabi-live"
    assert "buried joins" in (site.folder / "chart.svg").read_text()
    table = site.run("evaluate", "--algorithm", "hot", "--joins", "50")
    assert "All 50 joins" in table
    assert "only an experiment does" in table


def test_evaluate_explains_what_it_cannot_do(sqlite_site):
    assert "nothing to replay" in sqlite_site.fails("evaluate")
    assert "--algorithm" in sqlite_site.fails("evaluate", "--algorithm", "best")
    assert ".png" in sqlite_site.fails("evaluate", "--chart", "chart.bmp")
    sqlite_site.load([post("1", "a", 0), post("1", "b", 1)])
    assert "no joins" in sqlite_site.run("evaluate", "--chart", "chart.png")
