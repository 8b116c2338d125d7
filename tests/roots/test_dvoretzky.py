import numpy as np
import pytest
from numpy.testing import assert_allclose

from sacomp import Dvoretzky, RobbinsMonro, simulate


def test_the_first_steps_follow_the_formula():
    def oracle(x, rng, n):
        return (1 + 2 / n) * x, -1 / n

    paths = simulate(Dvoretzky(), oracle, 1.0, 5, record="all")
    assert_allclose(paths.x[0], 1 / 2 + paths.n * (paths.n + 1) / 4)


def test_a_further_coordinate_carries_the_past():
    def fibonacci(x, rng, n):
        return np.r_[x[0], x[0], x[1], 0.0]

    paths = simulate(Dvoretzky(), fibonacci, [1.0, 0.0], 6, record="all")
    assert paths.x[0, :, 0].tolist() == [1, 1, 2, 3, 5, 8]


def test_robbins_monro_is_a_special_case_path_by_path():
    def response(x, rng):
        return np.tanh(x) + rng.normal(size=len(x))

    def split(x, rng, n):
        return np.c_[x - np.tanh(x) / n, -rng.normal(size=len(x)) / n]

    options = {"vectorized": True, "rng": 3}
    assert_allclose(
        simulate(Dvoretzky(), split, 2.0, 100, 7, **options).x,
        simulate(RobbinsMonro(), response, 2.0, 100, 7, **options).x,
    )


def test_an_oracle_that_returns_one_number_is_refused():
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        simulate(Dvoretzky(), lambda x, rng, n: x, 1.0, 5)
