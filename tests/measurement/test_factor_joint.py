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
from mcmcfit._kernels.interweaving import Interweaving
from mcmcfit._kernels.leaping import Leaping
from mcmcfit._kernels.metric import Metric
from mcmcfit._kernels.scores import Scores
from mcmcfit.models.measurement.factors._data import FactorData
from mcmcfit.models.measurement.factors._model import FactorModel, turned
from mcmcfit.models.measurement.factors._prior import Choices, factor_prior
from mcmcfit.models.measurement.factors._target import given_normals, target

NAMES, FACTORS, PRECISION, A0, B0, GAP_RATE = tuple("abcde"), 2, 1.5, 8.0, 5.0, 1.2


@dataclass(frozen=True)
class Case:
    levels: tuple  # in the kernel's order, 0 for continuous
    constraints: dict | None
    rows: int = 7
    mean: float = 0
    leaps: bool = False
    inner_precision: float | None = None  # if the sampler is interwoven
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
    def arguments(self):
        return target(self.model, True).arguments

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

    def noise(self, table, logs, scores):
        """The scores, standardised by their distribution given the unrelated stand-ins."""
        model, guide = self.model, self.arguments["sampled"].arguments["guide"].arguments
        variances, gaps = np.split(np.exp(logs), [5])
        middles = np.bincount(model.data.gap_owners, model.standins.middles * gaps, 5)
        residuals = guide["standins"][:, : self.rows] - (table[:, 0] - middles)[:, None]
        weighted = table[:, 1:].T / (variances + guide["blurs"])
        precision = np.eye(FACTORS) + weighted @ table[:, 1:]
        means = np.linalg.solve(precision, weighted @ residuals)
        return np.linalg.cholesky(precision).T @ (scores - means)

    def point(self, parameters, rng):
        """The sampler's coordinates, with the idle ones drawn from their working priors."""
        (table, variances, cuts, scores), model = parameters, self.model
        coding, gaps = self.arguments["loadings"].arguments, [np.diff(c, prepend=0) for c in cuts]
        logs = np.log(np.concatenate([variances, np.ones(len(cuts)), *gaps]))
        extents = np.exp(rng.normal(0, coding["stiffness"] ** -0.5))
        table, logs = model.rescaled(table, logs, extents / model.extents(table, logs))
        turn = model.into_gauge(table)
        table = turned(table, turn)
        noise = self.noise(table, logs, turn.T @ scores) if cuts else []
        if coding["gauge"]:
            idle = rng.normal(0, coding["gauge"].arguments["stiffness"] ** -0.5)
            table[:, 2] += idle * model.axes[:, 0]
        return np.append(model.coordinates(table, model.coded(logs)), noise)

    def transition(self, parameters, values, rng):
        (_, variances, cuts, _), model, data = parameters, self.model, self.data(values)
        point, size = self.point(parameters, rng), len(model.free)
        if cuts:
            own = {"values": np.where(self.seen, values, np.nan)[: len(variances)]}
            own["ratings"] = data.ratings(FACTORS)
            parts = {"sampled": Blueprint(Scores, **self.arguments["sampled"].arguments | own)}
        else:
            parts = {"indicators": data.condensed(FACTORS), "scorer": data.indicators(FACTORS)}
        whole = Blueprint(Factors, **self.arguments | parts)
        walls = np.insert(model.walls(), [size] * (len(point) - size), 0, axis=1)
        walker = trajectories(whole, walls)
        if self.inner_precision:
            places, part = model.ungapped, given_normals(model, whole)
            part.arguments["loadings"].arguments["precision"] = np.full(15, self.inner_precision)
            walker = Blueprint(
                Interweaving,
                outer=walker,
                inner=trajectories(part, walls[:, np.r_[places, -1]]),
                places=places,
                cells=np.where(self.seen, values, np.nan),
                repeats=2,
            )
        kernel = Blueprint(
            Leaping,
            walker=walker,
            mirrors=model.mirrors(self.rows * bool(cuts)),
            proposal=student(np.zeros(size), 0.6 * np.eye(size), 5),
            walls=model.walls(),
            leaps=12 * self.leaps,
        )
        row = sweep(kernel, {"position": point}, rng, sweeps=16)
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


def trajectories(density, walls):
    metric = Blueprint(Metric, scales=np.full(walls.shape[1] - 1, 0.25))
    return Blueprint(Hamiltonian, target=density, metric=metric, walls=walls, step=0.3)


FOLDED = {"a": {1: "+", 2: 0}, "d": {2: "-"}}
WALLED = {"b": {0: "+", 1: 0.7}, "c": {1: 0, 2: "+"}, "e": {2: "-"}}
CASES = {
    "factanal": Case((0,) * 5, WALLED, rows=12, mean=0.2),
    "factanal, rotated, with leaps": Case((0,) * 5, None, rows=5, leaps=True),
    "ordfactanal": Case((2, 2, 3, 5, 4), WALLED, mean=0.2),
    "ordfactanal, rotated": Case((2, 3, 3, 4, 3), None),
    "mixfactanal": Case((0, 0, 0, 2, 4), FOLDED),
    "mixfactanal, interwoven": Case((0, 0, 2, 3, 5), WALLED, rows=9, inner_precision=PRECISION),
    "ordfactanal, rotated, interwoven": Case((2, 3, 3, 4, 3), None, inner_precision=PRECISION),
}


def passes(case):
    return keeps_joint_distribution(case.simulate, case.transition, case.statistics, replicates=700)


@pytest.mark.parametrize("name", CASES)
def test_sampler_keeps_the_joint_distribution(name):
    assert passes(CASES[name])


@pytest.mark.parametrize("name", ["factanal", "mixfactanal"])
def test_a_slightly_wrong_prior_is_noticed(name):
    assert not passes(replace(CASES[name], true_precision=1.25 * PRECISION))


def test_a_wrong_inner_move_is_noticed():
    assert not passes(replace(CASES["mixfactanal, interwoven"], inner_precision=1.5 * PRECISION))


def test_units_without_their_jacobian_are_noticed():
    case = replace(CASES["ordfactanal, rotated"])
    case.arguments["loadings"].arguments["shapes"] *= 0
    assert not passes(case)


def test_a_gauge_without_its_jacobian_is_noticed():
    case = replace(CASES["factanal, rotated, with leaps"])
    case.arguments["loadings"].arguments["gauge"].arguments["powers"] = np.zeros(3)
    assert not passes(case)
