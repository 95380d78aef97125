"""The priors of a regression with group effects."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from mcmcfit._errors import InputError
from mcmcfit._inputs.arguments import number, precision_matrix
from mcmcfit._inputs.design import Design
from mcmcfit._inputs.marginals import Marginal, variance_prior
from mcmcfit._inputs.priors import WEAK_WIDTH, Normal, Prior, regression_prior, weak_normal
from mcmcfit._types import Array
from mcmcfit.models.regression._coordinates import triangle

# With 2, each sd is half-t and each correlation uniform (Huang and Wand 2013).
HALF_T_DF = 2


@dataclass(frozen=True)
class Choices:
    """The arguments that set the priors, as the user gave them."""

    b0: Any
    B0: Any
    r: Any
    R: Any
    c0: Any
    d0: Any
    prior: Any


@dataclass(frozen=True)
class CovariancePrior:
    """On the effects divided by `effect_basis`: inverse Wishart, or with no `scale` the default."""

    effect_basis: Array
    df: float
    scale: Array | None
    text: str
    intercept: int | None  # its place among the random terms


def covariance_prior(design: Design, choices: Choices, unit: float) -> CovariancePrior:
    """`unit` is a typical change in the linear predictor."""
    terms = design.matrix_names["random"]
    root = weak_normal(design.rows.matrices["random"], design.rows.weights, unit=unit)[0]
    basis, intercept = np.linalg.inv(root), 0 if terms[0] == "Intercept" else None
    if choices.r is None and choices.R is None:
        text = "VCV half-t sds, scaled to the data" + ", and uniform correlations" * (
            len(terms) > 1
        )
        return CovariancePrior(basis, HALF_T_DF + len(terms) - 1, None, text, intercept)
    if choices.r is None or choices.R is None:
        raise InputError("VCV is inverse Wishart(r, r R), so give both r and R, or neither.")
    df = number("r", choices.r, above=len(terms) - 1)
    invalid = "R is a guess at VCV, so it must be symmetric and positive definite."
    try:
        guess = precision_matrix("R", choices.R, terms)
        factor = root @ np.linalg.cholesky(df * guess)
    except np.linalg.LinAlgError:
        raise InputError(invalid) from None
    except InputError as error:
        raise InputError(invalid if "semi-definite" in str(error) else str(error)) from None
    text = f"VCV inverse Wishart({df:.3g}, {df:.3g} R)"
    return CovariancePrior(basis, df, factor @ factor.T, text, intercept)


def half_t_variance(unit: float) -> Marginal:
    """A variance whose sd has the prior of a group's sd."""
    shapes, scale = (0.5, HALF_T_DF / 2), HALF_T_DF * (WEAK_WIDTH * unit) ** 2
    return Marginal(
        f"half-t({HALF_T_DF}, scale {WEAK_WIDTH * unit:.3g}) on its root",
        "beta prime",
        0.0,
        scale,
        *shapes,
        lower=0.0,
        log_constant=-np.log(scale) - scipy.special.betaln(*shapes),
    )


def parameter_prior(
    design: Design,
    choices: Choices,
    weights: Array,
    level: float,
    unit: float,
    variance: Marginal | None,
) -> tuple[Prior, list[str]]:
    """On the coefficients and any sigma2, whose default is `variance`; and notes.

    The linear predictor is thought to lie within a few `unit`s of `level`.
    """
    x, given, notes = design.rows.x, choices.prior, []
    terms = design.matrix_names["random"]
    entries = tuple(f"VCV[{first}, {second}]" for first in terms for second in terms)
    named = set(given) if isinstance(given, Mapping) else set()
    if named & set(entries):
        raise InputError("prior cannot set single entries of VCV. Give r and R.")
    if choices.c0 is not None or choices.d0 is not None:
        if variance is None:
            raise InputError("c0 and d0 set the prior of sigma2, which needs overdispersion=True.")
        if "sigma2" in named:
            raise InputError("c0, d0 and prior would both set the prior of sigma2; drop one.")
        variance = variance_prior(*(0 if v is None else v for v in (choices.c0, choices.d0)))

    def weak() -> Normal:
        return weak_normal(x, weights, unit=unit, level=level)

    def build(b0: Any, B0: Any, prior: Any) -> Prior:
        further = {} if variance is None else {"sigma2": variance}
        return regression_prior(design.names, b0, B0, prior, weak, further)

    belief = build(choices.b0, 0 if choices.B0 is None else choices.B0, given)
    if choices.B0 is None and (given is None or isinstance(given, Mapping)):
        normal = _invariant_normal(x, weights, level, unit)
        if normal is None:
            notes.append("Some terms are collinear, so only the prior tells them apart.")
        root, centre = normal or weak()
        if named & set(design.names):
            inverse = np.linalg.inv(root)
            belief = build(inverse @ centre, 1 / (inverse**2).sum(1), given)
        else:
            belief = replace(belief, root=root, centre=centre)
        text = re.sub("(?<=coefficients ).*", "wide normal, scaled to the data", belief.normal_text)
        belief = replace(belief, normal_text=text)
    size = len(design.names)
    return replace(belief, names=(*design.names, *entries, *belief.names[size:])), notes


def _invariant_normal(x: Array, weights: Array, level: float, unit: float) -> Normal | None:
    """Zellner's g prior, which no recoding of the terms changes; None if they are collinear."""
    root = triangle(x[:, :-1], x[:, -1], weights)
    if (abs(np.diag(root)) <= 1e-9 * np.linalg.norm(root, axis=0)).any():
        return None
    centre = scipy.linalg.solve_triangular(root, level * (weights @ x), trans="T")
    scale = np.sqrt(weights.sum()) * WEAK_WIDTH * unit
    return root / scale, centre / scale
