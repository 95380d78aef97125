"""Hierarchical ecological inference."""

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
from mcmcfit.models.ecological._neighbours import star
from mcmcfit.models.ecological.fit import EcologicalFit


@one_blas_thread()
def hier_ei(
    r0: Any,
    r1: Any,
    c0: Any,
    c1: Any,
    data: Any = None,
    *,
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
    """The rates in exchangeable two-by-two tables, from their margins alone (Wakefield 2004).

    `p0[ROW]` and `p1[ROW]` are the chances of column 0 in a table's rows 0 and 1. Across tables,
    logit(p0) is N(mu0, sigma2[0]), and likewise for row 1. The likelihood is the exact convolution
    of two binomials.

    Parameters
    ----------
    r0, r1, c0, c1
        Each table's row and column totals, as counts: names of columns in `data`, or arrays.
    m0, M0, m1, M1
        The prior mean and variance of mu0 and mu1.
    a0, b0, a1, b1
        sigma2[0] is inverse gamma(a0 / 2, b0 / 2), and likewise sigma2[1].
    **options
        `chains`, `mcmc`, `burnin`, `thin`, `seed`, `start`, `executor` and `progress`.
    """
    settings = Settings(**options)
    priors = field_priors(m0=m0, M0=M0, a0=a0, b0=b0, m1=m1, M1=M1, a1=a1, b1=b1)
    margins, incomplete = read_margins(r0, r1, c0, c1, data, keep_places=False)
    info = {
        "model": "Hierarchical ecological inference",
        "rows_used": len(margins.c0),
        "rows_dropped": incomplete,
        "priors": prior_texts(priors),
    }
    return fit_fields(margins, star(len(margins.c0)), priors, settings, info)
