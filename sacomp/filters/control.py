"""Run a plant under a self-tuning controller, along many independent paths."""

import warnings
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from sacomp._compile import Floats, RandomSource
from sacomp._inputs import as_count
from sacomp.filters.controllers import (
    AstromWittenmark,
    Controller,
    Fuchs,
    GoodwinRamadgeCaines,
    LaiYing,
    Plant,
)
from sacomp.filters.feedback import ENERGY, GAMMA, REGRET, Loop, Setting, advance
from sacomp.filters.gauss_newton import descend
from sacomp.filters.identify import Orders
from sacomp.filters.pseudolinear import is_stable, new_triangles, new_work
from sacomp.filters.series import as_series
from sacomp.simulation.paths import (
    ESCAPE,
    DivergenceWarning,
    Paths,
    Record,
    checkpoints,
    require_memory,
)
from sacomp.simulation.progress import stretches
from sacomp.simulation.streams import block_streams

_BLOCK = 512  # enough paths to pay for a step's overhead, and few enough for the cache


def _prepare(plant: Plant, rule: Controller, target: Floats) -> tuple[Setting, float]:
    """Check the arguments, and put them in working units. Also give y's unit."""
    if not isinstance(rule, AstromWittenmark | GoodwinRamadgeCaines | LaiYing):
        raise TypeError(f"controller must be a rule such as Fuchs(), got {rule!r}")
    a, b, c = (as_series(getattr(plant, name), name) for name in "abc")
    delay = as_count(plant.delay, "delay")
    if len(b) == 0 or b[0] == 0:
        raise ValueError("b must begin with a non-zero b_1; give a lag as delay=")
    if not is_stable(c.copy()):
        raise ValueError("c must have no zero in the closed unit disc")
    b1 = float(b[0] if rule.b1 is None else rule.b1)
    if not 0 < b1 * np.sign(b[0]) < np.inf:
        raise ValueError(f"b1 must be finite and have the sign of b[0], got {b1}")
    if not 0 <= plant.sigma < np.inf or len(target) == 0:
        raise ValueError("sigma must be finite and not negative, and target not empty")
    gradient = isinstance(rule, GoodwinRamadgeCaines)
    alpha = float(getattr(rule, "alpha", 0.0))
    if gradient and not 0 < alpha < np.inf:
        raise ValueError(f"alpha must be positive, got {alpha}")
    f, c = np.zeros(delay), np.append(1.0, c)
    for k in range(delay):  # the first terms of the series C / A
        f[k] = c[k : k + 1].sum() + a[:k] @ f[:k][::-1][: len(a)]
    unit = float(max(plant.sigma, np.abs(target).max())) or 1.0
    setting = Setting(
        *(
            a,
            b / b1,
            c,
            f,
            plant.sigma / unit,
            plant.sigma / unit or 1.0,
            target / unit,
            b1,
        ),
        nu=len(b) + delay - 1,
        nc=len(c) - 1 if rule.nc is None else as_count(rule.nc, "nc", 0),
        fixed=int(not rule.learn_b1),
        residuals=isinstance(rule, Fuchs),
        alpha=alpha,
    )
    return setting, unit


def _new_loop(setting: Setting, p: int, prefilter: Floats, n_paths: int) -> Loop:
    delay, live = len(setting.f), np.zeros((p + 5, n_paths))
    live[0] = live[GAMMA] = 1.0
    return Loop(
        live=live,
        phi=np.zeros((delay + 1, p + 1, n_paths)),
        psi=np.zeros((len(prefilter) + 1, p + 1, n_paths)),
        prefilter=np.outer(prefilter, np.ones(n_paths)),
        triangles=new_triangles(np.full(p - setting.fixed, setting.scale**2), n_paths),
        e=np.zeros((max(len(setting.c), delay), n_paths)),
        work=new_work(p, n_paths),
    )


def _episodes(probe: int, n_steps: int) -> list[range]:
    """The steps of each episode of probing that begins within the run."""
    firsts = [1] + [probe * 50 ** (j * j) + 1 for j in range(1, 4)]
    return [
        range(first, first + round(probe * (j + 1) ** 0.5))
        for j, first in enumerate(firsts)
        if first <= n_steps
    ]


def _pieces(n_steps: int, episodes: list[range]) -> Iterator[tuple[int, int]]:
    """Stretches of steps, cut again so that none is partly in an episode."""
    edges = [edge for episode in episodes for edge in (episode.start, episode.stop)]
    for steps in stretches(n_steps):
        yield from pairwise(
            [steps.start, *(n for n in edges if n in steps[1:]), steps.stop]
        )


def _refit_filter(setting: Setting, loop: Loop, probed: Floats, restart: bool) -> None:
    """Lai and Ying's auxiliary estimate: a batch fit to one episode, for its C."""
    # Each row holds y_n and u_{n-1}, which takes one step off the delay.
    orders = Orders(len(setting.a), len(setting.b), setting.nc, len(setting.f) - 1)
    for i in np.flatnonzero(loop.live[ENERGY] < ESCAPE**2):
        y, u = (probed[:, row, i : i + 1].copy() for row in range(2))
        theta = descend(y, u, orders, intercept=False, c1=0.0).theta
        loop.prefilter[:, i] = theta[orders.na + orders.nb :, 0]
    if restart:  # what was learnt with no filter is biased, and must not weigh
        information = np.full(len(loop.triangles) - 1, 10 * setting.scale**2)
        loop.triangles[:] = new_triangles(information, 1)


def closed_loop(
    plant: Plant,
    controller: Controller,
    n_steps: int,
    n_paths: int = 1,
    *,
    target: ArrayLike = 0.0,
    record: Record = "log",
    rng: RandomSource = None,
    may_diverge: bool = False,
) -> Paths:
    """Control a plant whose coefficients the controller must learn as it goes.

    Each input makes the fitted prediction of the output, `delay` steps on, equal to
    the target. The controller starts from zero, apart from its guess of b_1. It
    measures y in units of the larger of sigma and the largest target, and u in those
    units over the guess, so a change of units only rescales the result. Least squares
    gives its start the weight of one row of noise, however large the target.

    Parameters
    ----------
    plant : Plant
    controller : AstromWittenmark, GoodwinRamadgeCaines, Fuchs or LaiYing
    n_steps, n_paths : int
        The length and number of the independent paths.
    target : float or sequence of float
        The wanted outputs y*_1, y*_2, ..., repeated as often as needed.
    record : "log", "all" or list of int
        The steps to record.
    rng : int or Generator, optional
        The seed.
    may_diverge : bool
        Do not warn if the plant is not minimum phase, or if paths overflow.

    Returns
    -------
    Paths
        After each recorded step n: ``x``, the coefficients of the inputs, outputs
        and noise terms, newest first; ``"regret"``, the sum of the squares of
        y - y* - (the noise of the last `delay` steps, which no input can cancel);
        ``"energy"``, the mean of y**2 + u**2; ``"y"``, which is y_n; ``"u"``, which
        is u_{n-1}; and ``"gamma"``, the divisor in (2.8), in working units.

    Examples
    --------
    >>> plant = Plant(a=[1.2, -0.5], b=[1.0, 0.5])
    >>> paths = closed_loop(plant, AstromWittenmark(), 10_000, 100, rng=0)
    >>> paths.final.mean(axis=0).round(1).tolist()
    [1.0, 0.5, 1.2, -0.5]
    """
    n_steps, n_paths = as_count(n_steps, "n_steps"), as_count(n_paths, "n_paths")
    setting, unit = _prepare(plant, controller, as_series(target, "target"))
    prefilter = as_series(getattr(controller, "prefilter", ()), "prefilter")
    episodes: list[range] = []
    if isinstance(controller, LaiYing):
        prefilter = np.zeros(setting.nc)
        episodes = _episodes(as_count(controller.probe, "probe", 20), n_steps)
    if not is_stable(prefilter.copy()):
        raise ValueError("prefilter must have no zero in the closed unit disc")
    # Past predictions stand in for noise only with this many lags of y.
    ny = len(setting.a) if setting.residuals else len(setting.c) - len(setting.f)
    p = setting.nu + max(len(setting.a), ny) + setting.nc
    marks = checkpoints(record, n_steps, n_paths * (p + 5))
    longest = min(len(episodes[-1]), n_steps) if episodes else 0
    require_memory(n_paths * ((p + 4) * (2 * p + len(setting.f)) + 2 * longest))
    out, blocks = np.empty((len(marks), p + 5, n_paths)), []
    for paths, stream in block_streams(rng, n_paths, _BLOCK):
        size = paths.stop - paths.start
        loop = _new_loop(setting, p, prefilter, size)
        blocks.append((paths, stream, np.empty((longest, 2, size)), loop))
    for first, stop in _pieces(n_steps, episodes):
        rows = slice(*np.searchsorted(marks, [first, stop]))
        episode = next((steps for steps in episodes if first in steps), range(0))
        for paths, stream, probed, loop in blocks:
            part = np.empty_like(out[rows, :, paths], order="C")
            notes = probed[first - episode.start :] if episode else probed[:0]
            advance(setting, loop, stream, (first, stop), marks[rows], part, notes)
            out[rows, :, paths] = part
            if stop == episode.stop:
                _refit_filter(setting, loop, probed[: len(episode)], episode.start == 1)

    live = np.hstack([loop.live for *_, loop in blocks])
    diverged = ~(live[ENERGY] < ESCAPE**2)
    minimum_phase = is_stable(setting.b[1:] / setting.b[0])
    if not may_diverge and (diverged.any() or not minimum_phase):
        cause = "" if minimum_phase else "the plant is not minimum phase, and "
        message = f"{cause}{diverged.sum()} of {n_paths} paths have overflowed so far"
        warnings.warn(message, DivergenceWarning, stacklevel=2)
    units = np.where(np.arange(p) < setting.nu, setting.b1, 1.0)
    with np.errstate(over="ignore"):
        out *= np.c_[[*units, unit**2, unit**2, 1.0, unit, unit / setting.b1]]
        final = live[:REGRET].T * units
    out[:, ENERGY] /= marks[:, None]
    names = "regret", "energy", "gamma", "y", "u"
    tracked = dict(zip(names, out[:, p:].transpose(1, 2, 0), strict=True))
    return Paths(marks, out[:, :p].transpose(2, 0, 1), final, diverged, tracked)
