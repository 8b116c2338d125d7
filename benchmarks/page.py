"""Write the book's speed page from a full run of the benchmarks."""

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

## Method

`make bench` writes this page.
Each side runs through its public call, with validation, on one thread.
A first run, which compiles the kernels, checks that the two sides reach the same answer or accuracy.
Then they take turns, three times or more, and each keeps its least CPU time.
Ratios move by about a fifth from run to run. The jobs are in `benchmarks/speed/`.

Hardware: {processor}, {system}. Python {python}, {libraries}.
"""


def write(rows: list[dict[str, Any]]) -> None:
    ratios = [row["theirs"] / row["ours"] for row in rows]
    lines, missed = [], 0
    for row, ratio in zip(rows, ratios, strict=True):
        short = ratio < (row["target"] or 0)
        missed += short
        speed_up = f"**{_round(ratio)}**" if short else _round(ratio)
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
