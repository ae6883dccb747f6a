import random
from math import prod

import pytest

from tests.sites import eventually, post

WORKED_EDGES = [
    ("a", "v", 0.5),
    ("b", "v", 0.2),
    ("v", "x", 0.4),
    ("v", "y", 0.3),
    ("a", "x", 0.5),
    ("", "v", 0.1),
    ("", "x", 0.2),
]
WORKED_SCORES = {"ab": 0.9344, "a": 0.803, "ax": 0.715, "b": 0.4536, "by": 0.3696}


def equation_2(weights, participants, forum, v, members):
    def unmoved(x):
        return (1 - weights.get(("", x, forum), 0)) * prod(1 - weights.get((u, x, ""), 0) for u in sorted(participants))

    brought = sum(weights.get((v, x, ""), 0) * unmoved(x) for x in members if x not in participants)
    return (1 - unmoved(v)) * (1 + brought)


@pytest.mark.parametrize("forum", ["default", ""])
def test_the_worked_example(site, forum):
    site.load([post(thread, user, 1) for thread in WORKED_SCORES for user in thread])
    site.load_graph([(source, target, weight, "" if source else forum) for source, target, weight in WORKED_EDGES])
    scores = site.api.scores("v", algorithm="tabi")
    assert scores == pytest.approx(WORKED_SCORES, abs=1e-12)
    assert list(scores) == list(WORKED_SCORES)


@pytest.mark.parametrize("seed", range(3))
def test_the_top_threads_are_those_of_equation_2(sqlite_site, seed):
    rng = random.Random(seed)
    members = [f"m{number}" for number in range(25)]
    weights = {
        (u, v, ""): rng.random() ** (1 + seed) for u in members for v in members if u != v and rng.random() < 0.25
    }
    weights |= {("", v, forum): rng.random() / 5 for v in members for forum in "fg" if rng.random() < 0.8}
    threads = {
        str(id_): (rng.sample(members, rng.randint(1, 5)), rng.choice("fg"), rng.randint(0, 5)) for id_ in range(120)
    }
    sqlite_site.load(
        [post(id_, user, hours, forum=forum) for id_, (users, forum, hours) in threads.items() for user in users]
    )
    sqlite_site.load_graph([(source, target, weight, forum) for (source, target, forum), weight in weights.items()])
    for v in members:
        plain = {
            id_: equation_2(weights, users, forum, v, members)
            for id_, (users, forum, _) in threads.items()
            if v not in users
        }
        ranked = sorted(plain, key=lambda id_: (-plain[id_], -threads[id_][2], int(id_)))
        for size in (1, 5, 100):
            scores = sqlite_site.api.scores(v, algorithm="tabi", size=size)
            assert list(scores) == ranked[:size]
            assert scores == pytest.approx({id_: plain[id_] for id_ in scores}, abs=1e-12)


def test_a_new_post_changes_the_next_sidebar(site):
    site.load([post("1", "b", 1), post("2", "c", 0)])
    site.load_graph([("a", "v", 0.5, ""), ("b", "v", 0.2, "")])
    assert site.api.scores("v", algorithm="tabi") == pytest.approx({"1": 0.2, "2": 0})
    site.api.add(post("2", "a", 0.5))
    assert site.api.scores("v", algorithm="tabi") == pytest.approx({"2": 0.5, "1": 0.2})
    site.api.ok("PATCH", "/users/a", {"bot": True})
    assert site.api.scores("v", algorithm="tabi") == pytest.approx({"1": 0.2, "2": 0})


def test_an_exported_graph_gives_the_same_scores(site):
    rng = random.Random(0)
    members = ["=SUM(A1)", "'=quoted", "-1", "007", "7", 'a,"b"', "名前", "x/y", " padded", "NULL"]
    site.api.ok("PUT", "/forums/+f", {"public": True})
    site.api.add(
        *(
            post(str(id_), user, id_ + turn / 9, forum="+f")
            for id_ in range(60)
            for turn, user in enumerate(rng.sample(members, 3))
        )
    )

    def scores(version):
        eventually(lambda: site.api.sidebar("7")["model_version"] == version)
        return [site.api.scores(user, algorithm="tabi", size=20) for user in members]

    site.run("learn")
    before, exported = scores(1), site.run("export", "influence", "--format", "csv")
    assert exported.startswith("source,target,weight,forum\n")
    assert not any(cell.startswith(("=", "+", "-")) for line in exported.splitlines() for cell in line.split(","))
    site.run("learn", "--graph", site.file(exported, "graph.csv"))
    assert scores(2) == before
    assert len({score for sidebar in before for score in sidebar.values()}) > 50
    assert site.run("export", "influence") == exported


def test_graphml_export(sqlite_site):
    import networkx

    sqlite_site.load_graph([("<a>", "v", 0.5, ""), ("", "v", 0.1, "f")])
    graph = networkx.parse_graphml(sqlite_site.run("export", "influence", "--format", "graphml"))
    assert list(graph.edges(data="weight")) == [("<a>", "v", 0.5)]
    assert graph.nodes["v"] == {"virtual:f": 0.1}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,b,1.5,", "line 3 (weight: '1.5' is not a number from 0 to 1"),
        ("a,b,nan,", "is not a number from 0 to 1"),
        ("a,,0.5,", "target: missing"),
        ("a,a,0.5,", "the same as the source"),
        ("c,d,0.2,", "an earlier row gives this edge another"),
    ],
)
def test_a_bad_graph_leaves_the_old_model(sqlite_site, rows, message):
    sqlite_site.load_graph([("a", "v", 0.5, "")])
    assert message in sqlite_site.fails(
        "learn", "--graph", sqlite_site.file(f"source,target,weight,forum\nc,d,0.1,\n{rows}\n")
    )
    assert sqlite_site.run("export", "influence") == "source,target,weight,forum\na,v,0.5,\n"
