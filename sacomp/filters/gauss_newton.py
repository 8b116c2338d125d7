"""The batch fit of an ARMAX model, made of passes of the recursion held still."""

import numpy as np

from sacomp._compile import Floats
from sacomp.filters.identify import FROZEN, Fit, Orders, learn, new_fit
from sacomp.filters.least_squares import solve
from sacomp.filters.pseudolinear import is_stable

_DAMPING = 1e-13  # keeps rounding error out of directions that the data leave open


def batch_fit(y: Floats, u: Floats, orders: Orders, intercept: bool) -> Fit:
    """Minimise the sum of squared residuals by Gauss-Newton, from the ARX fit.

    y and u are columns, of shape (n, 1). Each step is halved until C is stable and
    the sum falls. Recursive maximum likelihood can go on from the result.
    """
    na, nb, nc, _ = orders
    sizes = len(y), np.sum(y * y), np.sum(u * u), np.sum(y * y)
    damping = _DAMPING * np.repeat(sizes, [int(intercept), na, nb, nc])
    first_c = len(damping) - nc

    def sweep(theta: Floats) -> tuple[Fit, Floats]:
        """The state after a pass with theta held fixed, and the step from theta."""
        p, step = len(theta), np.empty(len(theta))
        fit = new_fit(theta, damping[:p], p - first_c, 1)
        learn(fit, y, u, orders.reach, orders._replace(nc=p - first_c), FROZEN, 1.0)
        solve(fit.triangles[0], step)
        fit.triangles[0, :p, p] = 0.0
        return fit, step

    fit, step = sweep(np.append(sweep(np.zeros(first_c))[1], np.zeros(nc)))
    for _ in range(100):
        for share in 0.5 ** np.arange(30):
            theta = fit.theta[:, 0] + share * step
            if is_stable(theta[first_c:].copy()):
                trial, next_step = sweep(theta)
                if trial.squares[0] <= fit.squares[0]:
                    break
        else:
            return fit
        if fit.squares[0] - trial.squares[0] <= 1e-9 * fit.squares[0]:
            return trial
        fit, step = trial, next_step
    return fit
