"""A regression's likelihood times its prior, where that has a finite integral."""

import math
from dataclasses import replace

import numpy as np

from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.design import Rows
from mcmcfit._inputs.priors import Prior
from mcmcfit._types import Array
from mcmcfit.results.analysis.blocks import distinct, in_parallel, spans
from mcmcfit.results.analysis.evidence import Joint
from mcmcfit.results.family import Family

TILE_ROWS = 4096


def joint(family: Family, prior: Prior, rows: Rows, draws: Array) -> Joint:
    if family.no_likelihood:
        raise InputError(family.no_likelihood)
    if math.isnan(prior.log_constant):
        raise InputError(_improper(prior))
    rows = rows if rows.weights.all() else rows[rows.weights > 0]
    once, which = distinct(rows)
    rows = replace(once, weights=np.bincount(which, rows.weights))
    tiles = [rows[span] for span in spans(len(rows.x), 1, TILE_ROWS)]

    def log_likelihood(parameters: Array) -> Array:
        return sum(  # type: ignore[return-value]
            family.log_density(family.link(parameters, tile), parameters, tile) @ tile.weights
            for tile in tiles
        )

    def log_density(parameters: Array) -> Array:
        logs = prior.log_density(np.ascontiguousarray(parameters))
        if len(inside := parameters[logs > -np.inf]):
            blocks = [inside[span] for span in spans(len(inside), len(tiles[0].x))]
            logs[logs > -np.inf] += np.concatenate(list(in_parallel(log_likelihood, blocks)))
        return logs

    own = [prior.marginals.get(name) for name in prior.names]
    bounds = [(-np.inf, np.inf) if each is None else (each.lower, each.upper) for each in own]
    return Joint(log_density, draws, *np.transpose(bounds))


def _improper(prior: Prior) -> str:
    if prior.function is not None and prior.function.function is not None:
        return (
            "A marginal likelihood needs the prior's normalising constant, which a function does "
            "not state. Give the prior as b0 and B0, or as a dict of scipy.stats distributions."
        )
    held = np.count_nonzero(prior.spring[0], axis=0)
    loose = [name for j, name in enumerate(prior.names[: len(held)]) if not held[j]]
    for name in prior.names[len(held) :]:
        if name not in prior.marginals or math.isnan(prior.marginals[name].log_constant):
            loose.append(name)
    variance = ", c0 and d0" if "sigma2" in loose else ""
    return (
        "A marginal likelihood needs a proper prior, but this one is improper in "
        f"{listed(loose) or 'a combination of the coefficients'}. Fit again with "
        f'prior="weak", a dict of distributions, or positive B0{variance}.'
    )
