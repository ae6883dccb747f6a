"""The chance that a member's next join is in each thread: a softmax over a small network's scores."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from app.arrays import Floats, vector_kernel

Weights = NDArray[np.float32]
DEFAULT_FILE = Path(__file__).with_name("default_network.json")


class Network(NamedTuple):
    """Two layers of rectified units. Each matrix is inputs, a multiple of eight, by outputs."""

    first: Weights
    first_bias: Weights
    second: Weights
    second_bias: Weights
    output: Weights


def network_to_lists(network: Network) -> dict[str, Any]:
    return {name: weights.astype(float).round(6).tolist() for name, weights in network._asdict().items()}


def network_from_lists(lists: dict[str, Any]) -> Network:
    return Network(*(np.array(lists[name], np.float32) for name in Network._fields))


@cache
def default_network() -> Network:
    """Fitted to public forums by benchmarks/default_network.py. A site's own joins then adjust it."""
    return network_from_lists(orjson.loads(DEFAULT_FILE.read_bytes()))


@vector_kernel
def join_chances(network: Network, features: Weights) -> Floats:
    hidden = _layer(_layer(features, network.first, network.first_bias), network.second, network.second_bias)
    scores = np.zeros(features.shape[1])
    for unit in range(len(hidden)):
        for thread in range(len(scores)):
            scores[thread] += network.output[unit] * hidden[unit, thread]
    highest, total = -1e30, 0.0
    for score in scores:
        highest = max(highest, score)
    for thread in range(len(scores)):
        scores[thread] = np.exp(scores[thread] - highest)
        total += scores[thread]
    for thread in range(len(scores)):
        scores[thread] /= total
    return scores


@vector_kernel
def _layer(inputs: Weights, weights: Weights, bias: Weights) -> Weights:
    """Not BLAS, whose threads would cost more than this small product. Eight inputs a pass keep it in registers."""
    threads = inputs.shape[1]
    outputs = np.empty((len(bias), threads), np.float32)
    for unit in range(len(bias)):
        for thread in range(threads):
            outputs[unit, thread] = bias[unit]
        for row in range(0, len(inputs), 8):
            w0, w1, w2, w3 = weights[row, unit], weights[row + 1, unit], weights[row + 2, unit], weights[row + 3, unit]
            w4, w5, w6, w7 = (
                weights[row + 4, unit],
                weights[row + 5, unit],
                weights[row + 6, unit],
                weights[row + 7, unit],
            )
            for thread in range(threads):
                outputs[unit, thread] += (
                    w0 * inputs[row, thread]
                    + w1 * inputs[row + 1, thread]
                    + w2 * inputs[row + 2, thread]
                    + w3 * inputs[row + 3, thread]
                    + w4 * inputs[row + 4, thread]
                    + w5 * inputs[row + 5, thread]
                    + w6 * inputs[row + 6, thread]
                    + w7 * inputs[row + 7, thread]
                )
        for thread in range(threads):
            outputs[unit, thread] = max(outputs[unit, thread], np.float32(0))
    return outputs
