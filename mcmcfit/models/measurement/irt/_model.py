"""What the four item response models hand to their common sampler."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mcmcfit._errors import InputError
from mcmcfit._inputs.arguments import per_name, precision_matrix
from mcmcfit._inputs.constraints import Constraints, VectorConstraints, vector_constraints
from mcmcfit._inputs.votes import Votes, texts
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.ideal_priors import Population
from mcmcfit._types import Array, State

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_TERMS = ("alpha", "beta")


@dataclass(frozen=True)
class Layout:
    """The table that is sampled. Its rows are the ideal points, and its columns the items.

    In a dynamic model a subject has a row for each period, and the items are sorted by period.
    """

    signs: "csr_array"
    subjects: Array  # each row's place among the subjects
    periods: Array  # each row's period, counting from 0
    items: Array  # each column's place among the items
    item_periods: Array
    period_labels: Array | None = None

    @classmethod
    def static(cls, votes: Votes) -> "Layout":
        rows, columns = (np.arange(size) for size in votes.signs.shape)
        return cls(votes.signs, rows, 0 * rows, columns, 0 * columns)


@dataclass(frozen=True)
class SubjectPrior:
    """The prior of the ideal points, with any parameters of its own.

    `start(theta, given)` is their state for those ideal points, where `given` is NaN.
    """

    population: Blueprint[Population]
    mean: Array | float  # zero if and only if the prior is the same in a mirror
    precision: Array | float  # of each ideal point given the others, roughly
    texts: list[str]
    names: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    start: Callable[[Array, Array], State] = lambda theta, given: {}
    widened: tuple[int, ...] = ()  # the population's units with a variance and no fixed value
    wanders: bool = False  # its own parameters set the location and scale


@dataclass(frozen=True)
class ItemPrior:
    """Normal, on a table of rows (alpha, betas). `cross` is the precision's (alpha, beta) entry."""

    mean: Array
    precision: Array
    cross: float = 0

    @property
    def lopsided(self) -> bool:
        return bool(self.mean[:, 1:].any() or self.cross)

    @property
    def texts(self) -> list[str]:
        if self.cross:
            return ["alpha and beta normal with mean ab0 and precision AB0"]
        alpha, beta = (normal_text(self.mean[:, k], self.precision[:, k]) for k in np.s_[0, 1:])
        return [f"alpha and beta {alpha}"] if alpha == beta else [f"alpha {alpha}", f"beta {beta}"]

    @classmethod
    def joint(cls, ab0: Any, AB0: Any, items: int) -> "ItemPrior":
        mean, matrix = per_name("ab0", ab0, _TERMS), precision_matrix("AB0", AB0, _TERMS, 0.25)
        require_proper("AB0", np.linalg.eigvalsh(matrix))
        return cls(np.tile(mean, (items, 1)), np.tile(np.diag(matrix), (items, 1)), matrix[0, 1])


@dataclass(frozen=True)
class Model:
    """`theta` and `items` are the constraints on the layout's two tables."""

    title: str
    votes: Votes
    layout: Layout
    subject_prior: SubjectPrior
    item_prior: ItemPrior
    theta: Constraints
    items: Constraints
    notes: list[str]
    by_items: bool = False  # the user constrains the items, and names show the dimension
    info: dict[str, Any] = field(default_factory=dict)

    @property
    def dimensions(self) -> int:
        return self.theta.values.shape[1]

    def flat(self, theta: Array, items: Array) -> Array:
        """Both tables as the sampler has them, with minus alpha for an intercept."""
        return np.concatenate([theta.ravel(), (items * np.r_[-1, [1] * self.dimensions]).ravel()])

    def names(self) -> list[str]:
        """Of every parameter, in the sampler's order."""
        layout, subjects, items = self.layout, texts(self.votes.subjects), texts(self.votes.items)
        rows = [subjects[j] for j in layout.subjects]
        if layout.period_labels is not None:
            periods = layout.period_labels[layout.periods]
            rows = [f"{row}, t{period}" for row, period in zip(rows, periods, strict=True)]
        ends = [f", {k + 1}]" for k in range(self.dimensions)] if self.by_items else ["]"]
        names = [f"theta[{row}{end}" for row in rows for end in ends]
        for i in layout.items:
            names += [f"alpha[{items[i]}]", *(f"beta[{items[i]}{end}" for end in ends)]
        return [*names, *self.subject_prior.names]


def normal_text(mean: Array, precision: Array) -> str:
    if np.ptp(mean) or np.ptp(precision):
        return "normal, as given"
    return f"normal(mean {mean.flat[0]:.3g}, sd {precision.flat[0] ** -0.5:.3g})"


def require_proper(name: str, precision: Array) -> None:
    if not (precision > 0).all():
        raise InputError(
            f"{name} is a precision and must be positive: the votes do not set the scale of "
            "theta, so a flat prior can leave the posterior improper."
        )


def for_each(name: str, value: Any, given: pd.Index, used: pd.Index, default: float = 0) -> Array:
    """A prior's number for each label that is `used`, out of those `given` by the user."""
    if isinstance(value, Mapping):
        value = {str(key): entry for key, entry in value.items()}
    elif isinstance(value, pd.Series) and (
        not isinstance(value.index, pd.RangeIndex) or value.index.isin(given).all()
    ):
        value = value.rename(str)
    return per_name(name, value, texts(given), default)[given.get_indexer(used)]


def subject_constraints(given: VectorConstraints, votes: Votes) -> Constraints:
    names, dropped = texts(votes.subjects), votes.dropped_subjects
    return vector_constraints("theta_constraints", given, names, dropped=dropped)[:, None]
