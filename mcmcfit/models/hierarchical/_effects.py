"""Samplers of the groups' effects, given a draw of the other parameters."""

from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._engine.machine import memory_limit
from mcmcfit._inputs.design import Rows
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.group_effects import EffectSampler, add_effects
from mcmcfit._types import Array
from mcmcfit.models.hierarchical._families import GroupedCountFamily
from mcmcfit.models.hierarchical._groups import Groups
from mcmcfit.results.family import Family


class Effects:
    """The effects of any groups at any of the `draws`, for several threads to ask about.

    Those that the draws hold, from column `first` on, are read, and others are drawn. Both are
    remembered if there is room.
    """

    def __init__(
        self, sampler: Blueprint[EffectSampler], labels: pd.Index, draws: Array, first: int
    ) -> None:
        self.sampler, self.labels, self.keys = sampler, labels, sampler.arguments["keys"]
        self.parameters = np.ascontiguousarray(draws[:, :first])
        self.places = {
            key: g for keys in (labels.astype(str), labels) for g, key in enumerate(keys.tolist())
        }
        self.idle: list[EffectSampler] = []
        shape = len(sampler.arguments["effect_basis"]), len(labels), len(draws)
        self.stored = draws[:, first:].T.reshape(shape) if draws.shape[1] > first else None
        self.values: Array | None = None
        if 8 * np.prod(shape) < memory_limit() // 2:
            self.values, self.known = np.empty(shape), np.zeros(shape[1:], bool)

    def add_to(self, eta: Array, picked: Array, rows: Rows) -> None:
        """The rows' effects, to (draw, row) eta. A label that the fit lacks is a new group."""
        new: dict[str, int] = {}

        def by_text(label: Any) -> int:
            text = str(int(label) if isinstance(label, float) and label.is_integer() else label)
            if text in self.places:
                return self.places[text]
            return new.setdefault(text, len(self.labels) + len(new))

        known, (codes, labels) = self.places, rows.columns["group"].array.factorize()
        places = [known[label] if label in known else by_text(label) for label in labels.tolist()]
        groups, which = np.unique(np.array(places, np.intp), return_inverse=True)
        effects = self.of_groups(picked, groups[groups < len(self.labels)])
        if new:
            drawn = self._drawn(picked, np.full(len(new), -1), keys_of(pd.Index(list(new))))
            effects = np.concatenate([effects, drawn], axis=1)
        add_effects(eta, np.ascontiguousarray(effects), which[codes], rows.matrices["random"])

    def of_groups(self, picked: Array, groups: Array) -> Array:
        """As (term, group, draw), for groups by number."""
        if self.values is None:
            return self._found(picked, groups)
        if len(lacking := groups[~_cells(self.known, groups, picked).all(1)]):
            self.values[:, lacking[:, None], picked] = self._found(picked, lacking)
            self.known[lacking[:, None], picked] = True
        return _cells(self.values, groups, picked)

    def _found(self, picked: Array, groups: Array) -> Array:
        if self.stored is None:
            return self._drawn(picked, groups, self.keys[groups])
        return self.stored[:, groups[:, None], picked]

    def _drawn(self, picked: Array, groups: Array, keys: Array) -> Array:
        try:
            sampler = self.idle.pop()
        except IndexError:
            sampler = self.sampler.build()
        effects = sampler.effects(self.parameters[picked], groups.astype(np.intp), keys)
        self.idle.append(sampler)
        return effects


def _cells(values: Array, groups: Array, picked: Array) -> Array:
    """values[..., groups[:, None], picked], several times as fast."""
    if picked[-1] - picked[0] + 1 == len(picked):
        return values[..., groups, picked[0] : picked[-1] + 1]
    flat = values.reshape(*values.shape[:-2], -1)
    return flat.take(groups[:, None] * values.shape[-1] + picked, -1)


def keys_of(labels: pd.Index) -> Array:
    """A number for each group that depends on its label alone."""
    return pd.util.hash_array(labels.astype(str).to_numpy(object), categorize=False)


def effect_sampler(
    family: Family, groups: Groups, rows: Rows, y: Array
) -> Blueprint[EffectSampler]:
    """For a normal response it reads q rows of each group, however many the group has."""
    if isinstance(family, GroupedCountFamily):
        own = [rows.offset, rows.weights * y, rows.weights * family.trials(rows)]
        columns = [*(column[groups.order] for column in own), groups.z.T, rows.x[groups.order]]
        firsts, name = groups.firsts, "logit" if family.logistic else "poisson"
    else:
        between = groups.reduce_unsorted(rows.x, y - rows.offset, rows.weights).between
        count, terms, _ = between.shape
        *design, response = between.reshape(count * terms, -1).T
        columns = [np.zeros(len(response)), response, np.ones(len(response)), *design]
        firsts, name = terms * np.arange(count + 1), "normal"
    return Blueprint(
        EffectSampler,
        rows=np.ascontiguousarray(np.column_stack(columns)),
        firsts=firsts,
        keys=keys_of(groups.labels),
        effect_basis=groups.effect_basis,
        family=name,
    )
