"""The book's figure style, and the plots that recur.

Theory is dashed black and simulation is coloured. Importing this changes nothing:
a notebook calls :func:`use_style` once.
"""

from sacomp.plotting.figures import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    figure,
    histogram,
    mean_band,
    sample_paths,
    theory,
    use_style,
)
from sacomp.plotting.sliders import Curve, slider

__all__ = [
    "BLUE",
    "GREEN",
    "GREY",
    "ORANGE",
    "PURPLE",
    "RED",
    "Curve",
    "figure",
    "histogram",
    "mean_band",
    "sample_paths",
    "slider",
    "theory",
    "use_style",
]
