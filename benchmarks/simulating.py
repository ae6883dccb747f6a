"""The simulator beside CyNetDiff, the paper's full protocol, and the results on real forums."""

import json
import time
from array import array

import numpy as np
from cynetdiff.models import IndependentCascadeModel

from app.jobs.simulate import prepare, read_inputs, resolve
from app.simulation.cascade import make_schedule, make_worlds
from app.simulation.parameters import Simulation
from app.simulation.posting import new_participants
from app.store.database import Database
from benchmarks.common import Targets, empty_database, real_forums, seconds, threadlift

SLOTS = 200
ROUNDS = 5
TRAVELS_LAST_60_DAYS = "2017-06-28"


def our_cascades(scenario, runs):
    members = len(scenario.content)
    schedule = make_schedule(np.ones(SLOTS), 1, 1, SLOTS, False)
    statuses = np.zeros((1, 1, members), np.uint8)
    worlds = make_worlds(members, 1, SLOTS)
    return new_participants(worlds, 0, schedule, scenario.pull, scenario.opening, statuses, np.arange(runs)).mean()


def their_cascades(scenario):
    """The virtual user is node 0 and the only seed. `compute_marginal_gains` is CyNetDiff's own compiled loop."""
    (starts, targets, weights), drawn = scenario.graph.outgoing, np.flatnonzero(scenario.content)
    model = IndependentCascadeModel(
        array("I", [0, *(starts[1:-1] + len(drawn))]),
        array("I", [*drawn, *targets]),
        activation_probs=array("f", [*scenario.content[drawn], *weights]),
        rng=0,
    )
    return lambda runs: model.compute_marginal_gains([0], [], runs)[0] - 1


def rate(cascades, runs):
    cascades(10)
    start = time.perf_counter()
    size = cascades(runs)
    return runs / (time.perf_counter() - start), size


def race(targets, name, url):
    with Database(url) as database:
        with database.read() as connection:
            simulation = resolve(connection, Simulation(calibrate=False))
        scenario = prepare(simulation, read_inputs(database, simulation)).scenarios[0]
    peer = their_cascades(scenario)
    rounds = [(rate(lambda runs: our_cascades(scenario, runs), 400_000), rate(peer, 40_000)) for _ in range(ROUNDS)]
    ours, theirs = np.median(rounds, axis=0)
    print(f"{name}: {ours[0]:,.0f} cascades a second of {ours[1]:.2f}; CyNetDiff {theirs[0]:,.0f} of {theirs[1]:.2f}")
    targets.check(f"cascades a second over CyNetDiff's, {name}", ours[0] / theirs[0], at_least=10)


def report(name, url, *options):
    result = json.loads(threadlift(url, "simulate", "--json", *options))
    print(f"{name}, {result['members']:,} members, exponent {result['rank_exponent']:.2f}")
    for setting in result["settings"]:
        leads = []
        for other, row in {**setting["algorithms"], "the bound": setting["upper_bound"]}.items():
            half = 100 * np.ptp(row["tabi_lead"]["ci95"]) / 2 / row["new_participants"]
            leads += [] if other == "tabi" else [f"{other} {row['tabi_lead']['percent']:.1f}% ± {half:.1f}"]
        print("  {threads} threads, slot {slot}, {visits}: TABI over".format_map(setting), ", ".join(leads))


def main():
    with Targets() as targets:
        for name, export in real_forums("travel", "academia", "energy", "campus").items():
            with empty_database() as url:
                threadlift(url, "import", export, "--public")
                threadlift(url, "learn")
                race(targets, name, url)
                report(
                    name,
                    url,
                    "--groups",
                    50,
                    *(f"--algorithm={one}" for one in ("random", "rpa", "teabif", "tabi")),
                    "--rpa-groups",
                    10,
                )
                if name == "travel":
                    threadlift(url, "learn", "--since", TRAVELS_LAST_60_DAYS)
                    targets.check(
                        "the full protocol, in seconds", seconds(report, "60 days of travel", url), at_most=120
                    )
                    for experiment in ("threads", "visits", "slots"):
                        report(
                            "60 days of travel", url, "--experiment", experiment, "--groups", 100, "--rpa-groups", 10
                        )
                    rpa = ["--algorithm", "rpa", "--groups", 1, "--rpa-samples", 1000]
                    targets.check("one RPA group, in seconds", seconds(threadlift, url, "simulate", *rpa), at_most=60)


if __name__ == "__main__":
    main()
