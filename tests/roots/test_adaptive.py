import numpy as np
import pytest

from sacomp import AndersonTaylor, LaiRobbins, simulate

NOISE = np.random.default_rng(0).standard_normal(30)


def path(recursion, curve, x1):
    noise = iter(NOISE)
    paths = simulate(
        recursion, lambda x, _: curve(x) + next(noise), x1, 30, record="all"
    )
    return paths.x[0]


@pytest.mark.parametrize("slopes", [None, (1.9, 2.1)])
def test_anderson_taylor_goes_to_the_clipped_root_of_the_fit(slopes):
    x = [-1.0, 1.0]
    for n in range(2, 30):
        y = 2 * np.array(x) + NOISE[:n]
        b = np.clip(np.polyfit(x, y, 1)[0], *(slopes or (-np.inf, np.inf)))
        x.append(np.clip(np.mean(x) - (y.mean() - 1.5) / b, -1, 1))
    rule = AndersonTaylor(-1, 1, slopes, target=1.5)
    np.testing.assert_allclose(path(rule, lambda x: 2 * x, -1.0), x)


def test_anderson_taylor_survives_a_flat_fit():
    paths = simulate(AndersonTaylor(0, 1), lambda x, _: 0.0, 0.0, 4, record="all")
    assert paths.x[0].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(("beta", "slopes"), [(2, (1, 4)), (-2, (-4, -1))])
def test_lai_robbins_uses_the_slope_of_the_earlier_points(beta, slopes):
    x, y = [3.0], []
    for n in range(1, 30):
        b = np.clip(np.polyfit(x[:-1], y, 1)[0], *slopes) if n > 2 else beta
        y.append(beta * x[-1] + NOISE[n - 1])
        x.append(x[-1] - (y[-1] - 1) / (n * b))
    rule = LaiRobbins(slopes, target=1)
    np.testing.assert_allclose(path(rule, lambda x: beta * x, 3.0), x)


@pytest.mark.parametrize(
    ("rule", "x0", "cause"),
    [
        (LaiRobbins((-1, 1)), 0.0, "without 0"),
        (LaiRobbins((2, 1)), 0.0, "slopes"),
        (LaiRobbins((1, 2)), [0.0, 0.0], "use Wei"),
        (AndersonTaylor(1, 1), 1.0, "less than"),
    ],
)
def test_bad_settings_are_named(rule, x0, cause):
    with pytest.raises(ValueError, match=cause):
        simulate(rule, lambda x, _: x, x0, 5)
