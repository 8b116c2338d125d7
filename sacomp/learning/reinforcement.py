"""Linear TD(0) and tabular Q-learning, on a given finite chain or decision process."""

from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from sacomp._compile import Floats, Ints, RandomSource, kernel
from sacomp._inputs import as_count, as_finite
from sacomp._markov import as_features, as_laws, as_process
from sacomp.learning.alias import Alias, Indices, alias_tables, draw
from sacomp.learning.rules import any_of, epsilon_greedy, tabulate_epsilon
from sacomp.learning.runs import as_sigma, run
from sacomp.simulation.gains import PowerGain, Schedule, tabulate
from sacomp.simulation.paths import ESCAPE, Paths, Record, warn_if_diverged

_Q_GAIN = PowerGain(power=0.6)


@kernel
def td_step(
    w: Floats,
    phi: Floats,
    s: Indices,
    reward: Floats,
    t: Indices,
    discount: float,
    a_n: float,
) -> None:
    for r in range(len(s)):  # independent paths, each moving from state s to state t
        here, there, surprise = s[r], t[r], reward[r]
        for i in range(phi.shape[1]):
            surprise += (discount * phi[there, i] - phi[here, i]) * w[r, i]
        for i in range(phi.shape[1]):
            w[r, i] += a_n * surprise * phi[here, i]


@kernel
def q_step(
    Q: Floats,
    s: Indices,
    u: Indices,
    reward: Floats,
    t: Indices,
    discount: float,
    a: Floats,
) -> None:
    for r in range(len(s)):  # on each path, action u has led from state s to state t
        best = Q[r, t[r], 0]
        for v in range(1, Q.shape[2]):
            best = max(best, Q[r, t[r], v])
        Q[r, s[r], u[r]] += a[r] * (reward[r] + discount * best - Q[r, s[r], u[r]])


@kernel
def _add_noise(reward: Floats, sigma: float, rng: Generator) -> None:
    for r in range(len(reward) if sigma else 0):
        reward[r] += sigma * rng.standard_normal()


@kernel
def _move_on(s: Indices, t: Indices, restart: Ints) -> None:
    for r in range(len(s)):
        s[r] = t[r] if restart[s[r]] < 0 else restart[s[r]]


@kernel
def _play_td(
    paths: Floats,
    gains: Floats,
    rng: Generator,
    moves: Alias,
    restart: Ints,
    rewards: Floats,
    phi: Floats,
    discount: float,
    sigma: float,
) -> None:
    """A row of `paths` holds the weights, and then the state."""
    s, n_states = paths[:, -1].astype(np.uint32), len(phi)
    t, reward = np.empty_like(s), np.empty(len(s))
    for a_n in gains:
        if len(moves[0]) > n_states:  # a last row is the sampling law
            for r in range(len(s)):
                s[r] = draw(moves, n_states, rng.random())
        for r in range(len(s)):
            t[r] = draw(moves, s[r], rng.random())
            reward[r] = rewards[s[r], t[r]]
        _add_noise(reward, sigma, rng)
        td_step(paths, phi, s, reward, t, discount, a_n)
        _move_on(s, t, restart)
    for r in range(len(s)):
        paths[r, -1] = s[r]


@kernel
def _play_q(
    tables: Floats,
    epsilons: Floats,
    rng: Generator,
    moves: Alias,
    restart: Ints,
    rewards: Floats,
    discount: float,
    sigma: float,
    gains: Floats,
    law: tuple[float, float, float],
) -> None:
    """The rows of a path's table are Q, then the visits, and last the state."""
    n_states, n_actions, _ = rewards.shape
    scale, power, offset = law
    s = tables[:, -1, 0].astype(np.uint32)
    u, t = np.empty_like(s), np.empty_like(s)
    reward, a, row = np.empty(len(s)), np.empty(len(s)), np.empty(n_actions)
    for epsilon in epsilons:
        for r in range(len(s)):
            uniform = rng.random()
            if uniform < epsilon:  # exploring needs no row, and rows are dear
                u[r] = any_of(n_actions, uniform / epsilon)
            else:
                for v in range(n_actions):
                    row[v] = tables[r, s[r], v]
                u[r] = epsilon_greedy(row, epsilon, uniform)
        for r in range(len(s)):
            t[r] = draw(moves, s[r] * n_actions + u[r], rng.random())
            reward[r] = rewards[s[r], u[r], t[r]]
        for r in range(len(s)):
            k = int(tables[r, n_states + s[r], u[r]])
            tables[r, n_states + s[r], u[r]] += 1
            a[r] = gains[k] if k < len(gains) else scale / (k + 1 + offset) ** power
        _add_noise(reward, sigma, rng)
        q_step(tables, s, u, reward, t, discount, a)
        _move_on(s, t, restart)
    for r in range(len(s)):
        tables[r, -1, 0] = s[r]


def td_learning(
    transitions: ArrayLike,
    rewards: ArrayLike,
    discount: float,
    n_steps: int,
    n_paths: int = 1,
    *,
    features: ArrayLike | None = None,
    gain: Schedule | None = None,
    w0: ArrayLike = 0.0,
    start: int = 0,
    sampling: ArrayLike | None = None,
    sigma: float = 0.0,
    record: Record = "log",
    may_diverge: bool = False,
    rng: RandomSource = None,
) -> Paths:
    """Learn the values of a Markov chain's states as ``features @ w``, by TD(0).

    Parameters
    ----------
    transitions : array of shape (states, states)
        Row s is the law of the state that follows s.
    rewards : array of shape (states,) or (states, states)
        The mean reward on leaving each state, or on each transition.
    discount : float
        From 0 up to, but not including, 1.
    n_steps, n_paths : int
        The length and the number of the paths.
    features : array of shape (states,) or (states, dim)
        By default each state has a weight of its own, which is its value.
    gain : schedule
        By default ``(states / (n + states))**0.6``, over the largest squared length
        of a row of `features`.
    w0 : float or array of shape (dim,)
        The first weights.
    start : int
        The first state. After a step in an absorbing state, a new episode begins here.
    sampling : array of shape (states,)
        Draw each step's state afresh from this law, in place of following the chain.
        Unless it is the stationary law, the weights may diverge.
    sigma : float
        The standard deviation of normal noise in each reward.
    record, may_diverge, rng
        As for `simulate`.

    Returns
    -------
    Paths
        The weights as step n begins, with shape (paths, checkpoints, dim).

    Examples
    --------
    >>> paths = td_learning([[0.9, 0.1], [0.2, 0.8]], [1, 0], 0.5, 10**5, 20, rng=1)
    >>> paths.final.mean(axis=0).round(1)
    array([1.8, 0.3])
    """
    laws, paid = as_process(transitions, rewards, discount, actions=False)
    n_states = len(laws)
    phi = as_features(features, n_states)
    restart = _restarts(laws, start)
    first = np.append(_filled(w0, "w0", phi.shape[1:]), start)
    if sampling is not None:
        if np.shape(sampling) != (n_states,):
            raise ValueError(f"sampling must have shape ({n_states},)")
        laws = np.vstack([laws, as_laws(sampling, "sampling")])
    if gain is None:
        gain = PowerGain(n_states**0.6 / np.sum(phi**2, axis=1).max(), 0.6, n_states)
    model = alias_tables(laws), restart, paid, phi, float(discount), as_sigma(sigma)
    gains = partial(tabulate, gain, name="gain")
    n, w, final = run(_play_td, model, gains, first, n_steps, n_paths, record, rng, 1)

    diverged = ~np.all(np.abs(final) < ESCAPE, axis=1)
    if not may_diverge:
        advice = "Try smaller gains, and follow the chain in place of sampling."
        warn_if_diverged(diverged, advice)
    return Paths(n, w[..., :-1], final[:, :-1], diverged)


def q_learning(
    transitions: ArrayLike,
    rewards: ArrayLike,
    discount: float,
    n_steps: int,
    n_paths: int = 1,
    *,
    epsilon: Schedule = 1.0,
    gain: PowerGain | float = _Q_GAIN,
    q0: ArrayLike = 0.0,
    start: int = 0,
    sigma: float = 0.0,
    record: Record = "log",
    rng: RandomSource = None,
) -> Paths:
    """Learn the optimal value of each action in each state, by Q-learning.

    Parameters
    ----------
    transitions : array of shape (states, actions, states)
        The law of the next state, for each state and action.
    rewards : array of shape (states, actions) or (states, actions, states)
        The mean rewards.
    epsilon : schedule
        The chance of a random action at step n; otherwise the action is greedy.
    gain : PowerGain or float
        The step at the k-th visit to a state and action: by default ``k**-0.6``.
        It must not exceed 1.
    q0 : float or array of shape (states, actions)
        The first table.
    discount, n_steps, n_paths, start, sigma, record, rng
        As for `td_learning`.

    Returns
    -------
    Paths
        The table as step n begins, with shape (paths, checkpoints, states, actions).
        ``paths["visits"]`` counts the updates behind each entry; an entry with few
        has learnt little.

    Examples
    --------
    >>> moves = [[[0.8, 0.2], [0.2, 0.8]]] * 2
    >>> paths = q_learning(moves, [[0.4, 0.1], [1.4, 1.1]], 0.9, 10**5, 20, rng=1)
    >>> paths.final.mean(axis=0).round(1)
    array([[8. , 8.2],
           [9. , 9.2]])
    """
    laws, paid = as_process(transitions, rewards, discount, actions=True)
    n_states, n_actions = shape = laws.shape[:2]
    if not isinstance(gain, PowerGain):
        if callable(gain):
            raise TypeError(f"gain must be a PowerGain or a number, got {gain!r}")
        gain = PowerGain(gain, power=0)
    # A power costs as much as the rest of a step, so the early gains are tabulated.
    gains = gain(np.arange(1, min(as_count(n_steps, "n_steps"), 2**18) + 1))
    if not (0 < gains[0] <= 1 + 1e-12 and gain.power >= 0):
        raise ValueError(f"the gain must lie in (0, 1] and not grow, got {gain}")
    law = float(gain.scale), float(gain.power), float(gain.offset)
    moves = alias_tables(laws.reshape(-1, n_states))
    restart = _restarts(laws, start)
    model = moves, restart, paid, float(discount), as_sigma(sigma), gains, law

    first = np.zeros((2 * n_states + 1, n_actions))
    first[:n_states], first[-1] = _filled(q0, "q0", shape), start
    epsilons = partial(tabulate_epsilon, epsilon)
    n, tables, final = run(
        _play_q, model, epsilons, first, n_steps, n_paths, record, rng, 1
    )
    Q, visits = tables[:, :, :n_states], tables[:, :, n_states:-1]
    final = final[:, :n_states]
    diverged = np.zeros(len(final), bool)  # each update is an average
    return Paths(n, Q, final, diverged, {"visits": visits})


def _filled(values: ArrayLike, name: str, shape: tuple[int, ...]) -> Floats:
    array = as_finite(values, name)
    if array.shape not in ((), shape):
        raise ValueError(f"{name} must be a number or have shape {shape}")
    return np.broadcast_to(array, shape)


def _restarts(laws: Floats, start: int) -> Ints:
    """`start` for each state that nothing can leave, and -1 for the others."""
    if as_count(start, "start", least=0) >= len(laws):
        raise ValueError(f"start must be a state below {len(laws)}, got {start}")
    states = np.arange(len(laws))
    stays = laws[states, ..., states].reshape(len(laws), -1)
    return np.where(stays.min(axis=1) == 1, int(start), -1)
