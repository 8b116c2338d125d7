import numpy as np
import pytest

from sacomp.learning.bandits import play_bandit

MEANS = np.array([0.2, 0.9, 0.5])


@pytest.mark.parametrize("bernoulli", [False, True])
@pytest.mark.parametrize(("rule", "z"), [("ucb", 0.7), ("greedy", 0.0)])
def test_each_play_takes_a_highest_index(rule, z, bernoulli):
    options = {"rule": rule, "sigma": 0.7, "bernoulli": bernoulli, "record": "all"}
    plays = play_bandit(MEANS, 60, 20, rng=0, **options)
    assert np.all(plays.pulls[:, 2] == 1)
    pulls, means, n = plays.pulls[:, 2:-1], plays.means[:, 2:-1], plays.n[3:, None]
    index = means + z * np.sqrt(2 * np.log(n) / pulls)
    chosen = np.diff(plays.pulls[:, 2:], axis=1) == 1
    np.testing.assert_allclose(index[chosen], index.max(axis=2).ravel())
    np.testing.assert_allclose(plays.regret, plays.pulls @ (0.9 - MEANS))


def test_means_are_averages_of_the_rewards():
    plays = play_bandit(MEANS, 50, 200, bernoulli=True, record="all", rng=0)
    assert np.array_equal(np.isnan(plays.means), plays.pulls == 0)
    rewards = np.diff(np.nansum(plays.means * plays.pulls, axis=2), prepend=0)
    assert set(rewards.round(9).ravel()) == {0, 1}
    arms = np.diff(plays.pulls, axis=1, prepend=0).argmax(axis=2)
    found = [rewards[arms == arm].mean() for arm in range(3)]
    np.testing.assert_allclose(found, MEANS, atol=0.05)


def test_epsilon_follows_its_schedule():
    options = {"rule": "epsilon-greedy", "sigma": 0, "record": [100, 200], "rng": 0}
    plays = play_bandit(MEANS, 200, 1000, epsilon=lambda n: 0.3 * (n > 100), **options)
    assert np.all(plays.pulls[:, 0] == [1, 98, 1])
    later = np.diff(plays.pulls, axis=1).mean(axis=0)[0]
    np.testing.assert_allclose(later, [10, 80, 10], atol=0.5)


@pytest.mark.parametrize("rule", ["ucb", "epsilon-greedy", "greedy"])
def test_neither_the_units_nor_the_record_change_the_plays(rule):
    def pulls(unit, record):
        options = {"rule": rule, "sigma": unit, "record": record, "rng": 0}
        return play_bandit(unit * (MEANS - 5), 99, 260, **options).pulls[:, -1]

    assert np.array_equal(pulls(1e-9, "all"), pulls(1e9, [99]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"means": []}, "vector"),
        ({"means": [0, np.nan]}, "finite"),
        ({"means": [0, 2], "bernoulli": True}, "between 0 and 1"),
        ({"rule": "best"}, "rule must be"),
        ({"epsilon": 0.1}, "epsilon needs"),
        ({"rule": "greedy", "level": 1}, "level needs"),
        ({"level": -1}, "level"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        play_bandit(**{"means": MEANS, "n_steps": 10} | options)
