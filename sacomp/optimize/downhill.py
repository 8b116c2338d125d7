"""Look for a lower point close to a supposed minimum."""

import numpy as np
from scipy.optimize import lsq_linear

from sacomp._compile import Floats
from sacomp.optimize.objective import Objective

_MOVES = (100, 10)  # in tolerances: a valley may be too gentle for one, or too short
_NUDGE = 1e-5  # the width of a finite difference, as a share of the move


def leads_lower(
    objective: Objective, x: Floats, level: float, tolerance: float, box: Floats
) -> bool:
    """Is there a short move from x that ends below the level?

    The tolerance is a share of the box's sides. True is certain, since the lower
    point was evaluated. False means only that none was found.
    """
    level -= 1e-12 * abs(level)
    return any(
        search(objective, x, level, move * tolerance * (box[:, 1] - box[:, 0]), box)
        for move in _MOVES
        for search in (_lower_on_an_axis, _lower_in_a_valley)
    )


def _lower_on_an_axis(
    objective: Objective, x: Floats, level: float, reach: Floats, box: Floats
) -> bool:
    ends = np.clip([x - reach, x + reach], *box.T)
    return any(_along_axes(objective, x, end).min() < level for end in ends)


def _lower_in_a_valley(
    objective: Objective, x: Floats, level: float, reach: Floats, box: Floats
) -> bool:
    """In a sharp valley every axis leads up, and so does minus any one gradient.

    But the two sides cancel in the shortest mixture of gradients, which lies along the
    floor. So try that direction, add the gradient found there, and repeat.
    """
    dim, (lower, upper) = len(x), box.T
    outward = 1.0 * (x + reach > upper) - (x - reach < lower)
    walls = [outward[j] * np.eye(1, dim, j)[0] for j in outward.nonzero()[0]]
    gradients = []
    direction = np.cos(np.arange(dim))  # any start that is off the axes and diagonals
    for _ in range(min(6 * dim + 10, objective.nfev // (4 * dim + 4))):
        probe = np.clip(x + reach * direction / abs(direction).max(), lower, upper)
        value = objective(probe)
        if value < level or value == np.inf:
            return value < level
        inward = np.where(probe - lower < upper - probe, 1.0, -1.0)
        nudged = _along_axes(objective, probe, probe + inward * _NUDGE * reach)
        if nudged.max() == np.inf or (nudged == value).all():
            break
        gradients.append(inward * (nudged - value))
        direction = -_shortest_mixture(gradients / np.abs(gradients).max(), walls)
        if abs(direction).max() < 1e-10:  # the gradients cancel: a minimum
            break
    return False


def _shortest_mixture(gradients: Floats, walls: list[Floats]) -> Floats:
    """Up to scale, the shortest mean of the gradients plus any push from the walls."""
    vectors = np.array([*gradients, *walls])
    # The last equation holds the sum of the gradients' weights away from zero.
    matrix = np.vstack([vectors.T, np.arange(len(vectors)) < len(gradients)])
    target = np.append(np.zeros(vectors.shape[1]), 1.0)
    # Not nnls, which fails on nearly singular matrices before SciPy 1.16.
    return lsq_linear(matrix, target, (0, np.inf), "bvls", tol=1e-15).x @ vectors


def _along_axes(objective: Objective, x: Floats, moved: Floats) -> Floats:
    """The values at x with one coordinate at a time taken from `moved`."""
    axes = np.arange(len(x))
    batches = (axes[j : j + 64, None] for j in range(0, len(x), 64))  # linear memory
    probes = (np.where(axes == some, moved, x) for some in batches)
    return np.concatenate([objective.values(points) for points in probes])
