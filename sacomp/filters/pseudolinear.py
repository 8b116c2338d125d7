"""The steps from which ARMAX identification and self-tuning control are built.

Each kernel moves many paths at once. The path is the last axis, indexed by i, so
that the inner loops vectorise; only the least-squares triangles have it first.
"""

import numpy as np

from sacomp._compile import Floats, kernel
from sacomp.filters.least_squares import add_row, gain, solve


def new_triangles(information: Floats, n_paths: int) -> Floats:
    """A triangle for each path, with this diagonal information matrix."""
    return np.tile(np.diag(np.append(information, 0.0)), (n_paths, 1, 1))


@kernel
def subtract_prediction(y: Floats, theta: Floats, phi: Floats, out: Floats) -> None:
    """out = y - theta' phi."""
    for i in range(len(out)):
        out[i] = y[i]
    for j in range(len(theta)):
        for i in range(len(out)):
            out[i] -= theta[j, i] * phi[j, i]


@kernel
def push(lags: Floats, newest: Floats) -> None:
    """Age each lag by one step, and put the newest value in front."""
    for j in range(len(lags) - 1, 0, -1):
        for i in range(len(newest)):
            lags[j, i] = lags[j - 1, i]
    if len(lags):
        for i in range(len(newest)):
            lags[0, i] = newest[i]


@kernel
def divide_by_c(psi: Floats, phi: Floats, c: Floats) -> None:
    """psi_n = phi_n - sum c_k psi_{n-k}, where psi[k] holds psi_{n-k}."""
    p, n_paths = phi.shape
    for j in range(p):
        for k in range(len(c), 0, -1):
            for i in range(n_paths):
                psi[k, j, i] = psi[k - 1, j, i]
        for i in range(n_paths):
            psi[0, j, i] = phi[j, i]
        for k in range(len(c)):
            for i in range(n_paths):
                psi[0, j, i] -= c[k, i] * psi[k + 1, j, i]


@kernel
def is_stable(c: Floats) -> bool:
    """Whether 1 + c_1 z + ... has no zero with |z| <= 1. Overwrites c."""
    for m in range(len(c) - 1, -1, -1):  # the Schur-Cohn test lowers the degree
        k = c[m]
        if not abs(k) < 1.0:
            return False
        for j in range((m + 1) // 2):
            low, high = c[j], c[m - 1 - j]
            c[j] = (low - k * high) / (1.0 - k * k)
            c[m - 1 - j] = (high - k * low) / (1.0 - k * k)
    return True


@kernel
def gradient_step(
    theta: Floats, gamma: Floats, phi: Floats, error: Floats, alpha: float
) -> None:
    """gamma += |phi|^2, and then theta += (alpha / gamma) phi error."""
    p, n_paths = phi.shape
    for j in range(p):
        for i in range(n_paths):
            gamma[i] += phi[j, i] ** 2
    for j in range(p):
        for i in range(n_paths):
            theta[j, i] += alpha / gamma[i] * phi[j, i] * error[i]


@kernel
def add_rows(triangles: Floats, psi: Floats, error: Floats, cap: float) -> None:
    """Regress the error on psi. From an estimate of zero this gives Gamma psi error.

    A row whose leverage would exceed `cap` is scaled down to it, `error` included.
    """
    p, n_paths = psi.shape
    scratch = np.empty((2, p + 1))
    row, spare = scratch[0], scratch[1]
    for i in range(n_paths):
        for j in range(p):
            row[j] = psi[j, i]
        row[p] = error[i]
        leverage = gain(triangles[i], row, spare) if cap < np.inf else 0.0
        if leverage > cap:
            row *= np.sqrt(cap / leverage)
            error[i] = row[p]
        add_row(triangles[i], row)


@kernel
def take_step(theta: Floats, triangles: Floats, nc: int) -> None:
    """Add the triangles' estimates to theta, and set them back to zero.

    A step is refused if it would make theta's last nc entries an unstable C.
    """
    p, n_paths = theta.shape
    step, c = np.empty(p), np.empty(nc)
    for i in range(n_paths):
        solve(triangles[i], step)
        for k in range(nc):
            c[k] = theta[p - nc + k, i] + step[p - nc + k]
        allowed = is_stable(c)
        for j in range(p):
            theta[j, i] += step[j] if allowed else 0.0
            triangles[i, j, p] = 0.0
