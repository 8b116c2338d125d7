"""`spsa`, noisyopt and qiskit at their defaults, with 2,000 calls on noisy bowls.

Each run draws its own centre and start. The table gives the median distance from the
centre, in the bowl's own units, and how often `spsa` reported success.
"""

import warnings
from collections.abc import Callable

import numpy as np
from noisyopt import minimizeSPSA
from qiskit_algorithms.optimizers import SPSA
from qiskit_algorithms.utils import algorithm_globals

from sacomp import spsa
from sacomp._compile import Floats

CALLS, RUNS = 2000, 21
BOWLS = [  # dim, noise, the unit of the objective, the unit of x
    *[(dim, 0.2, 1.0, 1.0) for dim in (1, 3, 8, 30, 60)],
    *[(6, noise, 1.0, 1.0) for noise in (2.0, 0.2, 0.02, 0.002, 0.0002)],
    *[(6, 0.2, unit, 1.0) for unit in (1e-5, 1e5)],
    *[(6, 0.2, 1.0, unit) for unit in (1e-4, 0.3, 3.0, 1e4)],
]


def trial(dim: int, noise: float, y_unit: float, x_unit: float, seed: int) -> Floats:
    """The distance left by each of the three, and whether `spsa` reported success."""
    rng = np.random.default_rng([dim, seed])
    centre, start = rng.normal(size=(2, dim))

    def bowl() -> Callable[[Floats], float]:
        errors = iter(rng.normal(0, noise, CALLS + 1).tolist())

        def value(x: Floats) -> float:
            gap = x / x_unit - centre
            return y_unit * (gap @ gap + next(errors))

        return value

    ours = spsa(bowl(), x_unit * start, maxfev=CALLS, rng=seed)
    np.random.seed(seed)  # noqa: NPY002 (the peers draw from global generators)
    algorithm_globals.random_seed = seed
    with warnings.catch_warnings(action="ignore"):  # they overflow when they diverge
        first = minimizeSPSA(bowl(), x_unit * start, niter=CALLS // 2, paired=False)
        # qiskit spends 50 calls on calibration.
        second = SPSA(maxiter=CALLS // 2 - 25).minimize(bowl(), x_unit * start)
        ends = np.array([ours.x, first.x, second.x]) / x_unit
        distances = np.linalg.norm(ends - centre, axis=1)
    return np.append(np.nan_to_num(distances, nan=np.inf), ours.success)


def main() -> None:
    print(
        "| dim | noise | unit of f | unit of x | spsa | noisyopt | qiskit | success |"
    )
    print("|---" * 8 + "|")
    for bowl in BOWLS:
        runs = np.array([trial(*bowl, seed) for seed in range(RUNS)])
        cells = [f"{value:.2g}" for value in (*bowl, *np.median(runs[:, :3], axis=0))]
        print("|", " | ".join(cells), f"| {runs[:, 3].sum():.0f}/{RUNS} |", flush=True)


if __name__ == "__main__":
    main()
