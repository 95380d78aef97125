"""The functions that a formula knows without being told, none of which can run other code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import patsy.builtins

from mcmcfit._inputs.columns import as_labels
from mcmcfit._inputs.syntax import MOST_COLUMNS
from mcmcfit._types import Array

Learnt = Callable[..., Array]


@dataclass(frozen=True)
class Factor:
    """Values that are to be read as labels, with what `C` was told about them."""

    values: Any
    contrast: Any = None
    levels: Any = None


def _categorical(values: Any, contrast: Any = None, levels: Any = None) -> Factor:
    if isinstance(values, Factor):
        contrast = values.contrast if contrast is None else contrast
        values, levels = values.values, values.levels if levels is None else levels
    return Factor(values, contrast, levels)


def _as_it_is(values: Any) -> Any:
    return values


def _log(x: Any, base: Any = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _standardize(x: Array, center: bool = True, rescale: bool = True, ddof: int = 0) -> Learnt:
    """As patsy's, which loops over the rows in Python."""
    mean, sd = np.mean(x, 0) if center else 0, np.std(x, 0, ddof=ddof) if rescale else 1
    return lambda new, *_, **__: (new - mean) / sd


def _scale(x: Array, center: bool = True, scale: bool = True) -> Learnt:
    """As in R: the divisor is the root mean square about the centre, with n - 1."""
    mean = np.mean(x, 0) if center else 0
    size = np.sqrt(np.sum((x - mean) ** 2, 0) / (len(x) - 1)) if scale else 1
    return lambda new, *_, **__: (new - mean) / size


def _poly(x: Array, degree: int = 1, raw: bool = False) -> Learnt:
    """Orthonormal polynomials of degree 1 and up, as in R."""
    if degree not in range(1, 21) or degree >= len(as_labels(x).categories):
        raise ValueError("the degree must be 1 to 20, and below the number of distinct values")
    mean, sd = (0, 1) if raw else (x.mean(), x.std())

    def powers(values: Array) -> Array:
        return np.vander((values - mean) / sd, int(degree) + 1, increasing=True)

    basis = np.eye(int(degree) + 1)
    if not raw:
        root = np.linalg.qr(powers(x), mode="r")
        basis = np.linalg.inv(root) * np.sign(np.diag(root))
    return lambda new, *_, **__: powers(new) @ basis[:, 1:]


def from_patsy(transform: Any) -> Callable[..., Learnt]:
    """One of patsy's stateful transforms, in the form of `LEARNERS`."""

    def learn(*arguments: Any, **keywords: Any) -> Learnt:
        if (keywords.get("df") or 0) > MOST_COLUMNS:
            raise ValueError(f"df is above the limit of {MOST_COLUMNS:,} columns")
        state = transform.__patsy_stateful_transform__()
        state.memorize_chunk(*arguments, **keywords)
        state.memorize_finish()

        def apply(new: Array, *others: Any, **named: Any) -> Array:
            try:
                return state.transform(new, *others, **named)
            except NotImplementedError:  # only bs() raises it, and only for this
                low = keywords.get("lower_bound", arguments[0].min())
                high = keywords.get("upper_bound", arguments[0].max())
                raise ValueError(
                    f"{new[(new < low) | (new > high)][0]:g} is outside the spline's range, "
                    f"{low:g} to {high:g}. Fit with a wider lower_bound= and upper_bound=, or "
                    "with cr(), which extends as a straight line"
                ) from None

        return apply

    return learn


# Each learns from the fitted rows, and returns the function that is applied to any rows.
LEARNERS: dict[str, Callable[..., Learnt]] = {
    "standardize": _standardize,
    "scale": _scale,
    "poly": _poly,
    **{name: from_patsy(getattr(patsy, name)) for name in ("center", "bs", "cr", "cc", "te")},
}

_SHARED = """abs sign sqrt exp expm1 log2 log10 log1p sin cos tan sinh cosh tanh floor ceil round
    mean median min max sum quantile"""
_NUMPY_ONLY = """log absolute square cbrt power exp2 arcsin arccos arctan arcsinh arctanh rint
    minimum maximum clip where digitize isin logical_and logical_or logical_not percentile std var
    nanmean nanstd pi e inf"""
NUMPY = {name: getattr(np, name) for name in (_SHARED + " " + _NUMPY_ONLY).split()}

LABELLERS: dict[str, Any] = {
    "C": _categorical,
    "factor": lambda values, levels=None: _categorical(values, None, levels),
    "relevel": lambda values, ref: _categorical(values, patsy.Treatment(ref)),
}
FUNCTIONS: dict[str, Any] = {
    **{name: NUMPY[name] for name in _SHARED.split()},
    **{name: getattr(patsy, name) for name in ("Treatment", "Sum", "Poly", "Helmert", "Diff")},
    **LABELLERS,
    **LEARNERS,
    "I": _as_it_is,
    "offset": _as_it_is,
    "as_numeric": lambda values: np.asarray(values, float),
    "c": lambda *values: list(values),
    "log": _log,
    "sd": lambda x: np.std(x, ddof=1),
    "ifelse": np.where,
    "pmin": np.minimum,
    "pmax": np.maximum,
    "ceiling": np.ceil,
    "pi": np.pi,
    "int": int,
    "float": float,
    "bool": bool,
    "str": str,
}

_ATTRIBUTES = """mean median min max sum quantile std var abs round clip isin between astype
    dt year quarter month day dayofweek hour days"""
# Of a column. Each works row by row or gives one number, and none takes a function.
ATTRIBUTES = frozenset(_ATTRIBUTES.split())
