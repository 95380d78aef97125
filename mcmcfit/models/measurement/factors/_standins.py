"""Normal stand-ins for ordinal variables, from which the scores can be predicted linearly."""

from dataclasses import dataclass

import numpy as np
import scipy

from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.guide import Guide
from mcmcfit._kernels.ratings import LANES
from mcmcfit._types import Array
from mcmcfit.models.measurement.factors._data import FactorData

# Thresholds with less variance than this say less about a variable's scale than its sd does.
NARROW = 0.05


@dataclass(frozen=True)
class StandIns:
    """An ordinal cell stands for the mean of a standard normal between its two thresholds.

    That is scaled up to be the normal variable plus an uncorrelated blur.
    """

    values: Array  # (variable, row), and 0 where missing; continuous variables are themselves
    blurs: Array  # each blur's variance
    firsts: Array  # each variable's first threshold
    gaps: Array  # from each threshold to the next
    middles: Array  # the first threshold + middles @ gaps is their well-measured mean
    spans: Array  # spans @ gaps + share is 1, for a well-measured mix of their range and the sd
    shares: Array

    @classmethod
    def of(cls, data: FactorData) -> "StandIns":
        count = len(data.levels)
        values = data.values.copy() if data.levels.any() else data.values
        blurs, firsts, shares = np.zeros((3, count))
        by_gap = [np.zeros((3, 0))]
        for j in range(data.continuous, count):
            masses = data.level_counts(j) + 1e-3
            masses /= masses.sum()
            cuts = scipy.special.ndtri(np.cumsum(masses)[:-1])
            heights = np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi)
            means = -np.diff(heights, prepend=0, append=0) / masses
            reliability = masses @ means**2
            values[j] = means[data.values[j].astype(int)] * data.seen[j] / reliability
            weights = heights * np.diff(means) / reliability
            offsets = weights * (cuts - weights @ cuts)
            spread = offsets @ cuts
            blurs[j], firsts[j] = 1 / reliability - 1, cuts[0]
            shares[j] = NARROW / (spread + NARROW)
            above = np.cumsum([weights[:0:-1], offsets[:0:-1] / (spread + NARROW)], axis=1)[:, ::-1]
            by_gap.append(np.vstack([np.diff(cuts), above]))
        gaps, middles, spans = np.hstack(by_gap)
        return cls(values, blurs, firsts, gaps, middles, spans, shares)

    def guide(self, data: FactorData, factors: int) -> Blueprint[Guide]:
        """A missing cell is one more level, which adds to the blur."""
        (count, rows), seen = self.values.shape, data.seen.mean(1)
        middles = self.firsts + np.bincount(data.gap_owners, self.middles * self.gaps, count)
        standins = np.zeros((count, rows + -rows % LANES), np.float32)
        standins[:, :rows] = self.values / seen[:, None] - middles[:, None]
        blurs = (1 + self.blurs) / seen - 1
        return Blueprint(Guide, standins=standins, blurs=blurs, rows=rows, factors=factors)
