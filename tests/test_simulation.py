"""The fast simulator against plain versions of the paper's algorithms, and `threadlift simulate`."""

import csv
import io
import random
from array import array
from collections import defaultdict
from itertools import combinations, product
from math import prod
from statistics import fmean, stdev

import numpy as np
import pytest
from cynetdiff.models import IndependentCascadeModel

from app.influence.graph import Edges
from app.influence.history import Posts
from app.simulation.cascade import SHOWN, make_schedule, make_worlds
from app.simulation.groups import run_group
from app.simulation.parameters import Simulation
from app.simulation.posting import new_participants
from app.simulation.scenario import build_scenario
from app.simulation.visits import RankFit
from tests.sites import post

TAU = 0
READINGS = ["next_slot", "same_slot"]


def random_graph(seed, members, density=0.5):
    rng = random.Random(seed)
    pairs = [(u, v) for u in range(members + 1) for v in range(1, members + 1) if u != v]
    return {(u, v): rng.uniform(0.05, 0.7) for u, v in pairs if u == TAU or rng.random() < density}


def scenario_of(weights):
    source, target = np.array(list(weights), np.int32).T
    edges = Edges(source, target, np.array(list(weights.values()), float), 0 * source)
    no_posts = Posts(source[:0], source[:0], np.empty(0), np.empty(0, bool))
    everyone = np.arange(1, max(source.max(), target.max()) + 1, dtype=np.int32)
    return build_scenario(edges, 1, no_posts, everyone, RankFit(np.empty(0), -1.0, False))


def fast_runs(weights, visits, boost, reading, shown, runs):
    """One thread's new participants in each run, with sidebars in the first slot."""
    scenario = scenario_of(weights)
    statuses = np.zeros((1, 1, len(scenario.content)), np.uint8)
    statuses[0, 0, list(shown)] = SHOWN
    schedule = make_schedule(np.array(visits, float), boost, 1, len(visits), reading == "same_slot")
    worlds = make_worlds(len(scenario.content), 1, len(visits))
    return new_participants(worlds, 1, schedule, scenario.pull, scenario.opening, statuses, np.arange(runs))[:, 0]


def agree(one, other):
    spread = (stdev(one) ** 2 / len(one) + stdev(other) ** 2 / len(other)) ** 0.5
    assert spread < 0.015 * fmean(one), "too few runs to tell"
    return abs(fmean(one) - fmean(other)) < 4 * spread


def plain_slots(threads, read, slots, weights, members, chance, reading, rng):
    """Lines 4 to 11 of Algorithm 3, and 4 to 14 of Algorithm 4. A thread maps each participant to their slot."""
    for t, v, (j, thread) in product(slots, members, enumerate(threads)):
        if v not in thread and rng.random() < chance(t, v, j):
            for u in [u for u, at in thread.items() if (at < t or reading == "same_slot") and (u, v, j) not in read]:
                read.add((u, v, j))
                if rng.random() < weights.get((u, v), 0):
                    thread[v] = t
                    break


def plain_tabi(weights, members, participants, v):
    def unmoved(x):
        return prod(1 - weights.get((u, x), 0) for u in participants)

    return (1 - unmoved(v)) * (1 + sum(weights.get((v, x), 0) * unmoved(x) for x in members if x not in participants))


def plain_group(weights, setting, algorithm, rng):
    members, visits = range(1, max(v for _, v in weights) + 1), setting.visits
    threads, read, sidebars = [{TAU: 0} for _ in range(setting.threads)], set(), defaultdict(list)

    def chance(t, v, j):
        return setting.boost if t == setting.slot and j in sidebars[v] else visits[t - 1]

    plain_slots(threads, read, range(1, setting.slot), weights, members, chance, setting.reading, rng)
    existing = sum(map(len, threads)) - len(threads)
    for v in members if algorithm != "none" else []:
        offered = [j for j, thread in enumerate(threads) if v not in thread]
        rng.shuffle(offered)
        if algorithm == "tabi":
            offered.sort(key=lambda j, v=v: -plain_tabi(weights, members, threads[j], v))
        sidebars[v] = offered[: setting.sidebar_size]
    plain_slots(threads, read, range(setting.slot, setting.slots + 1), weights, members, chance, setting.reading, rng)
    return existing, sum(map(len, threads)) - len(threads) - existing


@pytest.mark.parametrize("reading", READINGS)
def test_the_simulator_agrees_with_algorithms_3_and_4_line_by_line(reading):
    weights, rng = random_graph(1, 6), random.Random(0)
    setting = Simulation(
        threads=3,
        sidebar_size=1,
        slot=3,
        slots=5,
        visits=[0.4, 0.3, 0.1, 0.2, 0.1],
        reading=reading,
        runs=5,
        groups=3000,
    )
    scenario = scenario_of(weights)
    fast = [outcome for number in range(setting.groups) for outcome in run_group(scenario, setting, number)]
    for algorithm in ("none", "random", "tabi"):
        existing, new = zip(*(plain_group(weights, setting, algorithm, rng) for _ in range(6000)), strict=True)
        assert agree([outcome[algorithm] for outcome in fast], new), algorithm
        assert agree([outcome["existing"] for outcome in fast], existing)


def exact_participants(weights, visits, boost, reading, shown):
    """By following every branch of every visit. A state is the posts in order, and how many each member has read."""
    members = range(1, max(v for _, v in weights) + 1)
    states = {(((TAU, 0),), (0,) * len(members)): 1.0}
    for t, v in product(range(1, len(visits) + 1), members):
        following = defaultdict(float)
        for (posts, read), chance in states.items():
            visit = 0 if v in dict(posts) else boost if t == 1 and v in shown else visits[t - 1]
            readable = [u for u, at in posts if at < t or reading == "same_slot"]
            unmoved = prod(1 - weights.get((u, v), 0) for u in readable[read[v - 1] :])
            caught_up = (*read[: v - 1], len(readable), *read[v:])
            following[posts, read] += chance * (1 - visit)
            following[posts, caught_up] += chance * visit * unmoved
            following[(*posts, (v, t)), caught_up] += chance * visit * (1 - unmoved)
        states = {state: chance for state, chance in following.items() if chance}
    return sum(chance * (len(posts) - 1) for (posts, _), chance in states.items())


@pytest.mark.parametrize("reading", READINGS)
@pytest.mark.parametrize("seed", range(3))
def test_the_simulator_agrees_with_exact_enumeration(seed, reading):
    for shown in ((), (2,), (1, 3, 4)):
        case = (random_graph(seed, 4), [0.3, 0.5, 0.2], 0.9, reading, shown)
        assert fast_runs(*case, 400_000).mean() == pytest.approx(exact_participants(*case), abs=0.008)


@pytest.mark.parametrize("others", [[], [0.02] * 300, [1] * 50])
def test_each_edge_is_a_coin_of_its_own(others):
    chances = [0, 0.001, 0.05, 0.3, 0.6, 0.99, 1]
    weights = {(TAU, v): chance for v, chance in enumerate(chances + others, 1)}
    coins = [fast_runs(weights, [0], 1, "next_slot", [v], 20_000) for v in range(1, len(chances) + 1)]
    for coin, chance in zip(coins, chances, strict=True):
        assert coin.mean() == pytest.approx(chance, abs=4 * (chance * (1 - chance) / len(coin)) ** 0.5)
    assert np.corrcoef(coins[2:5]) == pytest.approx(np.eye(3), abs=0.03)


def test_with_certain_visits_it_is_the_independent_cascade():
    weights = {pair: weight / 8 for pair, weight in random_graph(5, 60, 0.3).items()}
    sources = [u for u, _ in weights]
    starts = array("I", np.searchsorted(sources, range(61)).tolist())
    model = IndependentCascadeModel(
        starts, array("I", [v for _, v in weights]), activation_probs=array("f", weights.values()), rng=0
    )
    model.set_seeds([TAU])
    theirs = []
    for _ in range(20_000):
        model.reset_model()
        model.advance_until_completion()
        theirs.append(model.get_num_activated_nodes() - 1)
    assert agree(fast_runs(weights, [1] * 60, 1, "next_slot", (), 20_000).tolist(), theirs)


@pytest.mark.parametrize("seed", range(3))
def test_participation_is_monotone_and_submodular_under_next_slot(seed):
    """It holds in each world alone, so exactly, and not only in the mean."""
    sets = [frozenset(shown) for size in range(5) for shown in combinations(range(1, 5), size)]
    gained = {shown: fast_runs(random_graph(seed, 4), [0.1, 0.5, 0.3], 0.9, "next_slot", shown, 2000) for shown in sets}
    assert gained[sets[-1]].sum() > gained[sets[0]].sum()
    for one, other in product(sets, sets):
        assert (gained[one] + gained[other] >= gained[one | other] + gained[one & other]).all()
        assert (gained[one | other] >= gained[one]).all()


def test_theorem_1_fails_under_same_slot():
    weights = {(TAU, 1): 1, (1, 2): 1}
    counts = {
        reading: [fast_runs(weights, [0, 0], 1, reading, shown, 50).mean() for shown in ([1], [2], [1, 2])]
        for reading in READINGS
    }
    assert counts == {"same_slot": [1, 0, 2], "next_slot": [1, 0, 1]}


def test_the_bound_is_the_sum_of_exact_gains_and_rpa_nears_the_best():
    weights, visits = random_graph(2, 4), [0.1, 0.5, 0.2]
    setting = Simulation(threads=1, slot=1, slots=3, visits=visits, groups=1, runs=20)
    lifts = [
        outcome["upper_bound"] - outcome["none"]
        for number in range(20)
        for outcome in run_group(scenario_of(weights), setting, number)
    ]
    alone = [exact_participants(weights, visits, 0.8, "next_slot", shown) for shown in ((), (1,), (2,), (3,), (4,))]
    assert fmean(lifts) == pytest.approx(sum(alone[1:]) - 4 * alone[0], rel=0.02)

    sparse = {(u, v): weight / (1 if u else 5) for (u, v), weight in random_graph(3, 30, 0.08).items()}
    setting = Simulation(algorithms=["random", "rpa", "tabi"], threads=60, sidebar_size=2, groups=10, first_visit=0.3)
    outcomes = [outcome for number in range(10) for outcome in run_group(scenario_of(sparse), setting, number)]
    lift = {name: fmean(outcome[name] - outcome["none"] for outcome in outcomes) for name in outcomes[0]}
    assert 2 * lift["random"] < 0.95 * lift["tabi"] < lift["rpa"] == pytest.approx(lift["upper_bound"], rel=0.03)


@pytest.fixture
def chain_site(sqlite_site):
    sqlite_site.load_graph([("", "a", 1, ""), ("a", "b", 1, "")])
    return sqlite_site


@pytest.mark.parametrize(("reading", "expected"), [("next_slot", 1), ("same_slot", 2)])
def test_a_loaded_graph_is_simulated_as_it_is(chain_site, reading, expected):
    options = ["--threads", 1, "--slot", 1, "--slots", 2, "--visits", "0,0", "--boost", 1, "--groups", 2, "--runs", 3]
    every = [word for name in ("random", "rpa", "teabif", "tabi") for word in ("--algorithm", name)]
    result = chain_site.json("simulate", *options, *every, "--reading", reading)
    counts = {name: figures["new_participants"] for name, figures in result["algorithms"].items()}
    assert counts == {"none": 0, **dict.fromkeys(every[1::2], expected)}
    assert (result["calibrate"], result["reading"], result["seed"], result["model"]) == (False, reading, 0, 1)
    assert (result["upper_bound"] is None) == (reading == "same_slot")


def test_the_papers_experiments_come_as_json_csv_and_charts(chain_site):
    quick = ["--groups", 3, "--runs", 5, "--rpa-samples", 2]
    result = chain_site.json("simulate", "--experiment", "threads", *quick, "--chart", "threads.svg")
    assert [setting["threads"] for setting in result["settings"]] == [30, 40, 50]
    assert list(result["algorithms"]) == ["none", "random", "rpa", "teabif", "tabi"]
    assert result["algorithms"] == result["settings"][1]["algorithms"]
    assert "upper bound" in (chain_site.folder / "threads.svg").read_text()
    assert result == chain_site.json("simulate", "--experiment", "threads", *quick)
    assert (
        result["algorithms"]
        != chain_site.json("simulate", "--experiment", "threads", *quick, "--seed", 1)["algorithms"]
    )

    result = chain_site.json("simulate", "--experiment", "visits", *quick)
    chances = [setting["visit_chances"][1] for setting in result["settings"]]
    assert chances == pytest.approx([0.05, 0.3 * 2**-0.6, 0.1])
    rows = list(csv.DictReader(io.StringIO(chain_site.run("simulate", "--experiment", "slots", *quick, "--csv"))))
    assert [row["slot"] for row in rows if row["algorithm"] == "tabi"] == list(map(str, range(2, 11)))


def test_the_exponent_of_replies_by_rank_is_recovered(sqlite_site):
    rng, ranks = np.random.default_rng(0), np.arange(1, 101)
    posts = [post(str(n), f"m{n % 50}", n) for n in range(1100)]
    drawn = rng.choice(ranks, (1000, 20), p=ranks**-1.4 / (ranks**-1.4).sum())
    posts += [
        post(str(100 + n - rank + 1), f"m{rng.integers(50)}", 100 + n + (turn + 1) / 32)
        for (n, turn), rank in np.ndenumerate(drawn)
    ]
    sqlite_site.load(posts)
    sqlite_site.run("learn")
    result = sqlite_site.json("simulate", "--groups", 2, "--runs", 2)
    assert result["rank_exponent"] == pytest.approx(-1.4, abs=0.05)
    assert result["visit_chances"][:2] == pytest.approx([0.1, 0.1 * 2 ** result["rank_exponent"]])
    assert result["read_chance"] == pytest.approx(1 - prod(1 - chance for chance in result["visit_chances"]))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--threads", 0], "--threads"),
        (["--slot", 16], "slots should be"),
        (["--boost", "nan"], "--boost"),
        (["--boost", 0.01], "boost should be at least"),
        (["--visits", "0.1,0.2"], "one chance for each"),
        (["--groups", 10_000, "--runs", 100_000], "groups × runs × threads"),
        (["--model", 9], "no model 9"),
        (["--forum", "nowhere"], "no forum 'nowhere'"),
    ],
)
def test_bad_parameters_are_named(chain_site, options, named):
    assert named in chain_site.fails("simulate", *options)
