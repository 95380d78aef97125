"""The response distributions, given the groups' effects."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mcmcfit._inputs.design import Rows
from mcmcfit._kernels.row_errors import log_chances, log_kernels
from mcmcfit._types import Array, Generator
from mcmcfit.models.regression._binary import trials_of
from mcmcfit.models.regression.logit import LogitFamily
from mcmcfit.models.regression.poisson import PoissonFamily
from mcmcfit.models.regression.tobit import CensoredNormal
from mcmcfit.results.family import Family

# Beyond this mean, NumPy cannot draw a count, and its noise is in the last digits.
MOST_COUNT = 1e18


def own_parameters(parameters: Array, rows: Rows) -> Array:
    """Up to sigma2, where that is among them; any stored effects come after it."""
    return parameters[:, : rows.x.shape[1] + rows.matrices["random"].shape[1] ** 2 + 1]


@dataclass(frozen=True)
class GroupedNormal(Family):
    plain: ClassVar[Family] = CensoredNormal()

    def continuous(self, rows: Rows) -> Array:
        return np.ones(len(rows.x), bool)

    def slope(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        return np.ones(eta.shape)

    def simulate(self, eta: Array, parameters: Array, rows: Rows, rng: Generator) -> Array:
        return self.plain.simulate(eta, own_parameters(parameters, rows), rows, rng)

    def log_density(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        return self.plain.log_density(eta, own_parameters(parameters, rows), rows)


@dataclass(frozen=True)
class GroupedCountFamily(Family):
    """The `plain` family; if `overdispersed`, averaged over a N(0, sigma2) error in each eta."""

    overdispersed: bool = False

    plain: ClassVar[Family]
    logistic: ClassVar[bool]
    separation: ClassVar[str]

    def trials(self, rows: Rows) -> Array:
        return np.broadcast_to(trials_of(rows), len(rows.x))

    def guess(self, totals: Any, sizes: Any) -> Any:
        """A finite eta near the one that fits these counts."""
        raise NotImplementedError

    def signs(self, totals: Array, sizes: Array) -> Array:
        """1 for a row that gains without end as eta rises, -1 as it falls, and otherwise 0."""
        raise NotImplementedError

    def expected(self, eta: Array, doubt: Any) -> tuple[Array, Array]:
        """Roughly, the mean and its slope, averaged over an eta of that mean and variance."""
        raise NotImplementedError

    def with_errors(self, eta: Array, parameters: Array, rows: Rows, rng: Generator) -> Array:
        if not self.overdispersed:
            return eta
        return eta + np.sqrt(_variance(parameters, rows)) * rng.standard_normal(eta.shape)

    def log_constants(self, rows: Rows) -> Array:
        """What each row's log density has beside y eta - trials cumulant(eta)."""
        at_zero = self.plain.log_density(np.zeros((1, len(rows.x))), np.zeros((1, 0)), rows)[0]
        return at_zero + self.trials(rows) * (np.log(2) if self.logistic else 1)

    def log_density(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        if not self.overdispersed:
            return self.plain.log_density(eta, parameters, rows)
        assert rows.y is not None
        variance, trials = _variance(parameters, rows), self.trials(rows)
        if self.logistic and (trials == 1).all():
            return log_chances(eta * (2 * rows.y - 1), variance)[0]
        return log_kernels(eta, variance, rows.y, trials, self.logistic) + self.log_constants(rows)


@dataclass(frozen=True)
class GroupedLogit(GroupedCountFamily):
    plain: ClassVar[Family] = LogitFamily()
    logistic: ClassVar[bool] = True
    separation: ClassVar[str] = "predict some outcomes perfectly"

    def guess(self, totals: Any, sizes: Any) -> Any:
        return np.log((totals + 0.5) / (sizes - totals + 0.5))

    def signs(self, totals: Array, sizes: Array) -> Array:
        return 1.0 * (totals > 0) - (totals < sizes)

    def expected(self, eta: Array, doubt: Any) -> tuple[Array, Array]:
        shrinkage = (1 + np.pi / 8 * doubt) ** -0.5
        chance = 1 / (1 + np.exp((-shrinkage * eta).clip(-30, 30)))
        return chance, shrinkage * chance * (1 - chance)

    def mean(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        if not self.overdispersed:
            return self.plain.mean(eta, parameters, rows)
        return np.exp(log_chances(eta, _variance(parameters, rows))[0].clip(max=0))

    def slope(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        if not self.overdispersed:
            return self.plain.slope(eta, parameters, rows)
        logs, slopes = log_chances(eta, _variance(parameters, rows))
        return np.exp(logs) * slopes

    def simulate(self, eta: Array, parameters: Array, rows: Rows, rng: Generator) -> Array:
        eta = self.with_errors(eta, parameters, rows, rng)
        return self.plain.simulate(eta, parameters, rows, rng)


@dataclass(frozen=True)
class GroupedPoisson(GroupedCountFamily):
    plain: ClassVar[Family] = PoissonFamily()
    logistic: ClassVar[bool] = False
    separation: ClassVar[str] = "pick out rows whose counts are all 0"

    def guess(self, totals: Any, sizes: Any) -> Any:
        return np.log((totals + 0.5) / np.where(sizes > 0, sizes, 1))

    def signs(self, totals: Array, sizes: Array) -> Array:
        return -1.0 * (totals == 0)

    def expected(self, eta: Array, doubt: Any) -> tuple[Array, Array]:
        mean = np.exp((eta + np.minimum(doubt / 2, 2)).clip(-50, 50))
        return mean, mean

    def mean(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        return np.exp(eta + _variance(parameters, rows) / 2 if self.overdispersed else eta)

    def slope(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        return self.mean(eta, parameters, rows)

    def simulate(self, eta: Array, parameters: Array, rows: Rows, rng: Generator) -> Array:
        """If few groups were fitted, a new one's mean is astronomical in some draws."""
        means = np.exp(self.with_errors(eta, parameters, rows, rng))
        return np.where(means > MOST_COUNT, means, rng.poisson(means.clip(max=MOST_COUNT)))


def _variance(parameters: Array, rows: Rows) -> Array:
    return own_parameters(parameters, rows)[:, -1:]
