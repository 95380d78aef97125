"""Ideal points with a regression on the subjects' covariates."""

from typing import Any, Unpack

import numpy as np
import pandas as pd
import scipy

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.settings import Options, Settings
from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.arguments import number, per_name, precision_matrix, precision_root
from mcmcfit._inputs.constraints import Constraints, VectorConstraints
from mcmcfit._inputs.design import build_design
from mcmcfit._inputs.frames import as_frame
from mcmcfit._inputs.priors import WEAK_WIDTH, ByName, weak_normal
from mcmcfit._inputs.votes import of_subjects, read_votes, screen, texts
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.ideal_priors import RegressionPopulation
from mcmcfit._types import Array, State
from mcmcfit.models.measurement.irt._fitting import fit
from mcmcfit.models.measurement.irt._model import (
    ItemPrior,
    Layout,
    Model,
    SubjectPrior,
    normal_text,
    require_proper,
    subject_constraints,
)
from mcmcfit.results.ideal_points import IdealPointFit

_DEFAULT_SD = 10


@one_blas_thread()
def irt_hier1d(
    votes: Any,
    formula: str,
    data: Any,
    *,
    theta_constraints: VectorConstraints = None,
    b0: ByName = 0,
    B0: "ByName | None" = None,
    c0: float = 0.001,
    d0: float = 0.001,
    ab0: ByName = 0,
    AB0: ByName = 0.25,
    store_item: bool = False,
    store_ability: bool = True,
    drop_constant_items: bool = True,
    **options: Unpack[Options],
) -> IdealPointFit:
    """`irt1d` with theta ~ N(x'coefficients, sigma2). The other arguments are those of `irt1d`.

    Parameters
    ----------
    formula
        The covariates, with no left side: "~ party + age".
    data
        A row for each subject, matched to `votes` by index, or if it has no labels by position.
        Subjects with a missing covariate are dropped.
    b0, B0
        The coefficients' prior mean and precision. By default one sd of a covariate moves theta
        by N(0, 10^2), whatever its units. A dict leaves the others at a precision of 0.01.
    c0, d0
        sigma2 ~ IG(c0 / 2, d0 / 2).
    """
    settings, used = Settings(**options), read_votes(votes)
    if isinstance(formula, str) and formula.partition("~")[0].strip():
        right = formula.rpartition("~")[2].strip()
        raise InputError(f'The response is theta, so the formula has no left side: "~ {right}".')
    design = build_design(formula, _rows_for(used.subjects, as_frame(data)))
    if design.rows.offset.any():
        raise InputError("The scale of theta is arbitrary, so it takes no offset(). Drop it.")
    used, notes = screen(of_subjects(used, design.kept), drop_constant_items)
    x = design.rows.x[used.given_subjects[design.kept].get_indexer(used.subjects)]
    c0, d0 = number("c0", c0, above=0), number("d0", d0, above=0)
    constraints = subject_constraints(theta_constraints, used)
    model = Model(
        "Hierarchical item response model",
        used,
        Layout.static(used),
        _regression(x, design.names, b0, B0, c0, d0, bool(constraints.fixed.any())),
        ItemPrior.joint(ab0, AB0, len(used.items)),
        constraints,
        Constraints.none(len(used.items), 2),
        notes,
        info={"formula": formula},
    )
    return fit(model, store_ability, store_item, settings)


def _rows_for(subjects: pd.Index, frame: pd.DataFrame) -> pd.DataFrame:
    """The frame's row for each subject."""
    wanted, labels = pd.Index(texts(subjects)), pd.Index(texts(frame.index))
    matched, rows = labels.is_unique and wanted.isin(labels).all(), pd.RangeIndex(len(frame))
    unlabelled = [index.equals(pd.RangeIndex(len(index))) for index in (subjects, frame.index)]
    # Numbered subjects would match the row numbers, so a column of labels is looked for first.
    if (
        unlabelled[1]
        and not (matched and frame.index.name)
        and (subjects.name or not unlabelled[0])
    ):
        for name, column in frame.items():
            if column.tolist() == list(subjects):
                return frame
            if subjects.isin(column).all() and column.is_unique and column.tolist() != list(rows):
                raise InputError(
                    f"The column {name!r} names the subjects, but not as votes orders them. Pass "
                    f"data.set_index({name!r})."
                )
    if matched:
        return frame.iloc[labels.get_indexer(wanted)]
    if not any(unlabelled):
        fault = f"has no row for {listed(wanted.difference(labels, sort=False))}"
        raise InputError(
            f"The index of data {fault if labels.is_unique else 'repeats labels'}. It needs one "
            "row for each subject; to match rows by position, pass data.reset_index(drop=True)."
        )
    if len(frame) != len(subjects):
        raise InputError(
            f"data has {len(frame):,} rows, but votes has {len(subjects):,} subjects (rows). Give "
            "one row for each subject, or label both by the same index."
        )
    return frame


def _regression(
    x: Array, names: tuple[str, ...], b0: Any, B0: Any, c0: float, d0: float, any_fixed: bool
) -> SubjectPrior:
    mean = per_name("b0", b0, names)
    if B0 is None:
        root = weak_normal(x, np.ones(len(x)), unit=_DEFAULT_SD / WEAK_WIDTH)[0]
        text = "weak normal, scaled to the data"
    else:
        matrix = precision_matrix("B0", B0, names, default=_DEFAULT_SD**-2)
        root = precision_root(matrix)
        require_proper("B0", np.array(len(root) == len(names)))
        diagonal = np.count_nonzero(matrix) == len(names)
        text = normal_text(mean, np.diag(matrix)) if diagonal else "normal, as given"
    # Coordinates in which both the covariates and the prior are orthogonal.
    q, r = np.linalg.qr(np.vstack([x, root]))
    data_part, prior_part = q[: len(x)], q[len(x) :]
    turn = np.linalg.eigh(data_part.T @ data_part)[1]
    columns, prior_part = (data_part @ turn).T.copy(), prior_part @ turn
    squares, stiffness = (columns**2).sum(1), (prior_part**2).sum(0)
    basis = scipy.linalg.solve_triangular(r, turn).T
    level = columns.sum(1) / np.maximum(squares, 1e-12)
    slopes = root @ mean @ prior_part
    population = Blueprint(
        RegressionPopulation,
        columns=columns,
        stiffness=stiffness,
        slopes=slopes,
        basis=basis,
        level=level * np.allclose(level @ columns, 1, rtol=0, atol=1e-7),
        c0=c0,
        d0=d0,
    )

    def start(theta: Array, given: Array) -> State:
        if given[-1] <= 0:
            raise InputError(f"start for 'sigma2' must be positive, not {given[-1]:g}.")
        z = columns @ theta + slopes
        z += turn.T @ r @ np.nan_to_num(given[:-1] - z @ basis)
        sigma2 = (d0 + 1 + ((theta - z @ columns) ** 2).sum()) / (c0 + len(theta))
        return {"coefficients": z, "sigma2": np.nan_to_num(given[-1:], nan=sigma2)}

    described = [f"coefficients {text}", f"sigma2 inverse gamma({c0 / 2:g}, {d0 / 2:g})"]
    return SubjectPrior(
        population,
        root @ mean,
        3,
        described,
        (*names, "sigma2"),
        start=start,
        widened=() if any_fixed else (0,),
        wanders=True,
    )
