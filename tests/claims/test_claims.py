import builtins

import numpy as np
import pytest
from scipy import stats

from sacomp import claims
from sacomp.claims import ClaimError, Estimate

NEAR_ONE = Estimate(1.0123456, 0.0142, 0.955, 1.069)
DRAWS = {
    "normal": (lambda rng, size: rng.standard_normal(size) + 1),
    "squared normal": (lambda rng, size: rng.standard_normal(size) ** 2),
}


def misses(estimates, truth):
    return sum(not e.low <= truth <= e.high for e in estimates)


@pytest.mark.parametrize(
    ("law", "replicates", "most"),
    [("normal", 60, 6), ("squared normal", 1000, 6), ("squared normal", 60, 30)],
)
def test_false_alarms_of_a_mean_are_rare(law, replicates, most):
    # The nominal rate gives 1.3 of 20,000. Small skewed samples fall short of it.
    rng = np.random.default_rng(0)
    means = (claims.mean(DRAWS[law](rng, replicates)) for _ in range(20_000))
    assert misses(means, 1.0) <= most


@pytest.mark.parametrize("p", [0.003, 0.1, 0.5, 0.97])
def test_the_exact_false_alarm_rate_of_a_share_is_nominal_or_less(p):
    n = 300
    shares = [claims.share(np.arange(n) < k) for k in range(n + 1)]
    missed = [not e.low <= p <= e.high for e in shares]
    rate = stats.binom.pmf(np.arange(n + 1), n, p) @ missed
    assert claims.FALSE_ALARM / 50 < rate <= claims.FALSE_ALARM


def test_the_limits_of_a_median_are_the_tightest_order_statistics():
    estimate = claims.median(np.arange(200))
    assert estimate.low + estimate.high == 199
    below = stats.binom.cdf([estimate.low, estimate.low + 1], 200, 0.5)
    assert below[0] <= claims.FALSE_ALARM / 2 < below[1]


def test_a_check_has_the_power_that_its_error_implies():
    rng = np.random.default_rng(1)
    means = [claims.mean(rng.standard_normal(400)) for _ in range(500)]
    assert misses(means, 8 / 20) == 500
    assert 180 < misses(means, 4 / 20) < 290


def test_bootstrap_errors_match_the_delta_method():
    rng = np.random.default_rng(2)
    a, b = rng.normal(4, 1, (2, 2000))
    ratio = claims.ratio(a, b)
    assert ratio.error == pytest.approx(np.sqrt(2 / 16 / 2000), rel=0.15)
    slope = claims.log_slope([1, 100], np.column_stack([a, b / 10]))
    assert slope.low < -0.5 < slope.high
    assert slope.error == pytest.approx(ratio.error / np.log(100), rel=0.05)


def test_a_true_claim_shows_only_the_digits_its_error_supports(capsys):
    claims.equal("T-1", "It is one.", 1.0, NEAR_ONE, headline=True)
    text = " ".join(capsys.readouterr().out.split())
    assert text == (
        "T-1 (exact): holds It is one. "
        "predicted 1.000, measured 1.012, standard error 0.014, tolerance 0.057"
    )


def test_rounding_error_is_never_shown(capsys):
    for gap in 3e-15, -8e-14, 0.0:
        claims.equal("T-2", "An identity.", 0.0, claims.computed(gap))
        claims.at_most("T-3", "A small gap.", 1e-6, claims.computed(gap))
    lines = capsys.readouterr().out.splitlines()
    assert lines == lines[: len(lines) // 3] * 3


@pytest.mark.parametrize(
    ("predicted", "options", "reason"),
    [
        (1.1, {"rejects": {"two": 2}}, "outside the tolerance"),
        (np.nan, {"rejects": {"two": 2}}, "outside the tolerance"),
        (1.0, {"rejects": {"a near miss": 1.05}}, "too weak to reject a near miss"),
        (1.0, {"headline": True, "bias": 0.05, "kind": "limit"}, "exceeds 10%"),
    ],
)
def test_a_false_or_powerless_claim_raises(predicted, options, reason):
    with pytest.raises(ClaimError, match=reason):
        claims.equal("T-4", "", predicted, NEAR_ONE, **options)


def test_an_allowance_for_bias_widens_the_tolerance_by_that_much():
    options = {"rejects": {"two": 2}, "kind": "limit"}
    claims.equal("T-5", "", 1.1, NEAR_ONE, bias=np.float64(0.032), **options)
    with pytest.raises(ClaimError):
        claims.equal("T-5", "", 1.1, NEAR_ONE, bias=0.03, **options)


def test_a_bound_must_clear_the_whole_tolerance():
    claims.between("T-6", "", 0.95, 1.07, NEAR_ONE)
    with pytest.raises(ClaimError):
        claims.at_most("T-6", "", 1.05, NEAR_ONE)
    with pytest.raises(ClaimError):
        claims.at_least("T-6", "", 0.96, NEAR_ONE)


@pytest.mark.parametrize("summary", [claims.mean, claims.median])
@pytest.mark.parametrize("check", [claims.at_most, claims.at_least])
def test_a_missing_value_fails_a_claim(summary, check):
    bound = 1e9 if check is claims.at_most else -1e9
    with pytest.raises(ClaimError):
        check("T-7", "", bound, summary(np.r_[np.arange(99.0), np.nan]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: claims.mean(np.ones(59)), "60 replicates"),
        (lambda: claims.mean(np.ones((60, 2))), "one value a replicate"),
        (lambda: claims.share(np.arange(60)), "true or false"),
        (lambda: claims.equal("T", "", 1, NEAR_ONE), "name a wrong value"),
        (lambda: claims.equal("T", "", 1, NEAR_ONE, headline=True, bias=1), "exact"),
        (lambda: claims.at_most("T", "", np.inf, NEAR_ONE), "cannot fail"),
        (lambda: claims.at_most("T", "", 2, NEAR_ONE, kind="hunch"), "kind must"),
    ],
)
def test_a_malformed_check_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_text_stays_text_on_the_page(monkeypatch):
    shown = []
    monkeypatch.setattr(builtins, "display", shown.append, raising=False)
    claims.equal('"><i>', "<i> & x", 1.0, NEAR_ONE, rejects={"<i>": 2})
    data, metadata = shown[0]._repr_mimebundle_()
    assert "<i>" not in data["text/html"]
    assert metadata["claim"]["sentence"] == "<i> & x"


def test_the_seed_depends_on_the_chapter_and_the_shift(monkeypatch):
    monkeypatch.delenv("SACOMP_SEED", raising=False)
    first = claims.chapter_rng("a").random()
    assert first == claims.chapter_rng("a").random() != claims.chapter_rng("b").random()
    monkeypatch.setenv("SACOMP_SEED", "1")
    assert claims.chapter_rng("a").random() != first
