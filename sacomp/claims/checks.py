"""The verdicts."""

import builtins
from collections.abc import Mapping
from typing import get_args

import numpy as np

from sacomp.claims.estimates import Estimate
from sacomp.claims.report import Check, Kind


class ClaimError(AssertionError):
    """Theory and simulation disagree."""


def equal(
    id: str,
    sentence: str,
    predicted: float,
    measured: Estimate,
    *,
    rejects: Mapping[str, float] | None = None,
    bias: float = 0.0,
    kind: Kind = "exact",
    headline: bool = False,
) -> None:
    """Check that the predicted value lies within the measurement's limits.

    Parameters
    ----------
    id, sentence : str
        The check's name, such as ``"RM-2a"``, and what it asserts, in plain text.
    predicted : float
        The value from theory.
    measured : Estimate
        The value from simulation.
    rejects : dict of str to float
        Named wrong values, which the same test must refuse. This shows its power.
        It may be left out only for a headline, or for an identity up to rounding.
    bias : float
        An allowance for finite-n bias, where only a limit is known.
    kind : "exact", "limit", "bound", "control" or "observation"
        A control breaks an assumption, and checks that the conclusion fails.
    headline : bool
        Also require that the tolerance be within 10% of the prediction.
    """
    wrong = dict(rejects or {})
    if not (wrong or headline) and (measured.error > 0 or bias > 0):
        raise ValueError(f"{id}: name a wrong value in rejects=, to show its power")
    if bias > 0 and kind == "exact":
        raise ValueError(f"{id}: an exact value needs no allowance for bias")
    low, high = measured.low - bias, measured.high + bias
    tolerance = max(measured.value - low, high - measured.value)
    margins = [max(low - value, value - high) for value in wrong.values()]
    faults = [
        f"the test is too weak to reject {name}"
        for name, margin in zip(wrong, margins, strict=True)
        if not margin > 0
    ]
    if headline and not tolerance <= 0.1 * abs(predicted):
        faults.append("the tolerance exceeds 10% of the prediction")
    if not low <= predicted <= high:
        faults = ["the prediction lies outside the tolerance"]
    _conclude(
        Check(
            *(id, sentence, kind, (predicted, predicted), measured, tolerance),
            *(min(margins, default=np.inf), tuple(faults), bias, wrong, headline),
        )
    )


def between(
    id: str,
    sentence: str,
    low: float,
    high: float,
    measured: Estimate,
    *,
    kind: Kind = "observation",
) -> None:
    """Check that the measurement, with all of its tolerance, lies in [low, high].

    So a pass rejects every value outside the range, and a noisy measurement fails.
    """
    margin = np.min([measured.low - low, high - measured.high])  # keeps a NaN
    reaches = [
        reach
        for reach, end in (
            (measured.value - measured.low, low),
            (measured.high - measured.value, high),
        )
        if np.isfinite(end)
    ]
    if not reaches:
        raise ValueError(f"{id}: a range with no finite end cannot fail")
    faults = () if margin >= 0 else ("the measurement is not clearly inside the range",)
    _conclude(
        Check(id, sentence, kind, (low, high), measured, max(reaches), margin, faults)
    )


def at_most(
    id: str, sentence: str, bound: float, measured: Estimate, *, kind: Kind = "bound"
) -> None:
    """Check that the measurement's upper limit does not exceed the bound."""
    between(id, sentence, -np.inf, bound, measured, kind=kind)


def at_least(
    id: str, sentence: str, bound: float, measured: Estimate, *, kind: Kind = "bound"
) -> None:
    """Check that the measurement's lower limit reaches the bound."""
    between(id, sentence, bound, np.inf, measured, kind=kind)


def _conclude(check: Check) -> None:
    if check.kind not in get_args(Kind):
        raise ValueError(f"kind must be one of {get_args(Kind)}, got {check.kind!r}")
    text = repr(check)  # first, because display would swallow an error in it
    # IPython puts display among the builtins.
    getattr(builtins, "display", print)(check)
    if check.faults:
        raise ClaimError(text)
