"""Rules that choose one of several actions, where a higher score is better.

Each takes one uniform draw u from [0, 1), and returns the index of its choice.
Scores may be infinite, but not NaN.
"""

import math

from sacomp._compile import Floats, kernel
from sacomp.simulation.gains import Schedule, tabulate


@kernel
def greedy(scores: Floats, u: float) -> int:
    """The action with the highest score; ties are broken at random."""
    best, top, ties = 0, scores[0], 0
    for k in range(1, len(scores)):
        best = k if scores[k] > top else best
        top = max(top, scores[k])
    for k in range(len(scores)):
        ties += scores[k] == top
    if ties > 1:
        for _ in range(min(int(u * ties), ties - 1)):
            best += 1
            while scores[best] != top:
                best += 1
    return best


@kernel
def epsilon_greedy(scores: Floats, epsilon: float, u: float) -> int:
    """Any action with probability epsilon, and otherwise the greedy one."""
    # Given the branch, u is uniform on its part of [0, 1), so it serves again.
    if u < epsilon:
        return min(int(u / epsilon * len(scores)), len(scores) - 1)
    return greedy(scores, (u - epsilon) / (1 - epsilon))


@kernel
def upper_confidence(
    means: Floats, counts: Floats, level: float, bounds: Floats, u: float
) -> int:
    """The action with the highest ``mean + sqrt(level / count)``; untried ones first.

    The upper bounds are written into `bounds`.
    """
    for k in range(len(means)):
        bounds[k] = means[k] + math.sqrt(level / counts[k]) if counts[k] else math.inf
    return greedy(bounds, u)


def tabulate_epsilon(epsilon: Schedule, n: Floats) -> Floats:
    """The chance of exploring at each step number, checked."""
    chances = tabulate(epsilon, n, "chance epsilon")
    if chances.max() > 1:
        raise ValueError(f"epsilon must not exceed 1, but reaches {chances.max()}")
    return chances
