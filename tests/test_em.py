from collections import Counter, defaultdict
from itertools import pairwise
from math import log, prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.influence.em import Options, learn_edges
from app.influence.history import DAY, History, Posts

BOT = 1
threads_of_members = st.lists(st.lists(st.integers(0, 7), min_size=1, max_size=8), min_size=1, max_size=14)


def history_of(threads, forums=2, seconds_apart=1.0):
    rows = [
        (thread, member, member != 0 and member not in members[:place])
        for thread, members in enumerate(threads, 1)
        for place, member in enumerate(members)
    ]
    thread, member, first = map(np.array, zip(*rows, strict=True))
    posts = Posts(thread.astype(np.int32), member.astype(np.int32), np.arange(len(rows)) * seconds_apart, first)
    thread_forum = (np.arange(len(threads) + 1) % forums + 1).astype(np.int32)
    return History(posts, thread_forum, np.arange(member.max() + 1) > BOT)


def learned(threads, options, forums=2):
    edges = learn_edges(history_of(threads, forums), options=options)
    return {(int(u) or f"forum {f}", int(v)): w for u, v, w, f in zip(*edges, strict=True)}


class PlainModel:
    """The same model, written over every pair."""

    def __init__(self, threads, options):
        self.options = options
        orders, joins = [], []
        for thread, members in enumerate(threads, 1):
            people = [member for member in dict.fromkeys(members) if member > BOT]
            virtual = f"forum {thread % 2 + 1}"
            orders.append((virtual, people))
            for place, v in enumerate(people):
                if v != members[0]:
                    joins.append((v, [virtual, *people[max(place - options.look_back, 0) : place]]))
        after = Counter((u, v) for v, causes in joins for u in causes)
        self.after = {(u, v): n for (u, v), n in after.items() if isinstance(u, str) or n >= options.min_threads}
        self.joins = [[(u, v) for u in causes if (u, v) in self.after] for v, causes in joins]

        def met(u, v, people):
            return v in people and (isinstance(u, str) or abs(people.index(u) - people.index(v)) <= options.look_back)

        self.failures = {
            (u, v): options.prior
            + options.read_chance * sum(not met(u, v, people) for virtual, people in orders if u in (virtual, *people))
            for u, v in self.after
        }

    def fit(self):
        trials = {edge: self.after[edge] + self.failures[edge] for edge in self.after}
        weights = {edge: 0.5 * self.after[edge] / trials[edge] for edge in trials}
        for _ in range(self.options.iterations):
            credit = defaultdict(float)
            for causes in self.joins:
                chance = 1 - prod(1 - weights[edge] for edge in causes)
                for edge in causes:
                    credit[edge] += weights[edge] / chance
            weights = {edge: credit[edge] / trials[edge] for edge in trials}
        return weights

    def likelihood(self, weights):
        joined = sum(log(1 - prod(1 - weights[edge] for edge in causes)) for causes in self.joins)
        return joined + sum(count * log(1 - weights[edge]) for edge, count in self.failures.items())


@given(threads_of_members, st.sampled_from([2, 50]), st.sampled_from([0.4, 1.0]), st.sampled_from([1, 2]))
def test_em_equals_its_plain_version(threads, look_back, read_chance, min_threads):
    options = Options(min_threads, look_back, read_chance, iterations=8, tolerance=0.0)
    assert learned(threads, options) == pytest.approx(PlainModel(threads, options).fit(), abs=1e-10)


def test_the_penalised_likelihood_never_falls():
    rng = np.random.default_rng(1)
    threads = [rng.integers(0, 15, rng.integers(1, 9)).tolist() for _ in range(150)]
    plain = PlainModel(threads, Options())
    likelihoods = [plain.likelihood(learned(threads, Options(iterations=n, tolerance=0.0))) for n in range(25)]
    assert all(later >= earlier - 1e-9 for earlier, later in pairwise(likelihoods))
    assert likelihoods[-1] > likelihoods[0] + 1


def test_planted_weights_are_recovered():
    rng = np.random.default_rng(2)
    members = range(2, 32)
    planted = {(u, int(v)): rng.uniform(0.1, 0.4) for u in members for v in rng.choice(members, 2, False) if u != v}
    threads = []
    for _ in range(20_000):
        thread = [0, *(int(v) for v in rng.permutation(members) if rng.random() < 0.02)]
        for u in thread:
            thread += [v for (source, v), w in planted.items() if source == u and v not in thread and rng.random() < w]
        threads.append(thread)
    weights = learned(threads, Options(), forums=1)
    assert max(abs(weights[edge] - weight) for edge, weight in planted.items()) < 0.06
    assert max(weight for edge, weight in weights.items() if edge not in planted) < 0.04
    assert np.mean([weights["forum 1", v] for v in members]) == pytest.approx(0.02, abs=0.004)


def test_the_window_holds_most_life_spans_and_enough_posts():
    brief_visits = [[2 + thread, 3 + thread] for thread in range(60_000)]
    busy = history_of(brief_visits, seconds_apart=300.0)
    assert busy.window_start() == busy.posts.at[-1] - 180 * DAY
    quiet = history_of(brief_visits, seconds_apart=3000.0)
    assert (quiet.posts.at >= quiet.window_start()).sum() == 50_000
    regulars = history_of([[2, 3]] * 60_000, seconds_apart=300.0)
    assert regulars.window_start() <= regulars.posts.at[2]
