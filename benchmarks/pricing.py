"""Quotes beside an empty FastAPI route, campaigns, the grid beside QuantEcon, and what pricing costs sidebars."""

import json
import threading
from contextlib import contextmanager
from timeit import repeat

import numpy as np
from quantecon.markov import DiscreteDP

from app.tisa import grid, quotes
from app.tisa.campaign import plan_campaign
from app.tisa.game import build_stage
from app.tisa.influencer import Influencer
from app.tisa.requests import CampaignRequest, PolicyRequest
from app.tisa.settling import settle
from benchmarks.common import Server, Targets, empty_database, generated_export, prepared, threadlift
from benchmarks.serving import compare, empty_server, load
from tests.test_tisa import dense

VALUES = (10, 8, 7, 5, 3)
ADS = [{"value": value} for value in VALUES]
POLICY = {"audience": 10_000, "posts_per_period": 20, "growth": 20, "noise": 30, "ads": ADS}
INFLUENCERS = 975


def best(work):
    return min(repeat(work, number=1, repeat=7))


def enrolled():
    audiences = np.random.default_rng(0).lognormal(9, 1.5, INFLUENCERS).round()
    return [
        Influencer(user=f"i{number}", audience=audience, audience_source="site", posts_per_day=20 / 7)
        for number, audience in enumerate(audiences)
    ]


def write_followers(folder):
    rows = (f"{member.user},2024-01-01,{member.audience:.0f},3\n" for member in enrolled())
    (folder / "followers.csv").write_text("user_id,date,followers,posts\n" + "".join(rows))
    return folder / "followers.csv"


def solvers(targets):
    members, request = enrolled(), PolicyRequest(ads=ADS)
    priced = best(lambda: [quotes.quote(request, settle(request, member), member, "USD") for member in members])
    targets.check(f"{INFLUENCERS} whole quotes, in seconds", priced, at_most=0.1)
    for budget in (300, 10_000, 100_000):
        planned = best(lambda: plan_campaign(CampaignRequest(budget=budget, ads=ADS), members, "USD"))  # noqa: B023
        targets.check(f"a campaign among them with a budget of {budget:,}, in seconds", planned, at_most=2)

    game = settle(PolicyRequest(**POLICY), None).game
    nodes = grid.place_nodes(game, 200)

    def build():
        return build_stage(game, nodes / game.audience).objective, grid.build_moves(game, nodes)

    rewards, moves = build()
    problem = DiscreteDP(rewards, dense(moves), game.discount)
    ours = best(lambda: grid.iterate_policy(moves, rewards, game.discount))
    theirs = best(lambda: problem.solve("policy_iteration"))
    print(f"solving the grid: {1000 * ours:.2f} ms, QuantEcon {1000 * theirs:.2f} ms")
    targets.check("building the grid, in ms", 1000 * best(build), at_most=10)
    targets.check("time to solve it over QuantEcon's", ours / theirs, at_most=1)


@contextmanager
def repeating(client, path, body):
    stop = threading.Event()

    def send():
        while not stop.is_set():
            client.post(path, json=body).raise_for_status()

    client.post(path, json=body).raise_for_status()
    thread = threading.Thread(target=send)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def routes(targets):
    with empty_database() as url, generated_export(50_000) as export, empty_server() as empty:
        key = prepared(url, export)
        threadlift(url, "influencers", "import", write_followers(export.parent), "--enrol")
        values = "".join(f"&value={value}" for value in VALUES)
        with Server(url, "--no-worker", key=key) as server:
            address, client = server.address, server.client
            paths = [f"/tisa/policy?user=i{number}&posts_per_period=20{values}" for number in range(INFLUENCERS)]
            for method, run in {
                "GET": lambda: load(address, paths, key),
                "POST": lambda: load(address, ["/tisa/policy"], key, json.dumps(POLICY)),
            }.items():
                targets.check(f"{method} /tisa/policy over the empty route", compare(empty, run)[0], at_least=0.2)

            sidebars = [f"/sidebar/member-{number}" for number in range(1, 2000)]
            print(f"sidebars alone, one at a time: p99 {load(address, sidebars, key, connections=1).p99:.1f} ms")
            for name, path, body in (
                ("campaigns", "/tisa/campaign", {"budget": 10_000, "ads": ADS}),
                ("learning", "/tisa/policy", {**POLICY, "payoff": "exposure", "solver": "learning"}),
                ("charts", "/tisa/figures/policies.png", POLICY),
            ):
                with repeating(client, path, body):
                    beside = load(address, sidebars, key, connections=1)
                targets.check(f"sidebars' p99 beside {name} without a pause, in ms", beside.p99, at_most=10)


def main():
    with Targets() as targets:
        solvers(targets)
        routes(targets)


if __name__ == "__main__":
    main()
