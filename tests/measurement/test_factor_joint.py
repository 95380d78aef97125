"""Joint-distribution tests of the factor models, with constraints and missing cells."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pytest

from joint import keeps_joint_distribution, sweep
from mcmcfit._engine.proposal import student
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.factors import Factors
from mcmcfit._kernels.hamiltonian import Hamiltonian
from mcmcfit._kernels.independence import Independence
from mcmcfit._kernels.leaping import Leaping
from mcmcfit._kernels.metric import Metric
from mcmcfit.models.measurement.factors._data import FactorData
from mcmcfit.models.measurement.factors._model import FactorModel
from mcmcfit.models.measurement.factors._prior import Choices, factor_prior
from mcmcfit.models.measurement.factors._starts import admissible

NAMES, FACTORS, PRECISION, A0, B0, GAP_RATE = tuple("abcde"), 2, 1.5, 8.0, 5.0, 1.2


@dataclass(frozen=True)
class Case:
    levels: tuple  # in the kernel's order, 0 for continuous
    constraints: dict | None
    rows: int = 7
    mean: float = 0
    follows: bool = False
    leaps: bool = False
    true_precision: float = PRECISION

    @cached_property
    def seen(self):
        seen = np.ones((5, self.rows), bool)
        seen[0, :2] = seen[1, 1] = False
        seen[3, 2] = seen[4, 3] = not self.levels[4]
        return seen

    def data(self, values):
        levels = np.array(self.levels)
        return FactorData(np.arange(5), values, self.seen, levels, np.zeros(5), np.ones(5))

    @cached_property
    def model(self):
        """Its gauge and coordinates come from unrelated data, as they may from any."""
        noise = np.random.default_rng(1).normal(size=self.seen.shape)
        levels = np.array(self.levels)[:, None]
        data = self.data(np.where(levels, np.arange(self.rows) % levels.clip(1), noise) * self.seen)
        choices = Choices(self.constraints, self.mean, PRECISION, A0, B0, GAP_RATE, std_mean=False)
        return FactorModel(data, factor_prior(data, NAMES, FACTORS, choices), NAMES, FACTORS)

    @cached_property
    def fixtures(self):
        model, size = self.model, len(self.model.free)
        extras = {"mirrors": model.mirrors()}
        if self.follows:
            extras["follows"] = np.random.default_rng(2).normal(0, 0.05, (6, size))
            extras["centre"] = np.full(size, 0.1)
        walls = model.walls()
        padding = np.zeros((len(walls), FACTORS * self.rows * any(self.levels)))
        walls = np.hstack([walls[:, :-1], padding, walls[:, -1:]])
        return model.target(True).arguments | extras, walls

    def simulate(self, rng):
        table = rng.normal(self.mean, self.true_precision**-0.5, (5, 3))
        for name, rules in (self.constraints or {}).items():
            for k, rule in rules.items():
                row = table[NAMES.index(name)]
                while rule in ("+", "-") and (row[k] > 0) != (rule == "+"):
                    row[k] = rng.normal(self.mean, self.true_precision**-0.5)
                row[k] = row[k] if rule in ("+", "-") else rule
        variances = B0 / rng.chisquare(A0, self.levels.count(0))
        cuts = [np.cumsum(rng.exponential(1 / GAP_RATE, n - 2)) for n in self.levels if n]
        scores = rng.normal(size=(FACTORS, self.rows))
        sds = np.sqrt(np.append(variances, np.ones(len(cuts))))[:, None]
        values = rng.normal(table[:, :1] + table[:, 1:] @ scores, sds)
        for row, cut in zip(values[len(variances) :], cuts, strict=True):
            row[:] = np.searchsorted(np.append(0, cut), row)
        return (table, variances, cuts, scores), values * self.seen

    def noise(self, table, variances, scores, values):
        """The scores, standardised by their distribution given the continuous cells."""
        noise, part = np.empty_like(scores), slice(len(variances))
        for i in range(self.rows):
            weighted = table[part, 1:].T * self.seen[part, i] / variances
            precision = np.eye(FACTORS) + weighted @ table[part, 1:]
            mean = np.linalg.solve(precision, weighted @ (values[part, i] - table[part, 0]))
            noise[:, i] = np.linalg.cholesky(precision).T @ (scores[:, i] - mean)
        return noise

    def transition(self, parameters, values, rng):
        table, variances, cuts, scores = parameters
        (arguments, walls), data, ordinal = self.fixtures, self.data(values), any(self.levels)
        logs = np.log(np.concatenate([variances, *(np.diff(cut, prepend=0) for cut in cuts)]))
        point, turn = admissible(self.model, table, logs)
        if ordinal:
            table = np.column_stack([table[:, 0], table[:, 1:] @ turn])
            noise = self.noise(table, variances, turn.T @ scores, values)
            if self.follows:
                maps = (arguments["follows"] @ (point - arguments["centre"])).reshape(2, 3)
                for k in (1, 0):
                    noise[k] -= maps[k, 0] + maps[k, 2 - k] * noise[1 - k]
                    noise[k] /= np.exp(maps[k, 1 + k])
            point = np.append(point, noise)
            parts = {"ratings": data.ratings(FACTORS)}
            parts["indicators"] = data.indicators(FACTORS) if len(variances) else None
        else:
            parts = {"indicators": data.condensed(FACTORS), "scorer": data.indicators(FACTORS)}
        target = Blueprint(Factors, **arguments | parts)
        metric = Blueprint(Metric, scales=np.full(len(point), 0.4))
        kernel = Blueprint(Hamiltonian, target=target, metric=metric, walls=walls, step=0.3)
        if self.leaps:
            leaper = Blueprint(
                Independence,
                target=Blueprint(Factors, **target.arguments, walls=walls),
                proposal=student(np.zeros(len(point)), 0.6 * np.eye(len(point)), 5),
            )
            kernel = Blueprint(Leaping, walker=kernel, leaper=leaper, leaps=12)
        row = sweep(kernel, {"position": point}, rng, sweeps=12)
        sizes = [15, *map(len, cuts), len(variances)]
        table, *cuts, variances, scores = np.split(row, np.cumsum(sizes))
        return table.reshape(5, 3), variances, cuts, scores.reshape(-1, FACTORS).T

    def statistics(self, parameters, values):
        """Unless constraints identify the factors, only what no rotation changes."""
        table, variances, cuts, scores = parameters
        loadings = table[:, 1:]
        fitted = table[:, :1] + loadings @ scores
        return np.concatenate([
            table[:, 0], variances, *cuts, (loadings @ loadings.T)[np.triu_indices(5)],
            (fitted * values).sum(1), fitted[:, 1], [(scores**2).sum(), (table**2).sum()],
            np.append(loadings, scores[:, 0]) if self.constraints else [],
        ])  # fmt: skip


FOLDED = {"a": {1: "+", 2: 0}, "d": {2: "-"}}
WALLED = {"b": {0: "+", 1: 0.7}, "c": {1: 0, 2: "+"}, "e": {2: "-"}}
CASES = {
    "factanal": Case((0,) * 5, WALLED, rows=12, mean=0.2),
    "factanal, rotated, with leaps": Case((0,) * 5, None, rows=5, leaps=True),
    "ordfactanal": Case((2, 2, 3, 5, 4), WALLED, mean=0.2),
    "ordfactanal, rotated, following": Case((2, 3, 3, 4, 3), None, follows=True),
    "mixfactanal": Case((0, 0, 0, 2, 4), FOLDED, follows=True),
}


def passes(case):
    return keeps_joint_distribution(case.simulate, case.transition, case.statistics, replicates=700)


@pytest.mark.parametrize("name", CASES)
def test_sampler_keeps_the_joint_distribution(name):
    assert passes(CASES[name])


@pytest.mark.parametrize("name", ["factanal", "ordfactanal", "mixfactanal"])
def test_a_slightly_wrong_prior_is_noticed(name):
    assert not passes(replace(CASES[name], true_precision=1.25 * PRECISION))


def test_a_gauge_without_its_jacobian_is_noticed():
    case = replace(CASES["factanal, rotated, with leaps"])
    case.fixtures[0]["powers"] = np.zeros((5, 3))
    assert not passes(case)
