"""Long runs in short stretches, so that they show progress and stop on Ctrl-C."""

from collections.abc import Iterator
from time import perf_counter

from tqdm import tqdm

_SECONDS = 0.4
_LONGEST = 2**15  # keeps a stretch's gains in the processor's cache


def stretches(n_steps: int, longest: int = _LONGEST) -> Iterator[range]:
    """Cut the steps 1..n_steps into ranges that take the caller under a second each.

    The cuts depend on the clock, so results must not depend on them. A bar appears
    after two seconds, unless the environment sets ``TQDM_DISABLE=1``.
    """
    first, length = 1, 1
    with tqdm(total=n_steps, unit="step", unit_scale=True, delay=2, leave=False) as bar:
        while first <= n_steps:
            steps = range(first, min(first + length, n_steps + 1))
            started = perf_counter()
            yield steps
            growth = _SECONDS / (perf_counter() - started + 1e-9)
            length = max(1, min(int(length * growth), longest))
            first = steps.stop
            bar.update(len(steps))
