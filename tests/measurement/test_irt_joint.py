"""Each sampler is planned once by the public call, and then given each replicate's votes."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import special

import mcmcfit as mf
from joint import keeps_joint_distribution
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.cells import Cells

AB0 = np.array([[1.5, 0.5], [0.5, 0.8]])


def slots(cells):
    """(word, shift, line, partner) for every observed cell of a packed table."""
    found, line_at, word_at = [], 0, 0
    for height, count, first in cells["panels"]:
        width = -(-count // 16) * 16
        for line, i in np.ndindex(height, count):
            word, shift = word_at + line // 16 * width + i, 30 - 2 * (line % 16)
            if cells["words"][word] >> shift & 1:
                partner = first + i if first >= 0 else cells["words"][word] % 2**30
                pair = cells["lines"][line_at + line], partner
                found.append((word, shift, *(pair if cells["items_across"] else pair[::-1])))
        line_at += height
        word_at += width * -(-height // 16)
    return np.array(found).T


def packed_tables(blueprint):
    for value in blueprint.arguments.values():
        if isinstance(value, Blueprint):
            yield from [value.arguments] if value.part is Cells else packed_tables(value)


class Rig:
    """A model's kernel for one pattern of missing cells. `seen` has a row for each ideal point."""

    def __init__(self, call, seen, subjects=None):
        self.seen = seen
        noise = np.random.default_rng(0).integers(2, size=seen.shape)
        votes = pd.DataFrame(np.where(seen, noise, np.nan))
        votes = votes if subjects is None else votes.groupby(subjects).first()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", mf.ConvergenceWarning)
            fit = call(votes, store_item=True, drop_constant_items=False, mcmc=1, burnin=0, seed=0)
        self.blueprint = fit._run.recipe.kernel
        self.target = self.blueprint.arguments["sampler"].arguments["target"].arguments
        self.blueprint.arguments["flip_chance"] = 0.5
        self.tables = []
        for cells in packed_tables(self.blueprint):
            places, ayes = slots(cells), cells["words"].copy()
            np.bitwise_and.at(ayes, places[0], ~(2 << places[1]).astype(np.uint32))
            self.tables.append((cells, ayes, places))

    def sweep(self, theta, items, yes, rng, **state):
        """The recorded (theta, items, further parameters) after some sweeps."""
        for cells, ayes, (word, shift, row, column) in self.tables:
            noes = np.bincount(word, ~yes[row, column] * 2.0 ** (shift + 1), len(ayes))
            cells["words"] = ayes | noes.astype(np.uint32)
        position = np.r_[theta.ravel(), (items * np.r_[-1, [1] * theta.shape[1]]).ravel()]
        position[self.target["fixed"]] = rng.normal(size=len(self.target["fixed"]))
        if gauge := self.target["gauge"]:
            axes, zeros, stiffness = (gauge.arguments[k] for k in ("axes", "zeros", "stiffness"))
            idle = zeros * rng.normal(0, stiffness**-0.5, zeros.shape)
            position[: theta.size] += (axes.T @ idle).ravel()
        widths = np.full(len(self.blueprint.arguments["moves"]), 2.0)
        kernel = self.blueprint.build({"position": position, "widths": widths} | state)
        out = np.empty((1, kernel.width))
        kernel.advance(rng.bit_generator, out, until=6, thin=6)
        theta, alpha, beta, further = np.split(
            out[0], np.cumsum([theta.size, len(items), items.size - len(items)])
        )
        items = np.column_stack([alpha, beta.reshape(len(items), -1)])
        return theta.reshape(len(yes), -1), items, further

    def holds(self, prior, state=lambda further: {}, statistics=None):
        def simulate(rng):
            theta, items, further = prior(rng)
            return (theta, items, further), predictor(theta, items) > rng.normal(
                size=self.seen.shape
            )

        def transition(parameters, yes, rng):
            return self.sweep(*parameters[:2], yes, rng, **state(parameters[2]))

        def summarise(parameters, yes):
            theta, items, further = parameters
            eta = predictor(theta, items)
            likelihood = special.log_ndtr(np.where(yes, eta, -eta))[self.seen].sum()
            sizes = [(theta**2).sum(), (items[:, 1:] ** 2).sum(), items[:, 0] @ items[:, 0]]
            own = statistics(theta, items) if statistics else np.r_[theta.ravel(), items.ravel()]
            return np.r_[own, further, likelihood, sizes, eta[0, 0], eta[-1, -1]]

        return keeps_joint_distribution(simulate, transition, summarise, replicates=500)


def predictor(theta, items):
    return theta @ items[:, 1:].T - items[:, 0]


def with_gaps(subjects, items):
    seen = np.ones((subjects, items), bool)
    seen[0, 1] = seen[2, 0] = seen[-1, 2] = False
    return seen


def constrained(draw, constraints, rows=None):
    """A prior truncated to the signs. `draw(rng)` gives theta first, with fixed values in place."""
    wanted = {j: {"+": 1, "-": -1}[code] for j, code in constraints.items() if code in ("+", "-")}

    def prior(rng):
        while True:
            theta, *rest = draw(rng)
            if all(
                (sign * theta[j if rows is None else rows == j] > 0).all()
                for j, sign in wanted.items()
            ):
                return theta[:, None], *rest

    return prior


def with_values(theta, constraints):
    for j, code in constraints.items():
        theta[j] = theta[j] if code in ("+", "-") else code
    return theta


def joint_items(rng, count, mean=(0.3, 0.4), precision=AB0):
    return mean + np.linalg.solve(np.linalg.cholesky(precision).T, rng.normal(size=(2, count))).T


def irt1d_holds(constraints, lopsided=True, shrink=1.0):
    t0, ab0, precision = (0.3, (0.3, 0.4), AB0) if lopsided else (0, (0.3, 0), np.diag([1.5, 0.8]))

    def draw(rng):
        theta = with_values(rng.normal(t0, shrink * 2**-0.5, 9), constraints)
        return theta, joint_items(rng, 4, ab0, precision), []

    def call(votes, **run):
        return mf.irt1d(
            votes, theta_constraints=constraints, t0=t0, T0=2, ab0=ab0, AB0=precision, **run
        )

    return Rig(call, with_gaps(9, 4)).holds(constrained(draw, constraints))


@pytest.mark.parametrize(
    ("constraints", "lopsided"),
    [
        ({}, True),
        ({0: "+"}, False),
        ({0: "+", 1: "-"}, False),
        ({0: "+", 1: "+"}, True),
        ({0: 0.8, 2: -0.2, 1: "-"}, True),
    ],
)
def test_irt1d(constraints, lopsided):
    assert irt1d_holds(constraints, lopsided)


def test_irt1d_control():
    assert not irt1d_holds({0: "+", 1: "-"}, shrink=0.75)


def irtkd_holds(shrink=1.0):
    constraints = {0: {0: "+", 1: "+", 2: 0}, 1: {2: "+"}, 2: {1: 0.7, 2: "-"}}
    mean, precision = np.tile([0.3, 0.2, 0.0], (12, 1)), np.tile([1.5, 0.8, 1.2], (12, 1))

    def prior(rng):
        while True:
            items = rng.normal(mean, shrink * precision**-0.5)
            items[0, 2], items[2, 1] = 0, 0.7
            if min(items[0, 0], items[0, 1], items[1, 2], -items[2, 2]) > 0:
                return rng.normal(size=(4, 2)), items, []

    def call(votes, **run):
        return mf.irtkd(votes, 2, item_constraints=constraints, b0=mean, B0=precision, **run)

    return Rig(call, with_gaps(4, 12)).holds(prior)


def test_irtkd():
    assert irtkd_holds()


def test_irtkd_control():
    assert not irtkd_holds(shrink=0.75)


@pytest.mark.parametrize("shape", [(10, 9, 3, 0), (10, 9, 3, 1), (5, 8, 2, 0)])
def test_irtkd_keeps_what_its_free_rotations_cannot_change(shape):
    subjects, count, size, first = shape  # the dimensions from `first` on can be rotated
    zeros = {0: {2: 0, 3: 0}} if first else None

    def call(votes, **run):
        return mf.irtkd(votes, size, item_constraints=zeros, B0=1, **run)

    rig = Rig(call, with_gaps(subjects, count))
    gauge = rig.target["gauge"].arguments

    def prior(rng):
        """Rotated into the sampler's gauge."""
        theta, items = rng.normal(size=(subjects, size)), rng.normal(size=(count, size + 1))
        items[0, 2:] *= not first
        turn = np.eye(size)
        turn[first:, first:] = np.linalg.qr((gauge["axes"] @ theta).T[first:, first:])[0]
        return theta @ turn, np.column_stack([items[:, 0], items[:, 1:] @ turn]), []

    def statistics(theta, items):
        beta = items[:, 1:]
        return np.r_[(theta**2).sum(1), (beta**2).sum(1), beta @ beta[0], theta @ theta[0]]

    assert rig.holds(prior, statistics=statistics)
    if size == 2:
        gauge["powers"] = 0 * gauge["powers"]
        assert not rig.holds(prior, statistics=statistics)


def dynamic_holds(constraints, shrink=1.0):
    times, item_periods = np.array([1, 2, 4]), np.repeat([0, 1, 2], 2)
    subjects = np.array([0, 0, 0, 1, 1, 1, 2, 2, 3, 4, 4, 4])
    periods = np.array([0, 1, 2, 0, 1, 2, 1, 2, 1, 0, 1, 2])
    seen = periods[:, None] == item_periods
    seen[4] = seen[0, 0] = False
    first = np.r_[True, np.diff(subjects) > 0]
    gaps = np.where(first, 1, np.diff(times[periods], prepend=0))
    held = [j for j, code in constraints.items() if code not in ("+", "-")]

    def draw(rng):
        tau2 = shrink * 2 / rng.chisquare(5, 5)
        tau2[[2, *held]] = 0.3
        steps = rng.normal(0, np.sqrt(tau2[subjects] * gaps))
        theta = rng.normal(0.4, 0.6**0.5, 5)[subjects]
        theta += np.concatenate([steps[subjects == j].cumsum() for j in range(5)])
        for j in held:
            theta[subjects == j] = constraints[j]
        return theta, rng.normal([0.2, 0.3], np.array([2, 0.7]) ** -0.5, (6, 2)), tau2

    def call(votes, **run):
        priors = {"c0": 5, "d0": 2, "e0": 0.4, "E0": 0.6, "a0": 0.2, "A0": 2, "b0": 0.3, "B0": 0.7}
        tau2 = dict.fromkeys([2, *held], 0.3)
        return mf.dynamic_irt1d(
            votes, times[item_periods], theta_constraints=constraints, tau2=tau2, **priors, **run
        )

    prior = constrained(draw, constraints, subjects)
    return Rig(call, seen, subjects).holds(prior, lambda tau2: {"tau2": tau2.copy()})


@pytest.mark.parametrize("constraints", [{0: "+"}, {0: "+", 1: "-", 3: 0.5}])
def test_dynamic_irt1d(constraints):
    assert dynamic_holds(constraints)


def test_dynamic_irt1d_control():
    assert not dynamic_holds({0: "+"}, shrink=0.5)


def hierarchical_holds(formula, constraints, lopsided=True, shrink=1.0):
    covariate = np.linspace(-1, 2, 8)
    x = np.column_stack([np.ones(8), covariate])[:, "0" in formula :]
    b0, ab0, precision = (0.3, (0.3, 0.4), AB0) if lopsided else (0, (0, 0), np.eye(2))

    def draw(rng):
        while True:
            coefficients, sigma2 = (
                rng.normal(b0, 2**-0.5, x.shape[1]),
                shrink * 3 / rng.chisquare(6),
            )
            mean = x @ coefficients
            # A fixed ideal point is data for the regression; no variance here is under 0.04.
            weight = np.prod(
                [
                    0.2 / sigma2**0.5 * np.exp(-((code - mean[j]) ** 2) / (2 * sigma2))
                    for j, code in constraints.items()
                    if code not in ("+", "-")
                ]
            )
            if rng.random() < weight:
                theta = with_values(rng.normal(mean, sigma2**0.5), constraints)
                return theta, joint_items(rng, 4, ab0, precision), np.r_[coefficients, sigma2]

    def call(votes, **run):
        priors = {"b0": b0, "B0": 2, "c0": 6, "d0": 3, "ab0": ab0, "AB0": precision}
        return mf.irt_hier1d(
            votes, formula, {"x": covariate}, theta_constraints=constraints, **priors, **run
        )

    def state(further):
        basis = rig.target["subjects"].arguments["basis"]
        return {
            "coefficients": np.linalg.solve(basis.T, further[:-1]),
            "sigma2": further[-1:].copy(),
        }

    rig = Rig(call, with_gaps(8, 4))
    return rig.holds(constrained(draw, constraints), state)


@pytest.mark.parametrize(
    "arguments",
    [
        ("~ x", {0: "+", 1: "+"}),
        ("~ x", {3: "-"}, False),
        ("~ 0 + x", {}),
        ("~ x", {0: 0.5, 7: "+"}),
    ],
)
def test_irt_hier1d(arguments):
    assert hierarchical_holds(*arguments)


def test_irt_hier1d_control():
    assert not hierarchical_holds("~ x", {0: "+"}, shrink=0.5)
