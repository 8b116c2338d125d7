"""Coverage, error and width of `find_root` and `LevelSearch` at their defaults.

Every run draws its own root, units, direction and start. Errors and widths are
multiples of those of a rule that knows the slope and makes every call at the root.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from sacomp import LevelSearch, RootResult, find_root

RUNS = 500
rng = np.random.default_rng(2027)


@dataclass(frozen=True)
class Problem:
    """A response with its root at 0, and noise of variance 1 there."""

    reply: Callable[[float], float]
    slope: float | None = 1.0  # None if there is no smooth, non-zero slope


def noisy(curve: Callable[[float], float], slope: float | None = 1.0) -> Problem:
    return Problem(lambda u: curve(u) + rng.standard_normal(), slope)


PROBLEMS = {
    "arctangent": noisy(lambda u: 4 * math.atan(u / 4)),
    "sinh": noisy(lambda u: 3 * math.sinh(u / 3)),
    "softplus": noisy(lambda u: 6 * float(np.logaddexp(0, u / 3) - math.log(2))),
    "ripples": noisy(lambda u: (u + math.sin(u / 2)) / 1.5),
    "t(4) noise": Problem(lambda u: u + rng.standard_t(4) / math.sqrt(2)),
    "skewed noise": Problem(lambda u: u + rng.exponential() - 1),
    "growing noise": Problem(lambda u: u + math.hypot(1, u / 2) * rng.normal()),
    "counts": Problem(lambda u: (rng.poisson(9 * 2 * special.expit(u / 1.5)) - 9) / 3),
    "yes/no": Problem(lambda u: 1.0 if rng.normal() < u else -1.0, 0.7979),
    "kink, 1 to 6": noisy(lambda u: min(u, 6 * u), None),
    "cubic": noisy(lambda u: u**3 / 5, None),
    "fifth power": noisy(lambda u: u**5, None),
    "square root": noisy(lambda u: math.copysign(abs(u) ** 0.5, u), None),
}
LINKS = {
    "logistic": stats.logistic,
    "probit": stats.norm,
    "cloglog": stats.gumbel_l,
    "t(3)": stats.t(3),
    "gamma(6)": stats.gamma(6, loc=-3, scale=0.5),
}


def row(name: str, runs: list[tuple[RootResult, float, float]]) -> str:
    """Summarise (result, truth, ideal standard error).

    A run that did not converge counts only as an infinite width.
    """
    table = [(r.root, *r.interval, true, se) for r, true, se in runs]
    root, low, high, truth, ideal = np.transpose(table)
    converged = np.isfinite(low)
    cells = [
        np.mean(converged),
        np.mean((low <= truth) & (truth <= high), where=converged),
        np.sqrt(np.mean(((root - truth) / ideal) ** 2, where=converged)),
        np.median((high - low) / (2 * 1.96 * ideal)),
    ]
    shown = ["-" if math.isnan(cell) else f"{cell:.2f}" for cell in cells]
    return f"| {name} | {' | '.join(shown)} |"


def root_run(problem: Problem) -> tuple[RootResult, float, float]:
    unit, scale = 10 ** rng.uniform(-3, 3, 2)
    scale *= rng.choice([-1, 1])
    truth, x0 = (unit * rng.normal(0, 10, 2)).tolist()
    result = find_root(lambda x: scale * problem.reply((x - truth) / float(unit)), x0)
    return result, truth, unit / (problem.slope or math.nan) / math.sqrt(1000)


def level_run(
    cut: float, density: float, target: float, draws: list[float]
) -> tuple[RootResult, float, float]:
    unit, origin = 10 ** rng.uniform(-3, 3), rng.normal(0, 100)
    x0, step = origin + unit * rng.uniform(-6, 6), unit * 10 ** rng.uniform(-1, 1)
    search = LevelSearch(target, x0, step)
    for threshold in draws:
        x = search.ask()
        search.tell(x, origin + unit * threshold < x)
    ideal = unit * math.sqrt(target * (1 - target) / len(draws)) / density
    return search.result(), origin + unit * cut, ideal


def main() -> None:
    heading = (
        "| {} | converged | coverage | RMS error | median width |\n" + "|---" * 5 + "|"
    )
    print(heading.format("1,000 calls"))
    for name, problem in PROBLEMS.items():
        print(row(name, [root_run(problem) for _ in range(RUNS)]), flush=True)
    print("\n" + heading.format("60 trials"))
    for name, law in LINKS.items():
        for target in (0.1, 0.3, 0.5, 0.7, 0.9):
            cut = law.ppf(target)
            subjects = law.rvs(size=(2 * RUNS, 60), random_state=rng).tolist()
            density = law.pdf(cut)
            runs = [level_run(cut, density, target, draws) for draws in subjects]
            print(row(f"{name}, {target}", runs), flush=True)


if __name__ == "__main__":
    main()
