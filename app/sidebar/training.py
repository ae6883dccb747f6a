"""Fit `tabi-live`'s first factor to a site's past joins, each seen as the forum was just before it."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.arrays import Floats
from app.influence.history import History
from app.progress import Progress, silent
from app.sidebar.eligibility import FRESH_THREADS, eligible_threads, unrestricted_viewer
from app.sidebar.features import FEATURES, describe_candidates
from app.sidebar.ledger import held_since, ledger_of, whole_threads
from app.sidebar.live import POOL
from app.sidebar.network import Network, Weights, default_network
from app.sidebar.terms import Rarity, Terms, hash_terms, measure_rarity

JOINS = 4000
RIVALS = 31
BATCH = 64
STEPS = 200
EPOCHS = 3


class Examples(NamedTuple):
    """For each join, the thread that was joined and then a sample of those that were not."""

    features: NDArray[np.float32]
    offsets: NDArray[np.float32]
    """The logarithm of how many threads each one stands for."""


class Schedule(NamedTuple):
    steps: int
    rate: float
    decay: float
    """How hard the weights are pulled towards where they started."""


def terms_by_thread(history: History, threads: pl.DataFrame) -> Terms:
    found = hash_terms(threads["title"])
    terms = np.zeros((len(history.thread_forum), found.shape[1]), found.dtype)
    terms[threads["key"].to_numpy()] = found
    return terms


def adapt_network(
    history: History, terms: Terms, start: Network | None = None, progress: Progress = silent
) -> tuple[Network, Rarity]:
    """The fewer joins a site has, the closer its network stays to the default. `terms` is by thread."""
    rng = np.random.default_rng(0)
    rarity = measure_rarity(terms[np.flatnonzero(np.bincount(history.posts.thread))])
    examples = collect_examples(history, terms, rarity, JOINS, rng, progress)
    schedule = Schedule(min(STEPS, EPOCHS * len(examples.features) // BATCH), rate=2e-3, decay=1.0)
    return fit_network(start or default_network(), examples, schedule, rng), rarity


def collect_examples(
    history: History, terms: Terms, rarity: Rarity, count: int, rng: np.random.Generator, progress: Progress = silent
) -> Examples:
    """Examples from the latest `count` joins."""
    join_times = history.posts.at[history.joins()][-count:]
    posts = whole_threads(history.posts, held_since(join_times[0]) if len(join_times) else np.inf)
    joins = np.flatnonzero(History(posts, history.thread_forum, history.is_person).joins())[-count:]
    ledger = ledger_of(posts.take(slice(0)), history.is_person, history.thread_forum, terms)
    ledger.reserve(posts)

    # Recent threads are the close rivals, so they are sampled most.
    density = 1 / (np.arange(POOL) + 8)
    cumulative = np.cumsum(density)
    features, offsets = np.zeros((len(joins), 1 + RIVALS, FEATURES), np.float32), np.zeros((len(joins), 1 + RIVALS))
    draws = (np.arange(RIVALS) + rng.random((len(joins), 1))) / RIVALS
    viewer = unrestricted_viewer(history.thread_forum.max() + 1)
    kept = revealed = 0
    for step, join in enumerate(joins.tolist()):
        if step % 500 == 0:
            progress("Studying past joins", step / len(joins))
        ledger.append(posts.take(slice(revealed, join)))
        revealed, member, now, joined = join, int(posts.member[join]), float(posts.at[join - 1]), posts.thread[join]
        pool = eligible_threads(
            ledger.activity, ledger.workspace, viewer._replace(member=member), now, FRESH_THREADS, POOL
        )
        rivals = pool[pool != joined]
        if 0 < len(rivals) < len(pool):
            total = cumulative[len(rivals) - 1]
            sample = cumulative.searchsorted(draws[step] * total)
            threads = np.concatenate(([joined], rivals[sample]))
            features[kept] = describe_candidates(ledger.activity, ledger.workspace, rarity, member, threads, now)[1].T
            offsets[kept, 1:] = total / (RIVALS * density[sample])
            kept += 1
    progress("Studying past joins", 1)
    offsets[:, 0] = 1
    return Examples(features[:kept], np.log(offsets[:kept]).astype(np.float32))


def fit_network(
    start: Network, examples: Examples, schedule: Schedule, rng: np.random.Generator, shares: Floats | None = None
) -> Network:
    """Raise the likelihood of the joins by Adam. `shares` is each example's chance to be drawn."""
    if not schedule.steps:
        return start
    # Adam wants centred inputs of one scale; the network that is stored takes them raw.
    sample = examples.features[:: 1 + len(examples.features) // 1000].reshape(-1, FEATURES)
    centre, spread = sample.mean(axis=0), sample.std(axis=0) + 0.2
    anchor = start._replace(first=start.first * spread[:, None], first_bias=start.first_bias + centre @ start.first)
    network = Network(*(weights.copy() for weights in anchor))
    means, squares = ([np.zeros_like(weights) for weights in network] for _ in range(2))
    for step, batch in enumerate(rng.choice(len(examples.features), (schedule.steps, BATCH), p=shares), 1):
        gradients = loss_gradients(
            network, Examples((examples.features[batch] - centre) / spread, examples.offsets[batch])
        )
        rate = schedule.rate * min(step / 20, 1) * (1 - (step - 1) / schedule.steps)
        for weights, origin, gradient, mean, square in zip(network, anchor, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            weights -= rate * (mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-7) + schedule.decay * (weights - origin))
    first = network.first / spread[:, None]
    return network._replace(first=first, first_bias=network.first_bias - centre @ first)


def loss_gradients(network: Network, batch: Examples) -> list[Weights]:
    """Of the mean negative log-likelihood, in the order of the network's fields."""
    inputs = batch.features.reshape(-1, FEATURES)
    first = np.maximum(inputs @ network.first + network.first_bias, 0)
    second = np.maximum(first @ network.second + network.second_bias, 0)
    scores = (second @ network.output).reshape(batch.offsets.shape) + batch.offsets
    errors = np.exp(scores - scores.max(axis=1, keepdims=True))
    errors /= errors.sum(axis=1, keepdims=True)
    errors[:, 0] -= 1
    at_output = errors.ravel() / len(errors)
    at_second = np.outer(at_output, network.output) * (second > 0)
    at_first = (at_second @ network.second.T) * (first > 0)
    ones = np.ones_like(at_output)
    return [inputs.T @ at_first, ones @ at_first, first.T @ at_second, ones @ at_second, at_output @ second]
