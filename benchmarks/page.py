"""Write the book's two pages of timings from a full run of the benchmarks."""

import platform
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cpuinfo
from matplotlib import style
from matplotlib.figure import Figure

from sacomp.plotting import BLUE, RED

FOLDER = Path(__file__).parents[1] / "book" / "reference"
_LIBRARIES = (
    "numpy numba scikit-learn statsmodels jax padasip abess noisyopt pyswarms river"
)
_TEXT = """\
# Speed

How does `sacomp` compare with the fastest other way that we found to do each job?
It is at least twice as fast in {twice} of the {rows} timings below, and slower in {slower}.
Of the {targets} timings with a target, it misses {missed}; those are in bold.

```{{figure}} speed.png
:name: fig-speed
:width: 600px
:alt: For each job, one dot for each size and peer, placed by speed-up on a logarithmic axis.

Each dot is a row of the table. Dots left of the solid line are losses, and dots right of the dashed line are at least twice as fast.
```

| job | size | peer | ours, ms | speed-up | target |
|---|---|---|--:|--:|--:|
{table}

## Why some rows fall short

- **Small inputs** pay a fixed toll. An estimator goes through scikit-learn's validation, `fit_arx` standardises its series, and `simulate` seeds its streams, checks its gains and tries one step to learn how long a step takes.
- **One long path** cannot be vectorised, because each step waits for the last. The row against a bare numba loop shows the floor. jax is spared the drawing of the noise in the row that says so, and we never are.
- **Averaged SGD** also gives intervals, whose sums cost about $p^2$ operations a row. scikit-learn gives none, and spends about $p$.
- **RLS with its path** solves a triangle after every row, and fills new memory with the answers.
- **`kalman_filter`** factorises its information, as RLS does, so that it can start from no prior and survive ill-conditioned data. Its drift and its variances then cost about $p^3$ operations a row in short loops, where the covariance form multiplies whole matrices.
- **A Python or NumPy function**, whether an oracle or the argument of `find_root`, takes its own time on both sides. So does a Python call for each value of a stream.

## Method

`make bench` writes this page.
Each side runs through its public call, with validation, on one thread.
A first run, which compiles the kernels, checks that the two sides reach the same answer or accuracy.
Then they take turns, three times or more, and each keeps its least CPU time.
Most ratios move by about a fifth from run to run, and a few by a factor of two. The jobs are in `benchmarks/speed/`.
{{doc}}`scaling` has the start-up times, and how each call grows with its input.

Hardware: {processor}, {system}. Python {python}, {libraries}.
"""
_SCALING = """\
# Start-up and scaling

How long does the first call take, and what happens when a job grows?
`make bench` writes this page, on the hardware named under {{doc}}`speed`.

## Waiting times

These are wall times.
A first call is timed from the start of a new Python process, after an earlier process has filled Python's and numba's caches on disk.
The loop of `simulate` cannot be cached, so it is compiled in each process, and again for each numba oracle.
A missed target is in bold.

| what | measured | target |
|---|--:|--:|
{waits}

## Ten times the size

Each call runs on one thread at the size shown, and then at ten times that size.
The table gives the factors by which CPU time and peak memory grow.
In brackets is the most that the method should need: 1 for a stream's memory, 10 for a linear cost, 100 for a quadratic one.
Factors over one and a half times that are in bold.

| call | size | ms | time grows | kB | memory grows |
|---|---|--:|--:|--:|--:|
{growth}

Memory is what the call allocates beyond its input, as `tracemalloc` sees it; that leaves out LAPACK's work space.
A peak of a few kilobytes is mostly Python's garbage, and may double by chance.
Time may outgrow its factor when a job no longer fits in the processor's cache.
"""


def write(rows: list[dict[str, Any]]) -> None:
    ratios = [row["theirs"] / row["ours"] for row in rows]
    lines, missed = [], 0
    for row, ratio in zip(rows, ratios, strict=True):
        short = ratio < (row["target"] or 0)
        missed += short
        speed_up = _bold(_round(ratio), short)
        cells = row["name"], row["size"], row["peer"], _round(1e3 * row["ours"])
        lines.append(f"| {' | '.join(cells)} | {speed_up} | {row['target'] or ''} |")
    text = _TEXT.format(
        rows=len(rows),
        twice=sum(ratio >= 2 for ratio in ratios),
        slower=sum(ratio < 1 for ratio in ratios),
        targets=sum(row["target"] is not None for row in rows),
        missed=missed,
        table="\n".join(lines),
        processor=cpuinfo.get_cpu_info()["brand_raw"],
        system=f"{platform.system()} {platform.machine()}",
        python=platform.python_version(),
        libraries=", ".join(f"{name} {version(name)}" for name in _LIBRARIES.split()),
    )
    (FOLDER / "speed.md").write_text(text)
    _plot([row["name"] for row in rows], ratios)


def write_scaling(waits: list[dict[str, Any]], cases: list[dict[str, Any]]) -> None:
    def wait(row: dict[str, Any]) -> str:
        value = _bold(f"{_round(row['value'])} {row['unit']}", not row["met"])
        return f"| {row['name']} | {value} | {row['target']} |"

    def growth(row: dict[str, Any]) -> str:
        cells = [row["name"], row["size"]]
        for kind, cost in (
            ("time", 1e3 * row["seconds"]),
            ("memory", row["bytes"] / 1e3),
        ):
            found, needed = row[f"{kind}_growth"], row[f"{kind}_needed"]
            factor = _bold(f"{found:,.1f}", found > 1.5 * needed)
            cells += _round(cost), f"{factor} ({needed:,.0f})"
        return f"| {' | '.join(cells)} |"

    text = _SCALING.format(
        waits="\n".join(map(wait, waits)), growth="\n".join(map(growth, cases))
    )
    (FOLDER / "scaling.md").write_text(text)


def _bold(text: str, wanted: bool) -> str:
    return f"**{text}**" if wanted else text


def _round(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _plot(names: list[str], ratios: list[float]) -> None:
    by_job = defaultdict(list)
    for name, ratio in zip(names, ratios, strict=True):
        by_job[name].append(ratio)
    with style.context("sacomp.plotting.book"):
        figure = Figure(figsize=(6.4, 0.9 + 0.24 * len(by_job)))
        ax = figure.subplots()
        for name, values in by_job.items():
            colours = [BLUE if value >= 1 else RED for value in values]
            ax.scatter(values, [name] * len(values), c=colours, alpha=0.7, zorder=3)
        ax.axvline(1, color="black", linewidth=1)
        ax.axvline(2, color="black", linewidth=1, linestyle="--")
        ax.set(xscale="log", xlabel="times as fast as the peer")
        ax.invert_yaxis()
        figure.savefig(FOLDER / "speed.png")
