"""Fit app/sidebar/default_network.json to the history parts of the real forums."""

import numpy as np
import orjson

from app.sidebar.features import FEATURES
from app.sidebar.network import DEFAULT_FILE, Network, network_to_lists
from app.sidebar.replay import HISTORY_SHARE
from app.sidebar.terms import measure_rarity
from app.sidebar.training import Examples, Schedule, collect_examples, fit_network, terms_by_thread
from benchmarks.common import real_archives

JOINS_PER_FORUM = 40_000
UNITS = (32, 16)
SCHEDULE = Schedule(steps=6000, rate=6e-3, decay=0.1)


def history_examples(archive):
    """From the posts before those that replay scores."""
    history = archive.history.before(int(HISTORY_SHARE * len(archive.history.posts.at)))
    terms = terms_by_thread(history, archive.threads)
    rarity = measure_rarity(terms[np.unique(history.posts.thread)])
    return collect_examples(history, terms, rarity, JOINS_PER_FORUM, np.random.default_rng(0))


def fit_default(parts, seed=0):
    rng = np.random.default_rng(seed)
    examples = Examples(*map(np.concatenate, zip(*parts, strict=True)))
    # So that the largest forums don't drown the rest.
    shares = np.concatenate([np.full(len(part.features), len(part.features) ** -0.6) for part in parts])
    sample = examples.features[::50].reshape(-1, FEATURES)
    first = rng.normal(0, FEATURES**-0.5, (FEATURES, UNITS[0])) / (sample.std(axis=0)[:, None] + 0.2)
    second = rng.normal(0, UNITS[0] ** -0.5, UNITS)
    start = (first, -sample.mean(axis=0) @ first, second, np.zeros(UNITS[1]), rng.normal(0, 0.1, UNITS[1]))
    network = Network(*(weights.astype(np.float32) for weights in start))
    return fit_network(network, examples, SCHEDULE, rng, shares / shares.sum())


def main():
    if archives := real_archives():
        network = fit_default([history_examples(archive) for archive in archives.values()])
        DEFAULT_FILE.write_bytes(orjson.dumps(network_to_lists(network), option=orjson.OPT_APPEND_NEWLINE))


if __name__ == "__main__":
    main()
