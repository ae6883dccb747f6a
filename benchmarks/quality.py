"""Hit rates on the real forums, beside the simple lists and `implicit`'s ALS.

With --unseen, each forum starts from a default network that was fitted to the other four alone.
"""

import sys
from statistics import geometric_mean

import numpy as np
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from app.sidebar.algorithms import EVALUATED
from app.sidebar.eligibility import FRESH_THREADS, eligible_threads
from app.sidebar.rankers import ALL_THREADS
from app.sidebar.replay import SIZE, moments, replay, served
from app.sidebar.scoring import score_replay
from benchmarks.common import Targets, fit_als, participation_matrix, real_archives
from benchmarks.default_network import fit_default, history_examples

SIMPLE = ("latest", "newest", "hot")
MAIN_FORUMS = ("travel", "academia", "energy", "campus")
PARTS = {"all": 1.6, "buried": 2.0}


class Als:
    """Refitted whenever we relearn. In between, members and threads are folded in as they are at each join."""

    def __init__(self):
        self.past = None

    def __call__(self, moment, viewer):
        activity, shape = moment.state.ledger.activity, (len(moment.past.is_person), len(moment.past.thread_forum))
        if moment.past is not self.past:
            self.past, self.matrix = moment.past, participation_matrix(moment.past.posts)
            self.matrix.resize(shape)
            self.model = fit_als(self.matrix)
            self.factors, self.sizes = self.model.item_factors.copy(), activity.participants.spans["length"].copy()
        threads = eligible_threads(
            activity, moment.state.ledger.workspace, viewer, moment.state.now, FRESH_THREADS, ALL_THREADS
        )
        for thread in threads[activity.participants.spans["length"][threads] != self.sizes[threads]]:
            members = row_of(activity.participants, thread)["member"]
            self.factors[thread], self.sizes[thread] = (
                self.model.recalculate_item(0, ones_at(members, shape[0])),
                len(members),
            )
        own = np.union1d(row_of(activity.own_posts, viewer.member)["thread"], self.matrix[viewer.member].indices)
        # The member's step of ALS, against the threads' factors as they are now.
        mine = self.factors[own]
        gram = (
            self.model.YtY + (self.model.alpha - 1) * mine.T @ mine + self.model.regularization * np.eye(mine.shape[1])
        )
        scores = self.factors[threads] @ np.linalg.solve(gram, self.model.alpha * mine.sum(axis=0))
        return threads[np.argsort(-scores, kind="stable")[:SIZE]].tolist()


def row_of(lists, row):
    start, length, _ = lists.spans[row]
    return lists.items[start : start + length]


def ones_at(columns, width):
    return csr_matrix((np.ones(len(columns), np.float32), columns, [0, len(columns)]), (1, width))


def main(unseen):
    archives = real_archives()
    if not archives:
        return
    examples = {name: history_examples(archive) for name, archive in archives.items()} if unseen else {}
    rates = {}
    for forum, archive in archives.items():
        network = fit_default([part for name, part in examples.items() if name != forum]) if unseen else None
        listers = {name: served(name) for name in EVALUATED} | {"als": Als()}
        with threadpool_limits(1, "blas"):
            result = score_replay(replay(moments(archive, network=network), listers), listers, 1)
        print(forum, *(f"{name}={result[name]:g}" for name in ("joins", "buried_joins", "candidate_share")))
        for name, scores in result["algorithms"].items():
            rates |= {(forum, name, part): scores[part]["hit_rate"] for part in PARTS}
            cells = (
                f"{scores[part]['hit_rate']:.3f} ({scores[part]['ci95'][0]:.3f} to {scores[part]['ci95'][1]:.3f})"
                for part in PARTS
            )
            print(f"  {name:10}", *cells, sep="   ", flush=True)

    with Targets() as targets:
        for part, target in PARTS.items():
            for peers, label, mean_target in ((SIMPLE, "the best simple list", target), (("als",), "ALS", 2.0)):
                best = {forum: max(rates[forum, peer, part] for peer in peers) for forum in archives}
                ratios = {forum: rates[forum, "tabi-live", part] / max(best[forum], 1e-9) for forum in archives}
                mean = geometric_mean(ratios[forum] for forum in MAIN_FORUMS)
                targets.check(f"{part} joins, geometric mean over {label}", mean, at_least=mean_target)
                targets.check(f"{part} joins, worst forum over {label}", min(ratios.values()), at_least=1.0)


if __name__ == "__main__":
    main("--unseen" in sys.argv)
