"""MCMCpack's distributions, under its names and parameterisations.

Each `d` function is a density, or with `log=True` its log, and is 0 outside the support. Each `r`
function draws, from a `seed` that may be a NumPy generator, such as the one that `gibbs` passes.
"""

import bisect
import math
from typing import Any

import numpy as np
import pandas as pd
import scipy

from mcmcfit._engine.settings import whole_number
from mcmcfit._errors import InputError
from mcmcfit._inputs.arguments import finite_array, number
from mcmcfit._types import Array

__all__ = [
    "ddirichlet",
    "dinvgamma",
    "diwish",
    "dnoncenhypergeom",
    "dwish",
    "rdirichlet",
    "rinvgamma",
    "riwish",
    "rnoncenhypergeom",
    "rwish",
    "vech",
    "xpnd",
]


def ddirichlet(x: Any, alpha: Any, log: bool = False) -> Any:
    """The Dirichlet density of a point of the simplex, or of each row of `x`."""
    points, shapes = finite_array("x", x), _positive("alpha", alpha)
    if points.shape[-1:] != shapes.shape[-1:] or not shapes.ndim:
        raise InputError(f"x has shape {points.shape}, but needs one column for each alpha.")
    # SciPy's own density refuses points off the simplex.
    constant = scipy.special.gammaln(shapes.sum(-1)) - scipy.special.gammaln(shapes).sum(-1)
    inside = (points >= 0).all(-1) & (abs(points.sum(-1) - 1) < 1e-8)
    logs = constant + scipy.special.xlogy(shapes - 1, abs(points)).sum(-1)
    return _density(np.where(inside, logs, -np.inf), log)


def rdirichlet(n: int, alpha: Any, seed: Any = None) -> Array:
    """`n` Dirichlet draws, one to a row."""
    shapes = _positive("alpha", alpha)
    if shapes.ndim != 1:
        raise InputError(f"alpha must be a vector, but has shape {shapes.shape}.")
    return np.random.default_rng(seed).dirichlet(shapes, whole_number("n", n, 0))


def dinvgamma(x: Any, shape: Any, scale: Any = 1, log: bool = False) -> Any:
    """The inverse gamma density, whose mean is scale / (shape - 1)."""
    shape, scale = _positive("shape", shape), _positive("scale", scale)
    points = finite_array("x", x)
    # SciPy's own takes twice as long over one point, as a sampler asks for it.
    rates = scale / np.where(points > 0, points, 1)
    logs = (shape + 1) * np.log(rates) - rates - np.log(scale) - scipy.special.gammaln(shape)
    return _density(np.where(points > 0, logs, -np.inf), log)


def rinvgamma(n: int, shape: Any, scale: Any = 1, seed: Any = None) -> Array:
    """`n` inverse gamma draws."""
    rng, size = np.random.default_rng(seed), whole_number("n", n, 0)
    return _positive("scale", scale) / rng.standard_gamma(_positive("shape", shape), size)


def dwish(W: Any, v: float, S: Any, log: bool = False) -> float:
    """The Wishart density of the matrix `W`, with `v` degrees of freedom and mean v S."""
    return _matrix_density(scipy.stats.wishart, W, *_wishart(v, S), log)


def rwish(v: float, S: Any, seed: Any = None) -> Array:
    """One Wishart matrix."""
    return np.atleast_2d(scipy.stats.wishart.rvs(*_wishart(v, S), 1, np.random.default_rng(seed)))


def diwish(W: Any, v: float, S: Any, log: bool = False) -> float:
    """The inverse Wishart density of the p by p matrix `W`, whose mean is S / (v - p - 1)."""
    return _matrix_density(scipy.stats.invwishart, W, *_wishart(v, S), log)


def riwish(v: float, S: Any, seed: Any = None) -> Array:
    """One inverse Wishart matrix."""
    rng = np.random.default_rng(seed)
    return np.atleast_2d(scipy.stats.invwishart.rvs(*_wishart(v, S), 1, rng))


def dnoncenhypergeom(x: Any, n1: int, n2: int, m1: int, psi: float, log: bool = False) -> Any:
    """Fisher's noncentral hypergeometric chance that `x` of `m1` successes fall in the first group.

    The groups have sizes `n1` and `n2` and odds ratio `psi`. `x=None` gives all the chances.
    """
    total, n1, m1, psi = _fisher(n1, n2, m1, psi)
    low, high = max(m1 - total + n1, 0), min(n1, m1)

    def log_weights(k: Array) -> Array:
        cells = [k, n1 - k, m1 - k, total - n1 - m1 + k]
        return k * np.log(psi) - scipy.special.gammaln(np.add(cells, 1)).sum(0)

    # SciPy's chances underflow in the tails. No standard deviation is above sqrt(high - low).
    mode = low + bisect.bisect(
        range(low, high),
        False,
        key=lambda k: psi * (n1 - k) * (m1 - k) < (k + 1) * (total - n1 - m1 + k + 1),
    )
    reach = 10 + 10 * math.isqrt(high - low)
    bulk = np.arange(max(mode - reach, low), min(mode + reach, high) + 1)
    points = np.arange(low, high + 1) if x is None else finite_array("x", x)
    inside = (low <= points) & (points <= high) & (points % 1 == 0)
    logs = log_weights(np.where(inside, points, low)) - np.logaddexp.reduce(log_weights(bulk))
    chances = _density(np.where(inside, logs, -np.inf), log)
    return pd.Series(chances, points) if x is None else chances


def rnoncenhypergeom(n: int, n1: int, n2: int, m1: int, psi: float, seed: Any = None) -> Array:
    """`n` draws from Fisher's noncentral hypergeometric distribution."""
    size, rng = whole_number("n", n, 0), np.random.default_rng(seed)
    return scipy.stats.nchypergeom_fisher.rvs(
        *_fisher(n1, n2, m1, psi), size=size, random_state=rng
    )


def vech(x: Any) -> Array:
    """The lower triangle of a square matrix, column by column; or of each in a stack."""
    matrix = np.asarray(x)
    if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
        raise InputError(f"x must be a square matrix, but has shape {matrix.shape}.")
    columns, rows = np.triu_indices(matrix.shape[-1])
    return matrix[..., rows, columns]


def xpnd(x: Any, nrow: int | None = None) -> Array:
    """The symmetric matrix whose `vech` is `x`; or one for each row of `x`."""
    packed = np.atleast_1d(x)
    size = int((2 * packed.shape[-1]) ** 0.5) if nrow is None else whole_number("nrow", nrow, 1)
    if size * (size + 1) // 2 != packed.shape[-1]:
        raise InputError(
            f"x has {packed.shape[-1]} values, but the lower triangle of {size} rows has "
            f"{size * (size + 1) // 2}."
        )
    matrix = np.empty((*packed.shape[:-1], size, size), packed.dtype)
    columns, rows = np.triu_indices(size)
    matrix[..., rows, columns] = matrix[..., columns, rows] = packed
    return matrix


def _density(logs: Any, log: bool) -> Any:
    return np.asarray(logs if log else np.exp(logs))[()]


def _positive(name: str, value: Any) -> Array:
    array = finite_array(name, value)
    if not (array > 0).all():
        raise InputError(f"{name} must be above 0, not {value!r}.")
    return array


def _wishart(v: float, S: Any) -> tuple[float, Array]:
    scale = np.atleast_2d(finite_array("S", S))
    if not _positive_definite(scale):
        raise InputError("S must be a symmetric, positive definite matrix.")
    return number("v", v, above=len(scale) - 1), scale


def _matrix_density(family: Any, W: Any, v: float, scale: Array, log: bool) -> float:
    matrix = np.atleast_2d(finite_array("W", W))
    if matrix.shape != scale.shape:
        raise InputError(f"W has shape {matrix.shape}, but S has {len(scale)} rows and columns.")
    inside = _positive_definite(matrix)
    return float(_density(family.logpdf(matrix, v, scale) if inside else -np.inf, log))


def _fisher(n1: int, n2: int, m1: int, psi: float) -> tuple[int, int, int, float]:
    n1, n2, m1 = whole_number("n1", n1, 0), whole_number("n2", n2, 0), whole_number("m1", m1, 0)
    if m1 > n1 + n2:
        raise InputError(f"m1={m1} successes cannot exceed the n1 + n2 = {n1 + n2} trials.")
    return n1 + n2, n1, m1, number("psi", psi, above=0)


def _positive_definite(matrix: Array) -> bool:
    if matrix.ndim != 2 or matrix.shape != matrix.T.shape or not (np.diag(matrix) > 0).all():
        return False
    unit = matrix / np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))
    return bool(abs(unit - unit.T).max() < 1e-6 and np.linalg.eigvalsh(unit)[0] > 1e-15)
