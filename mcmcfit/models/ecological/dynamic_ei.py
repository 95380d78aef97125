"""Ecological inference for tables that resemble their neighbours in time or space."""

from typing import Any, Unpack

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.settings import Options, Settings
from mcmcfit.models.ecological._fields import (
    DF,
    LEVEL_VARIANCE,
    SQUARES,
    field_priors,
    fit_fields,
    prior_texts,
)
from mcmcfit.models.ecological._margins import read_margins
from mcmcfit.models.ecological._neighbours import checked_weights, network, path
from mcmcfit.models.ecological.fit import EcologicalFit


@one_blas_thread()
def dynamic_ei(
    r0: Any,
    r1: Any,
    c0: Any,
    c1: Any,
    data: Any = None,
    *,
    W: Any = None,
    m0: float = 0,
    M0: float = LEVEL_VARIANCE,
    m1: float = 0,
    M1: float = LEVEL_VARIANCE,
    a0: float = DF,
    b0: float = SQUARES,
    a1: float = DF,
    b1: float = SQUARES,
    **options: Unpack[Options],
) -> EcologicalFit:
    """The rates in a series of two-by-two tables, from their margins alone (Quinn 2004).

    logit(p0) takes a random walk from table to table, in the order of the rows, with steps of
    variance sigma2[0]; mu0 is its mean over the tables. Likewise for row 1. The other arguments
    are those of `hier_ei`.

    Parameters
    ----------
    W
        In place of the walk, a symmetric matrix of weights between neighbouring tables: an array,
        a SciPy sparse matrix, or a DataFrame with the rows' labels on both axes. The log prior is
        then minus the sum over pairs of W (difference of logits)^2 / (2 sigma2).
    """
    settings = Settings(**options)
    priors = field_priors(m0=m0, M0=M0, a0=a0, b0=b0, m1=m1, M1=M1, a1=a1, b1=b1)
    margins, incomplete = read_margins(r0, r1, c0, c1, data, keep_places=True)
    walk = W is None or (isinstance(W, int | float) and W == 0)
    graph = path(len(margins.c0)) if walk else network(checked_weights(W, margins.index))
    notes = [f"Tables are neighbours {'in the order of the rows' if walk else 'as W says'}."]
    if parts := graph.component.max():
        notes.append(f"W leaves {parts + 1:,} separate sets of tables; each has the prior of mu.")
    info = {
        "model": "Dynamic ecological inference",
        "rows_used": len(margins.c0) - incomplete,
        "rows_dropped": incomplete,
        "priors": prior_texts(priors),
        "notes": notes,
    }
    # As in MCMCpack, the density has a factor 1 / sigma for each table, not for each step.
    priors[:, 2] += 1
    return fit_fields(margins, graph, priors, settings, info)
