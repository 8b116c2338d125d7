"""Stochastic approximation: the algorithms of a book that checks itself."""

import lazy_loader

# The public names are in __init__.pyi. Each loads on first use, which keeps
# scikit-learn and matplotlib out of programs that do not need them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
