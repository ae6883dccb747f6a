"""A grid of audiences, with exact linear interpolation of tomorrow's, and decision problems on it."""

import math
from typing import NamedTuple

import numpy as np

from app.arrays import Floats, Ints, inner_kernel, long_kernel
from app.tisa.game import Game, keep

TAIL = 7.0
"""Standard deviations, past which the normal distribution holds less than 2e-12."""


class Moves(NamedTuple):
    """By node and number of ads: the chances of the `widths` nodes from `firsts` on."""

    firsts: Ints
    widths: Ints
    weights: Floats


def place_nodes(game: Game, count: int) -> Floats:
    """Over the audiences that matter at this discount. Today's is one of them."""
    periods = math.ceil(math.log(1e-3) / math.log(game.discount))
    spread = 4 * game.noise * math.sqrt(periods)
    low = max(0.0, game.audience * keep(game, game.posts) ** periods - spread)
    step = (max(game.audience + game.growth * periods + spread, game.audience + 1) - low) / (count - 1)
    return game.audience + step * (np.arange(count) - (game.audience - low) // step)


@long_kernel
def build_moves(game: Game, nodes: Floats) -> Moves:
    shape, last = (len(nodes), game.most_ads + 1), len(nodes) - 1
    firsts, widths = np.empty(shape, np.int64), np.empty(shape, np.int64)
    for node, total in np.ndindex(shape):
        mean = keep(game, total) * float(nodes[node]) + game.growth
        firsts[node, total] = max(int(np.searchsorted(nodes, mean - TAIL * game.noise)) - 1, 0)
        widths[node, total] = min(int(np.searchsorted(nodes, mean + TAIL * game.noise)), last) - firsts[node, total] + 1
    weights = np.empty((*shape, widths.max()))
    for node, total in np.ndindex(shape):
        mean, first = keep(game, total) * float(nodes[node]) + game.growth, int(firsts[node, total])
        excess, beyond = _excess(mean - nodes[first], game.noise), 1.0
        for offset in range(widths[node, total] - 1):
            following = _excess(mean - nodes[first + offset + 1], game.noise)
            slope = (excess - following) / (nodes[first + offset + 1] - nodes[first + offset])
            weights[node, total, offset], excess, beyond = beyond - slope, following, slope
        weights[node, total, widths[node, total] - 1] = beyond
    return Moves(firsts, widths, weights)


@inner_kernel
def _excess(gap: float, noise: float) -> float:
    """E max(gap + noise·Z, 0)."""
    if abs(gap) >= TAIL * noise:
        return max(gap, 0.0)
    y = gap / noise
    return noise * (y * 0.5 * math.erfc(-y * math.sqrt(0.5)) + math.exp(-0.5 * y * y) / math.sqrt(2 * math.pi))


@inner_kernel
def expect(moves: Moves, node: int, total: int, values: Floats) -> float:
    first, expected = np.uint64(moves.firsts[node, total]), 0.0
    for offset in range(np.uint64(moves.widths[node, total])):
        expected += moves.weights[node, total, offset] * values[first + offset]
    return expected


@long_kernel
def improve(moves: Moves, rewards: Floats, discount: float, values: Floats, policy: Ints) -> float:
    """Change the policy where that gains more than rounding. Returns the most that any choice gains over `values`."""
    gain = 0.0
    for node in range(len(policy)):
        best = rewards[node, policy[node]] + discount * expect(moves, node, policy[node], values)
        for total in range(rewards.shape[1]):
            value = rewards[node, total] + discount * expect(moves, node, total, values)
            gain = max(gain, value - values[node])
            if value > best + 1e-11 * abs(best) + 1e-14:
                best, policy[node] = value, total
    return gain


@long_kernel
def evaluate(moves: Moves, payoffs: Floats, discount: float, policy: Ints) -> Floats:
    """Solve V = payoffs + γPV within P's band. The matrix is diagonally dominant, so it needs no pivoting."""
    size = len(policy)
    matrix, values, ends = np.eye(size), payoffs.copy(), np.empty(size, np.int64)
    for row in range(size):
        first, width = moves.firsts[row, policy[row]], moves.widths[row, policy[row]]
        for offset in range(width):
            matrix[row, first + offset] -= discount * moves.weights[row, policy[row], offset]
        ends[row] = max(first + width, row + 1)
        for pivot in range(first, row):
            factor = matrix[row, pivot] / matrix[pivot, pivot]
            for column in range(np.uint64(pivot + 1), np.uint64(ends[pivot])):
                matrix[row, column] -= factor * matrix[pivot, column]
            values[row] -= factor * values[pivot]
            ends[row] = max(ends[row], ends[pivot])
    for row in range(size - 1, -1, -1):
        for column in range(row + 1, ends[row]):
            values[row] -= matrix[row, column] * values[column]
        values[row] /= matrix[row, row]
    return values


def iterate_policy(moves: Moves, rewards: Floats, discount: float) -> Ints:
    nodes = np.arange(len(rewards))
    policy: Ints = rewards.argmax(axis=1)
    # Each round is strictly better; the bound only guards against rounding.
    for _ in range(1000):
        before = policy.copy()
        improve(moves, rewards, discount, evaluate(moves, rewards[nodes, policy], discount, policy), policy)
        if (policy == before).all():
            break
    return policy


@long_kernel
def learn_values(
    moves: Moves, rewards: Floats, payoffs: Floats, is_joint: bool, discount: float, sweeps: int, exponent: float
) -> tuple[Ints, Floats]:
    """The TiSA paper's Algorithm 1 and equation 13, with the step size t^−exponent. `payoffs` are by side."""
    policy, values = np.zeros(len(rewards), np.int64), np.ones((2, len(rewards)))
    for sweep in range(1, sweeps + 1):
        improve(moves, rewards, discount, values[0] + is_joint * values[1], policy)
        step = float(sweep) ** -exponent
        for side in range(2):
            old = values[side].copy()
            for node, total in enumerate(policy):
                target = payoffs[side, node, total] + discount * expect(moves, node, int(total), old)
                values[side, node] += step * (target - old[node])
    return policy, values


@long_kernel
def follow(moves: Moves, policy: Ints, start: int, periods: int) -> Floats:
    """The chance of each node in each period."""
    chances = np.zeros((periods, len(policy)))
    chances[0, start] = 1
    for period in range(1, periods):
        for node, total in enumerate(policy):
            for offset in range(moves.widths[node, total] if chances[period - 1, node] else 0):
                moved = chances[period - 1, node] * moves.weights[node, total, offset]
                chances[period, moves.firsts[node, total] + offset] += moved
    return chances
