"""Categorical answers, collapsed to their distinct patterns and laid out for the kernel."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.frames import as_labels, named_column, normalise
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.class_patterns import Patterns
from mcmcfit._kernels.latent_class import LatentClasses
from mcmcfit._types import Array

MOST_LEVELS = 50
MOST_NODES = 700  # joint answers of a group of items: their table should stay in the first cache


def read_item(frame: pd.DataFrame, name: object) -> pd.Categorical:
    return as_labels(normalise(named_column(frame, name), labels=True).array)


@dataclass(frozen=True)
class Answers:
    """`codes` is (item, pattern), -1 where missing, and row i has the pattern `which[i]`."""

    items: list[str]
    levels: list[list[str]]
    codes: Array
    which: Array

    @classmethod
    def read(cls, frame: pd.DataFrame) -> "Answers":
        if not frame.size:
            raise InputError(f"data needs rows and items, but has shape {frame.shape}.")
        columns = [read_item(frame, name) for name in frame.columns]
        for name, column in zip(frame.columns, columns, strict=True):
            _require_categorical(name, column, frame)
        levels = [[str(level) for level in column.categories] for column in columns]
        items = [str(name) for name in frame.columns]
        return cls.collapsed(items, levels, np.array([column.codes for column in columns]))

    @classmethod
    def collapsed(cls, items: list[str], levels: list[list[str]], codes: Array) -> "Answers":
        keys = np.zeros(codes.shape[1], np.int64)
        for item, labels in zip(codes, levels, strict=True):
            if keys.max(initial=0) > 1 << 50:
                keys = pd.factorize(keys)[0]
            keys = keys * (len(labels) + 1) + item + 1
        which, distinct = pd.factorize(keys)
        patterns = np.empty((len(codes), len(distinct)), np.int8)
        patterns[:, which] = codes
        return cls(items, levels, patterns, which.astype(np.int32))

    def like(self, frame: pd.DataFrame) -> "Answers":
        """New rows' answers to the same items."""
        frame, codes = frame.rename(columns=str), []
        for name, labels in zip(self.items, self.levels, strict=True):
            column = read_item(frame, name)
            given = [str(level) for level in column.categories]
            if unseen := [level for level in given if level not in labels]:
                raise InputError(
                    f"Column {name!r} has the answers {listed(unseen)}, which the fit has not "
                    f"seen. It knows {listed(labels)}."
                )
            codes.append(np.array([*map(labels.index, given), -1])[column.codes])
        return self.collapsed(self.items, self.levels, np.array(codes))

    @property
    def sizes(self) -> Array:
        return np.array([len(labels) for labels in self.levels])

    def names(self, classes: int) -> tuple[str, ...]:
        labels = range(1, classes + 1)
        chances = [
            f"p[{item}, {level}, {k}]"
            for item, levels in zip(self.items, self.levels, strict=True)
            for level in levels
            for k in labels
        ]
        return (*(f"share[{k}]" for k in labels), *chances)

    def target(self, classes: int, counts: Array, priors: Array) -> Blueprint[LatentClasses]:
        """The posterior, given each pattern's count and each cell's Dirichlet parameter."""
        patterns = self.patterns(classes, counts)
        return Blueprint(LatentClasses, patterns=patterns, levels=self.sizes, priors=priors)

    def patterns(self, classes: int, counts: Array) -> Blueprint[Patterns]:
        parents, cells, groups = [np.zeros(1, int)], [np.full(1, -1)], []
        node = np.zeros(len(counts), int)
        # A node costs about as much as a pattern, so groups stay well short of one for each.
        most, total, first = min(max(len(counts) // 8, 8), MOST_NODES), 1, 1
        for item, size in zip(self.codes, self.sizes, strict=True):
            place, distinct = pd.factorize(node * (size + 1) + item + 1)
            if len(distinct) > most and node.any():
                groups.append(node)
                place, distinct = pd.factorize(item.astype(int) + 1)
            parent, answer = np.divmod(distinct, size + 1)
            parents.append(parent)
            cells.append(np.where(answer > 0, first + answer - 1, -1))
            node, total, first = total + place, total + len(distinct), first + size
        return Blueprint(
            Patterns,
            classes=classes,
            cell_count=int(first),
            parents=np.concatenate(parents, dtype=np.intc),
            cells=np.concatenate(cells, dtype=np.intc),
            nodes=np.array([*groups, node], np.intc),
            counts=counts,
        )


def _require_categorical(name: object, column: pd.Categorical, frame: pd.DataFrame) -> None:
    levels = column.categories
    if not len(levels):
        raise InputError(f"Column {name!r} has no answers. Leave it out of data.")
    declared = isinstance(frame[name].dtype, pd.CategoricalDtype)
    crowded = len(levels) > 10 and (levels.dtype.kind == "f" or 2 * len(levels) > len(frame))
    if len(levels) > MOST_LEVELS or (crowded and not declared):
        raise InputError(
            f"Column {name!r} has {len(levels):,} different values, but an item has a few levels "
            f"(at most {MOST_LEVELS}). Group them with pandas.cut, or leave it out of data; if it "
            "counts the rows, name it as weights=."
        )
