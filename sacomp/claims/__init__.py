"""Checks that can fail: a sentence of theory, a number, and a simulation of it.

First summarise the simulation with :func:`mean`, :func:`share`, :func:`median`,
:func:`bootstrap` or :func:`computed`. Then hold it against the theory with
:func:`equal`, :func:`at_most`, :func:`at_least` or :func:`between`. Each of those
shows its verdict, and raises :class:`ClaimError` if the verdict is no.
"""

from sacomp.claims.checks import ClaimError, at_least, at_most, between, equal
from sacomp.claims.estimates import (
    FALSE_ALARM,
    Estimate,
    bootstrap,
    computed,
    log_slope,
    mean,
    median,
    ratio,
    share,
)
from sacomp.claims.report import Check
from sacomp.claims.seeds import chapter_rng

__all__ = [
    "FALSE_ALARM",
    "Check",
    "ClaimError",
    "Estimate",
    "at_least",
    "at_most",
    "between",
    "bootstrap",
    "chapter_rng",
    "computed",
    "equal",
    "log_slope",
    "mean",
    "median",
    "ratio",
    "share",
]
