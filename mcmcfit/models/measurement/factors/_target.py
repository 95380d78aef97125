"""A factor model as the kernels take it."""

from typing import Any

import numpy as np

from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.factors import Factors
from mcmcfit._kernels.indicators import Indicators
from mcmcfit._kernels.loadings import Loadings
from mcmcfit._kernels.scores import Scores
from mcmcfit.models.measurement.factors._model import FactorModel


def target(model: FactorModel, store_scores: bool) -> Blueprint[Factors]:
    data, factors = model.data, model.factors
    parts: dict[str, Any]
    if data.levels.any():
        values = np.where(data.seen[: data.continuous], data.values[: data.continuous], np.nan)
        guide, ratings = model.standins.guide(data, factors), data.ratings(factors)
        parts = {"sampled": Blueprint(Scores, guide=guide, ratings=ratings, values=values)}
    else:
        scorer = data.indicators(factors) if store_scores else None
        parts = {"indicators": data.condensed(factors), "scorer": scorer}
    return Blueprint(
        Factors,
        loadings=_loadings(model),
        orientation=model.identification.orientation,
        shown=model.shown,
        shift=model.shift.copy(),
        scale=model.scale.copy(),
        store_scores=store_scores,
        **parts,
    )


def given_normals(model: FactorModel, whole: Blueprint[Factors]) -> Blueprint[Factors]:
    """The inner target of `Interweaving`, which fills in its data."""
    count, rows = model.data.seen.shape
    first = np.arange(count + 8 - count % 8) == 0
    values = np.zeros((count, len(first)))
    indicators = Blueprint(
        Indicators,
        values=values,
        seen=values[:0],
        ones=np.sqrt(rows) * first,
        counts=rows * first,
        factors=model.factors,
    )
    loadings = whole.arguments["loadings"].arguments
    loadings = loadings | {"free": model.free[model.ungapped], "middles": 0 * loadings["middles"]}
    parts: dict[str, Any] = {"indicators": indicators, "sampled": None}
    parts["loadings"] = Blueprint(Loadings, **loadings)
    return Blueprint(Factors, **whole.arguments | parts)


def _loadings(model: FactorModel) -> Blueprint[Loadings]:
    data, prior, ordinal = model.data, model.prior, slice(model.data.continuous, None)
    in_units = ((~model.held).sum(1) + data.levels - 2)[ordinal]
    return Blueprint(
        Loadings,
        fixed=np.nan_to_num(prior.constraints.values),
        free=model.free,
        edges=np.searchsorted(data.gap_owners, np.arange(len(data.levels) + 1)),
        continuous=data.continuous,
        mean=prior.mean,
        precision=prior.precision,
        gauge=model.identification.gauge(model.axes, 2 * data.seen.sum(1).mean(), skip=1),
        shapes=np.r_[prior.variance_shapes, in_units / 2],
        scales=np.r_[prior.variance_scales, 0 * in_units],
        gap_rate=prior.gap_rate,
        knees=model.knees,
        bends=model.bends,
        middles=model.standins.middles,
        spans=model.standins.spans,
        shares=model.shares,
        growth=model.growth,
        stiffness=6 * data.seen.sum(1) + 20,
    )
