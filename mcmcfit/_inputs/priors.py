"""A regression's prior, from `b0`, `B0` and `prior`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mcmcfit._errors import InputError, suggestion
from mcmcfit._inputs.arguments import per_name, precision_matrix, precision_root
from mcmcfit._inputs.marginals import Marginal, from_scipy
from mcmcfit._inputs.prior_function import PriorFunction
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.prior import PriorDensity
from mcmcfit._types import Array

ByName: TypeAlias = ArrayLike | Mapping[str, float] | pd.Series | pd.DataFrame
PriorChoice: TypeAlias = Literal["weak"] | Mapping[str, Any] | Callable[[Array], float] | None
# The normal whose log density is -|root @ coefficients - centre|^2 / 2, as (root, centre).
Normal: TypeAlias = tuple[Array, Array]

WEAK_WIDTH = 2.5


@dataclass(frozen=True)
class Prior:
    """The product of a normal on the coefficients, `marginals` by name, and a `function`."""

    names: tuple[str, ...]
    root: Array
    centre: Array
    normal_text: str
    marginals: dict[str, Marginal] = field(default_factory=dict)
    function: PriorFunction | None = None

    @property
    def coefficients(self) -> int:
        return self.root.shape[1]

    @property
    def has_user_function(self) -> bool:
        return self.function is not None and self.function.function is not None

    @property
    def texts(self) -> list[str]:
        """For the printout."""
        own = [f"{name} {marginal.text}" for name, marginal in self.marginals.items()]
        return [*filter(None, [self.normal_text]), *own]

    @property
    def density(self) -> Blueprint[PriorDensity]:
        rows = [marginal.row(self.names.index(name)) for name, marginal in self.marginals.items()]
        return Blueprint(
            PriorDensity,
            width=len(self.names),
            root=self.root,
            centre=self.centre,
            marginals=np.reshape(rows, (-1, 8)),
            function=self.function,
        )

    @property
    def spring(self) -> Normal:
        """A normal that holds the coefficients in just the directions that this prior does."""
        own = [(self.names.index(name), marginal) for name, marginal in self.marginals.items()]
        own = [(j, marginal) for j, marginal in own if j < self.coefficients]
        root, centre = np.zeros((len(own), self.coefficients)), np.zeros(len(own))
        for row, (j, marginal) in enumerate(own):
            root[row, j] = 1 / min(marginal.scale, marginal.upper - marginal.lower)
            centre[row] = root[row, j] * np.clip(marginal.location, marginal.lower, marginal.upper)
        return np.vstack([self.root, root]), np.concatenate([self.centre, centre])

    @property
    def log_constant(self) -> float:
        """What makes `density` integrate to 1; NaN if it is improper or the user's function."""
        if len(self.spring[0]) < self.coefficients:
            return math.nan
        if any(name not in self.marginals for name in self.names[self.coefficients :]):
            return math.nan
        square = self.root[:, self.root.any(0)]
        normal = np.linalg.slogdet(square)[1] - len(square) / 2 * math.log(2 * math.pi)
        return float(normal + sum(marginal.log_constant for marginal in self.marginals.values()))

    def log_density(self, parameters: Array) -> Array:
        """The normalised log density of each row of (draw, parameter) values."""
        return self.density.build().log_density(parameters) + self.log_constant

    def marginal_density(self, name: str, values: Array) -> Array | None:
        """One parameter's prior density, or None if it has no proper one that is known."""
        index = self.names.index(name)
        if name in self.marginals:
            others = dict(self.function.distributions) if self.function else {}
            own = self.marginals[name]
            logs = others[index].logpdf(values) if index in others else own.log_kernel(values)
            return None if math.isnan(own.log_constant) else np.exp(logs + own.log_constant)
        held = np.count_nonzero(self.root, axis=0) > 0
        if index >= self.coefficients or not held[index] or held.sum() > len(self.root):
            return None
        spread = np.linalg.inv(self.root[:, held])[held[:index].sum()]
        sd = np.linalg.norm(spread)
        return np.exp(-0.5 * ((values - spread @ self.centre) / sd) ** 2) / (sd * math.tau**0.5)


def weak_normal(x: Array, weights: Array, *, unit: float = 1, level: float = 0) -> Normal:
    """One sd of a predictor moves eta by N(0, (2.5 unit)^2); at their means it is near `level`."""
    shares = weights / weights.sum()
    means = shares @ x
    counted = slice(None) if weights.all() else weights > 0
    constant = np.array([np.ptp(column[counted]) == 0 for column in x.T], bool)
    sds = np.sqrt([shares @ (column - mean) ** 2 for column, mean in zip(x.T, means, strict=True)])
    root, centre = np.diag(np.where(constant, abs(means) + (means == 0), sds)), np.zeros(len(means))
    intercepts = np.flatnonzero(constant & (means != 0))
    if len(intercepts):
        root[intercepts[0]], centre[intercepts[0]] = means, level
    else:  # the other columns must then carry the level
        root, unit = np.diag(np.hypot(np.diag(root), means)), math.hypot(unit, level)
    return root / (WEAK_WIDTH * unit), centre / (WEAK_WIDTH * unit)


def regression_prior(
    coefficients: Sequence[str],
    b0: ByName,
    B0: ByName,
    prior: PriorChoice,
    weak: Callable[[], Normal],
    further: Mapping[str, Marginal | None] | None = None,
) -> Prior:
    """`further` has the other parameters in order, each with its default prior; None is flat."""
    further = further or {}
    names = (*coefficients, *further)
    marginals = {name: marginal for name, marginal in further.items() if marginal is not None}
    mean, precision = per_name("b0", b0, coefficients), precision_matrix("B0", B0, coefficients)
    if mean.any() and not precision.any():
        raise InputError("b0 has no effect while B0 is 0 (flat). Give its precision in B0 too.")
    if prior is None or isinstance(prior, Mapping):
        base = Prior(names, precision, mean, "", marginals)
        return _with_distributions(base, mean, precision, prior or {}, weak)
    if not (callable(prior) or (isinstance(prior, str) and prior == "weak")) or hasattr(
        prior, "pdf"
    ):
        raise InputError(
            'prior must be "weak", a dict from parameter name to a scipy.stats distribution, or a '
            f"function that returns the log prior density of the coefficients, not {prior!r}."
        )
    if precision.any():
        raise InputError("B0 and this prior would both set the coefficients' prior; drop one.")
    root, centre = weak()
    if not callable(prior):
        return Prior(names, root, centre, "coefficients weak normal, scaled to the data", marginals)
    function = PriorFunction(prior, (), _steps(root))
    return Prior(names, root[:0], centre[:0], "coefficients from a function", marginals, function)


def _steps(weak_root: Array) -> Array:
    return 1e-3 / abs(np.diag(weak_root))


def _with_distributions(
    base: Prior, mean: Array, precision: Array, given: Mapping[str, Any], weak: Callable[[], Normal]
) -> Prior:
    """The normal prior, with each of the `given` distributions in its parameter's place."""
    marginals, uncompiled, rest = dict(base.marginals), [], np.ones(len(mean), bool)
    for name, distribution in given.items():
        if name not in base.names:
            raise InputError(f"prior has no parameter {name!r}. {suggestion(name, base.names)}")
        index = base.names.index(name)
        marginal, whole = from_scipy(name, distribution)
        default = marginals.get(name, Marginal(""))
        if marginal.lower < default.lower or marginal.upper > default.upper:
            raise InputError(
                f"prior[{name!r}] must stay within ({default.lower:g}, {default.upper:g}); "
                "truncate it, or choose one such as stats.halfnorm or stats.gamma."
            )
        marginals[name] = marginal
        if not whole:
            uncompiled.append((index, distribution))
        if index < len(mean):
            if np.delete(precision[index], index).any():
                raise InputError(f"B0 ties {name!r} to other coefficients, so prior cannot set it.")
            rest[index] = False
    precision = precision * np.outer(rest, rest)
    root = precision_root(precision)
    text = _normal_text(mean[rest], precision[np.ix_(rest, rest)], len(root))
    return replace(
        base,
        root=root,
        centre=root @ mean,
        normal_text=f"{'other ' * (not rest.all())}coefficients {text}" if rest.any() else "",
        marginals=marginals,
        function=PriorFunction(None, tuple(uncompiled), _steps(weak()[0])) if uncompiled else None,
    )


def _normal_text(mean: Array, precision: Array, rank: int) -> str:
    if rank == 0:
        return "flat"
    if np.ptp(mean) == 0 and (precision == precision[0, 0] * np.eye(len(mean))).all():
        return f"normal(mean {mean[0]:.3g}, sd {precision[0, 0] ** -0.5:.3g})"
    return "normal with mean b0 and precision B0" + ", in part flat" * (rank < len(mean))
