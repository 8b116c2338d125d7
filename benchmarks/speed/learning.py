"""Bandits, TD(0) and Q-learning beside NumPy loops vectorised over the paths."""

from collections.abc import Iterator

import numpy as np

from benchmarks.timing import Job
from sacomp._compile import Floats
from sacomp.learning.bandits import play_bandit
from sacomp.learning.reinforcement import q_learning, td_learning

PATHS, DISCOUNT, PEER = 1000, 0.8, "hand-vectorised NumPy"
ROWS = np.arange(PATHS)


def same_mean(ours: Floats, theirs: Floats) -> bool:
    """The two sides draw different noise, so their means agree within its error."""
    error = np.sqrt((ours.var(axis=0) + theirs.var(axis=0)) / PATHS)
    return bool(np.all(abs(ours.mean(axis=0) - theirs.mean(axis=0)) <= 5 * error))


def bandit(rule: str, arms: int, steps: int) -> Job:
    truth = np.linspace(0, 1, arms)

    def ours() -> Floats:
        plays = play_bandit(truth, steps, PATHS, rule=rule, record=[steps], rng=0)  # type: ignore[arg-type]
        return plays.regret[:, 0]

    def theirs() -> Floats:
        rng = np.random.default_rng(0)
        means, pulls = (
            truth + rng.standard_normal((PATHS, arms)),
            np.ones((PATHS, arms)),
        )
        flat_means, flat_pulls = means.ravel(), pulls.ravel()
        for n in range(arms + 1, steps + 1):
            if rule == "ucb":
                arm = np.argmax(means + np.sqrt(2 * np.log(n) / pulls), axis=1)
            else:
                u = rng.random(PATHS)
                arm = np.where(
                    u < 0.1, (u * 10 * arms).astype(int), means.argmax(axis=1)
                )
            reward, cell = truth[arm] + rng.standard_normal(PATHS), ROWS * arms + arm
            flat_pulls[cell] = count = flat_pulls[cell] + 1
            flat_means[cell] += (reward - flat_means[cell]) / count
        return pulls @ (1 - truth)

    size = f"{arms} arms, {PATHS:,} paths x {steps:,}"
    return Job(f"bandit, {rule}", size, PEER, ours, theirs, same_mean, 2.5)


def td(states: int, dim: int, steps: int) -> Job:
    model = np.random.default_rng(1)
    P, rewards = model.dirichlet(np.ones(states), states), model.random(states)
    phi = model.normal(size=(states, dim)) / np.sqrt(dim)

    def ours() -> Floats:
        chain = P, rewards, DISCOUNT, steps, PATHS
        return td_learning(*chain, features=phi, gain=0.05, record=[], rng=0).final

    def theirs() -> Floats:
        rng, cumulative = np.random.default_rng(0), P.cumsum(axis=1)
        w, s = np.zeros((PATHS, dim)), np.zeros(PATHS, int)
        here = phi[s]
        for _ in range(steps):
            t = (cumulative.take(s, axis=0) > rng.random((PATHS, 1))).argmax(axis=1)
            there = phi.take(t, axis=0)
            surprise = rewards[s] + np.einsum("ij,ij->i", DISCOUNT * there - here, w)
            w += (0.05 * surprise)[:, None] * here
            s, here = t, there
        return w

    size = f"{states} states, dim {dim}, {PATHS:,} paths x {steps:,}"
    return Job("TD(0)", size, PEER, ours, theirs, same_mean, 2.5)


def q(states: int, actions: int, steps: int) -> Job:
    model = np.random.default_rng(1)
    P = model.dirichlet(np.ones(states), (states, actions))
    rewards = model.random((states, actions))

    def ours() -> Floats:
        return q_learning(P, rewards, DISCOUNT, steps, PATHS, record=[], rng=0).final

    def theirs() -> Floats:
        rng, cumulative = np.random.default_rng(0), P.cumsum(axis=2).reshape(-1, states)
        Q, s = np.zeros((PATHS * states, actions)), np.zeros(PATHS, int)
        flat, visits = Q.ravel(), np.zeros(Q.size, int)
        gains = np.arange(1, steps + 1) ** -0.6
        for _ in range(steps):
            pair = s * actions + rng.integers(actions, size=PATHS)
            s = (cumulative.take(pair, axis=0) > rng.random((PATHS, 1))).argmax(axis=1)
            best = Q.take(ROWS * states + s, axis=0).T.copy().max(axis=0)
            cell = ROWS * states * actions + pair
            target, k = rewards.take(pair) + DISCOUNT * best, visits[cell]
            flat[cell] += gains[k] * (target - flat[cell])
            visits[cell] = k + 1
        return Q.reshape(PATHS, states, actions)

    size = f"{states} states, {actions} actions, {PATHS:,} paths x {steps:,}"
    return Job("Q-learning", size, PEER, ours, theirs, same_mean, 2.5)


def jobs() -> Iterator[Job]:
    for arms, steps in (2, 1000), (10, 3000), (37, 700):
        yield bandit("ucb", arms, steps)
    yield bandit("epsilon-greedy", 10, 3000)
    for sizes in (2, 1, 1000), (50, 8, 3000), (13, 5, 700):
        yield td(*sizes)
    for sizes in (2, 2, 1000), (50, 4, 3000), (13, 3, 700):
        yield q(*sizes)
