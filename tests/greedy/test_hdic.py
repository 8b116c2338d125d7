import numpy as np
import pytest
from numpy.testing import assert_allclose

from sacomp.greedy import hdic
from sacomp.greedy.columns import Columns


def centred(values):
    return values - values.mean(axis=0)


def test_planned_steps():
    sizes = [(400, 4000), (2000, 20_000), (10, 12), (100, 1)]
    assert [hdic.planned_steps(n, p) for n, p in sizes] == [34, 71, 5, 1]


def test_misfits_without_are_those_of_refitting():
    rng = np.random.default_rng(0)
    Z, y = (
        centred(rng.normal(size=(30, 4)).cumsum(axis=1)),
        centred(rng.normal(size=30)),
    )

    def refit(columns):
        return 30 * np.log(np.linalg.lstsq(columns, y)[1][0] / 30)

    full, without = hdic.misfits_without(Z, y)
    assert full == pytest.approx(refit(Z))
    assert_allclose(without, [refit(np.delete(Z, j, axis=1)) for j in range(4)])


def test_trim_keeps_one_of_two_columns_that_stand_in_for_each_other():
    x, jitter, noise = centred(np.random.default_rng(0).normal(size=(100, 3))).T
    Z, y = np.column_stack([x, x + 0.01 * jitter]), 5 * x + noise
    full, without = hdic.misfits_without(Z, y)
    assert (without - full < 20).all()
    assert hdic.trim(Z, y, 20).sum() == 1


def test_chance_gain_is_exceeded_at_its_stated_rate():
    rng = np.random.default_rng(0)
    squares = Columns(rng.normal(size=(8, 20_000))).scan(centred(np.arange(8.0))) ** 2
    gains = -8 * np.log1p(-squares / 42)
    share = np.mean(gains > hdic.chance_gains(1, 8, p=2, chance=0.2))
    assert share == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("order", ["C", "F"])
def test_columns_are_those_of_a_standardised_copy(order):
    rng = np.random.default_rng(0)
    X, U = np.asarray(5 + rng.normal(size=(37, 11)), order=order), rng.random((3, 37))
    norms = np.linalg.norm(centred(X), axis=0)
    columns, Z = Columns(X), centred(X) / norms
    assert_allclose(columns.means, X.mean(axis=0))
    assert_allclose(columns.norms, norms)
    assert_allclose(columns.take(4), Z[:, 4])
    assert_allclose(columns.take([4, 2]), Z[:, [4, 2]])
    assert_allclose(columns.scan(U), U @ Z)
    assert_allclose(centred(X) / norms, Z)  # X is unchanged
    for j in 11, -12:
        with pytest.raises(IndexError):
            columns.take([0, j])


def test_distinct_columns_are_counted_among_dummies():
    X = np.column_stack([np.eye(50), 1 - np.eye(50), np.ones(50)])
    assert Columns(X).count_distinct() == 50
