"""Time one job beside its peer, and check that both got the answer."""

from collections.abc import Callable
from dataclasses import dataclass
from time import process_time
from typing import Any


@dataclass(frozen=True)
class Job:
    """One row of the speed table. Both sides go through their public calls."""

    name: str
    size: str
    peer: str
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    agree: Callable[[Any, Any], Any]  # given both results: same answer or accuracy?
    target: float | None = None  # the speed-up aimed at, if there is one


def measure(job: Job, seconds: float = 1.0) -> dict[str, Any]:
    """The best CPU time of each side, over interleaved runs after a warm-up."""
    if not job.agree(job.ours(), job.theirs()):
        raise AssertionError(f"{job.name}, {job.size}: the two sides disagree")
    times: dict[str, list[float]] = {"ours": [], "theirs": []}
    started = process_time()
    while len(times["ours"]) < 3 or process_time() - started < seconds:
        for side, runs in times.items():
            before = process_time()
            getattr(job, side)()
            runs.append(process_time() - before)
    labels = {key: getattr(job, key) for key in ("name", "size", "peer", "target")}
    return labels | {side: min(runs) for side, runs in times.items()}
