"""A factor model's prior and constraints, moved to the scale of its standardised data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.arguments import number, per_name
from mcmcfit._inputs.constraints import Constraints, prior_table, table_constraints
from mcmcfit._types import Array
from mcmcfit.models.measurement.factors._data import FactorData

CONTINUOUS_PRECISION, ORDINAL_PRECISION, INTERCEPT_PRECISION = 1.0, 0.25, 0.04
VARIANCE_SCALE = 0.15
FARTHEST = 1e6  # standard deviations of the data, for any value that the user gives


@dataclass(frozen=True)
class Choices:
    """The user's arguments, as the public functions describe them."""

    lambda_constraints: Any
    l0: Any
    L0: Any
    a0: Any = 1
    b0: Any = None
    gap_rate: Any = 0
    std_mean: bool = True
    std_var: bool = True
    intercept: bool = True  # whether tables and constraints have an index 0


@dataclass(frozen=True)
class FactorPrior:
    """Tables are (variable, intercept and loadings). The user's cell is shift + unit * ours."""

    constraints: Constraints
    given: Constraints  # in the user's units
    mean: Array
    precision: Array
    variance_shapes: Array
    variance_scales: Array
    gap_rate: float
    shift: Array
    units: Array
    hidden: Array  # intercepts that centring fixes at 0
    texts: list[str]


def factor_prior(
    data: FactorData, names: tuple[str, ...], factors: int, choices: Choices
) -> FactorPrior:
    """`names` are in the user's order, and the result is in the data's."""
    order, ordinal, part = data.order, data.levels > 0, slice(data.continuous)
    given = table_constraints(
        "lambda_constraints",
        choices.lambda_constraints,
        names,
        factors,
        intercept=choices.intercept,
    )[order]
    units = np.ones((len(order), 1)) if choices.std_var else data.sds[:, None]
    if not 1e-100 < units.min() <= units.max() < 1e100:
        raise InputError("The variables' spreads are too extreme to square; use std_var=True.")
    shift = np.zeros(given.values.shape)
    shift[:, 0] = 0 if choices.std_mean else data.means
    centred = ~ordinal & choices.std_mean
    if (wrong := centred & (given.fixed | (given.signs != 0))[:, 0]).any():
        raise InputError(
            f"lambda_constraints has the intercept of {listed(np.array(names)[order[wrong]])}, "
            "which centring removes. Drop that constraint, or give std_mean=False."
        )
    # The mean of the observed cells is biased unless they are missing completely at random.
    hidden = np.zeros(shift.shape, bool)
    hidden[:, 0] = centred & data.seen.all(1)
    mean = (prior_table("l0", choices.l0, names, factors, choices.intercept)[order] - shift) / units
    precision = prior_table("L0", choices.L0, names, factors, choices.intercept)[order] * units**2
    mean[centred, 0] = precision[centred, 0] = np.nan
    usual = np.where(ordinal, ORDINAL_PRECISION, CONTINUOUS_PRECISION)[:, None].repeat(
        factors + 1, 1
    )
    usual[:, 0] = INTERCEPT_PRECISION
    precision = np.where(np.isnan(precision), usual, precision)
    _require_proper(precision, ordinal & ~given.fixed[:, 1:].all(1), given.fixed)
    values = np.where(hidden, 0, (given.values - shift) / units)
    if (abs(values) > FARTHEST).any() or ((abs(mean) > FARTHEST) & (precision > 0)).any():
        raise InputError(
            "lambda_constraints or l0 has a value over a million standard deviations from the "
            "data. Check its units, and whether std_mean and std_var are as you mean."
        )
    continuous = [names[j] for j in np.sort(order[part])]
    rank = np.argsort(np.argsort(order[part]))
    shapes = per_name("a0", choices.a0, continuous, 1)[rank] / 2
    b0 = {} if choices.b0 is None else choices.b0
    scales = per_name("b0", b0, continuous, np.nan)[rank] / units[part, 0] ** 2
    scales = np.where(np.isnan(scales), VARIANCE_SCALE, scales) / 2
    if (shapes < 0).any() or (scales <= 0).any():
        raise InputError(
            "a0 must be at least 0 and b0 above 0: with b0=0 the posterior is improper, and a "
            "variance sinks to zero. Leave both out for a default that is scaled to the data."
        )
    return FactorPrior(
        Constraints(values, given.signs),
        given,
        np.nan_to_num(mean),
        precision,
        shapes,
        scales,
        number("gap_rate", choices.gap_rate, least=0),
        shift,
        units,
        hidden,
        _texts(data, choices),
    )


def _require_proper(precision: Array, ordinal: Array, fixed: Array) -> None:
    if (precision < 0).any():
        raise InputError("L0 is a precision (an inverse variance), so it must not be negative.")
    if ((precision == 0) & ~fixed)[ordinal, 1:].any():
        raise InputError(
            "L0=0 leaves the posterior improper: an ordinal variable's loading can grow without "
            f"bound. Give L0 above 0, or leave it out for {ORDINAL_PRECISION}."
        )


def _texts(data: FactorData, choices: Choices) -> list[str]:
    def shown(value: Any, name: str) -> str:
        return f"{float(value):g}" if np.isscalar(value) else name  # type: ignore[arg-type]

    spread = "1" if choices.std_var else "var(x)"
    mean = "0" if choices.l0 is None else shown(choices.l0, "l0")
    texts = []
    if choices.L0 is None:
        kinds = {
            "continuous": spread * (data.continuous > 0),
            "ordinal": f"{1 / ORDINAL_PRECISION:g}" * bool(data.levels.any()),
        }
        both = all(kinds.values())
        texts += [
            f"loadings ~ N({mean}, {variance})" + f" if {kind}" * both
            for kind, variance in kinds.items()
            if variance
        ]
        if data.levels.any() or data.holed or not choices.std_mean:
            texts.append(f"intercepts ~ N({mean}, {1 / INTERCEPT_PRECISION:g})")
            if data.continuous and not (choices.std_mean and choices.std_var):
                texts[-1] += " on the standardised scale"
    elif shown(choices.L0, "L0") == "0":
        texts.append("Lambda flat")
    else:
        texts.append(f"Lambda ~ N({mean}, 1 / {shown(choices.L0, 'L0')})")
    if data.continuous:
        usual = f"{VARIANCE_SCALE}" + " var(x)" * (not choices.std_var)
        scale = usual if choices.b0 is None else shown(choices.b0, "b0")
        texts.append(f"Psi ~ IG({shown(choices.a0, 'a0')} / 2, {scale} / 2)")
    if len(data.gap_owners):
        rate = shown(choices.gap_rate, "")
        texts.append(f"gaps in gamma ~ Exponential({rate})" if rate != "0" else "gamma flat")
    return texts
