"""What a user waits for: the import, first calls, two workers, and the next trial.

The times are wall times, so they read true only on a quiet machine.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from timeit import repeat
from typing import Any

import numba
import numpy as np
from numpy.random import Generator

import sacomp

_DATA = """
import numpy as np
rng = np.random.default_rng(0)
X = rng.normal(size=(500, 5))
y = X[:, 0] + rng.normal(size=500)
"""
_MOVES = "np.full((2, 2, 2), 0.5)"
FIRST_CALLS = {  # by the module that holds the name; a new numba oracle must compile
    "sacomp": [
        "simulate(sacomp.RobbinsMonro(), lambda x, rng: x + rng.normal(), 1.0, 100)",
        "find_root(lambda x: x + rng.normal(), 1)",
        "LevelSearch(0.5, 0, 1); [it.tell(it.ask(), v > 0) for v in y[:20]]",
        "StreamingQuantile(0.9).update(rng.normal(size=10_000))",
        "spsa(lambda x: x @ x + rng.normal(), [1, 1], rng=0)",
        "particle_swarm(lambda x: x @ x, [(-1, 2)] * 2, maxiter=100, rng=0)",
        "RLSRegressor().fit(X, y)",
        "LMSRegressor().fit(X, y)",
        "AveragedSGDRegressor().fit(X, y)",
        "RecursiveARMAX(1, 1, 1).fit(y, X[:, 1])",
        "OGARegressor().fit(X, y)",
        "MGBRegressor().fit(X, y)",
        "MGBClassifier().fit(X, y > 0)",
        "RecursiveMGBRegressor().fit(X, y)",
    ],
    "sacomp.filters.identify": ["identify(y, na=1, nc=1)"],
    "sacomp.filters.kalman": ["kalman_filter(X, y, 0.01, 1.0)"],
    "sacomp.filters.control": [
        "closed_loop(rules.Plant([0.5], [1.0]), rules.AstromWittenmark(), 100, rng=0)"
    ],
    "sacomp.learning.bandits": ["play_bandit([0.0, 1.0], 100)"],
    "sacomp.learning.reinforcement": [
        f"td_learning({_MOVES}[0], [0, 1], 0.5, 100)",
        f"q_learning({_MOVES}, np.eye(2), 0.5, 100)",
    ],
}


@numba.njit
def line(x: float, rng: Generator) -> float:
    return x + rng.standard_normal()


def row(name: str, value: float, unit: str, target: str, met: bool) -> dict[str, Any]:
    return {"name": name, "value": value, "unit": unit, "target": target, "met": met}


def in_new_process(code: str) -> float:
    """Seconds from the start of Python to its exit."""
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # bytecode is a cache too
    run = partial(subprocess.run, [sys.executable, "-c", code], check=True, env=env)
    return repeat(run, number=1, repeat=1)[0]


def cache() -> dict[Path, int]:
    """The size of each file in which numba keeps the package's kernels."""
    folder = Path(os.getenv("NUMBA_CACHE_DIR") or Path(sacomp.__file__).parent)
    return {path: path.stat().st_size for path in folder.rglob("*.nb[ic]")}


def rows() -> list[dict[str, Any]]:
    programs = {}
    for module, calls in FIRST_CALLS.items():
        rules = "import sacomp.filters.controllers as rules" * ("control" in module)
        for call in calls:
            code = f"{_DATA}import {module}\n{rules}\nit = {module}.{call}"
            programs[call.partition("(")[0]] = code
    in_new_process("\n".join(programs.values()))  # fills the cache
    warm = cache()
    assert warm, "numba's cache was not found"
    seconds = in_new_process("import sacomp")
    found = [row("import sacomp", seconds, "s", "under 0.5", seconds < 0.5)]
    for name, code in programs.items():
        seconds = in_new_process(code)
        found.append(row(f"first call of {name}", seconds, "s", "under 2", seconds < 2))
    added = len(cache().items() - warm.items())
    found.append(row("growth of the cache", added, "files", "0", added == 0))

    run = partial(sacomp.simulate, sacomp.RobbinsMonro(), line, 1.0, n_paths=16_384)
    run(10)
    one, two = (
        min(repeat(partial(run, 30_000, n_jobs=n_jobs), number=1, repeat=2))
        for n_jobs in (1, 2)
    )
    gain = one / two
    found.append(row("simulate on two workers", gain, "times one", "1.7", gain >= 1.7))

    search = sacomp.LevelSearch(0.5, 0, 1)
    for threshold in np.random.default_rng(0).logistic(size=200):
        x = search.ask()
        search.tell(x, threshold < x)
    ms = 1e3 * float(np.median(repeat(search.ask, number=1, repeat=50)))
    return [*found, row("LevelSearch.ask at 200 trials", ms, "ms", "under 10", ms < 10)]


if __name__ == "__main__":
    for each in rows():
        print("{name}: {value:.3g} {unit} (target {target})".format(**each))
