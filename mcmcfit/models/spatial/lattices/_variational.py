"""Variational Bayes for the hidden Potts model (after McGrory et al. 2009)."""

import functools
import math
from dataclasses import dataclass

import numpy as np
import scipy

from mcmcfit._types import Array
from mcmcfit.models.spatial.lattices._field import Field, critical_beta
from mcmcfit.models.spatial.lattices._normalisers import Table

TRIAL_SWEEPS = 6


@dataclass(frozen=True)
class Picture:
    """An image in standard units, 0 where it is not `seen`, and the prior of its classes.

    `prior` is a class's (centre, weight, shape, rate) and then the ends of beta's range.
    """

    field: Field
    pixels: Array
    seen: Array
    rounding: float
    prior: Array

    @functools.cached_property
    def slots(self) -> Array:
        """The pixels, and where they are seen, by slot."""
        return self.field.layout.pack(np.stack([self.pixels, self.seen]), dtype=np.float32)

    def log_likelihoods(self, means: Array, precisions: Array, logs: Array) -> Array:
        """(class, slot), given each class's mean, precision and expected log precision."""
        pixels, seen = self.slots
        result = np.square(pixels - means.astype(np.float32)[:, None])
        result *= (-0.5 * precisions).astype(np.float32)[:, None]
        result += (0.5 * (logs - precisions * self.rounding)).astype(np.float32)[:, None]
        result *= seen
        return result


class Variational:
    """The labels' chances, a normal-gamma for each class and a density of beta, updated in turn.

    The chances come from belief propagation, which is the Bethe approximation. Independent labels
    would overrate how often neighbours agree, and so beta.
    """

    def __init__(self, picture: Picture, table: Table, labels: Array) -> None:
        self.picture, self.table, layout = picture, table, picture.field.layout
        self.present = layout.pack(layout.present, dtype=np.float32)
        self.reach = (layout.stride + 1) // 2
        classes = np.arange(picture.field.q)[:, None]
        self.chances = (layout.pack_labels(labels) == classes).astype(np.float32)
        # From each side of a site, what that neighbour would believe without it.
        self.heard = np.zeros((4, *self.chances.shape), np.float32)
        own, near = self._sides(0)
        self.heard[:, :, own] = [self.chances[:, there] for there in near]
        self.beta = float(np.clip(critical_beta(picture.field.q), *picture.prior[4:]))
        self.pairs, self.beta_sd = 0.0, np.inf
        self._update_classes()

    def _update_classes(self) -> None:
        picture = self.picture
        (pixels, seen), (centre, weight, shape, rate) = picture.slots, picture.prior[:4]
        self.moments = np.zeros((len(self.chances), 3))
        for chances, row in zip(self.chances, self.moments, strict=True):
            members = chances * seen
            count = float(members.sum())
            mean = float((members * pixels).sum()) / max(count, 1e-30)
            scatter = float((members * np.square(pixels - mean)).sum())
            row[:] = count, mean, scatter + count * picture.rounding
        counts, means, scatters = self.moments.T
        self.weights, self.shapes = weight + counts, shape + counts / 2
        self.means = centre + counts / self.weights * (means - centre)
        shrinkage = counts * weight / self.weights * (means - centre) ** 2
        self.variances = (rate + (scatters + shrinkage) / 2) / self.shapes

    def _sides(self, colour: int) -> tuple[slice, list[slice]]:
        """The slots of one colour, and of their neighbours to the right, left, top and bottom."""
        half, reach = len(self.present) // 2, self.reach
        first, length = (1 - colour) * half + colour + reach, half - 2 * reach
        near = [slice(first + k, first + k + length) for k in (0, -1, -reach, reach - 1)]
        return slice(colour * half + reach, colour * half + reach + length), near

    def _update_labels(self) -> None:
        logs = scipy.special.digamma(self.shapes) - np.log(self.shapes * self.variances)
        fits = self.picture.log_likelihoods(self.means, 1 / self.variances, logs - 1 / self.weights)
        fits -= fits.max(0)
        # The floor keeps products of small chances from becoming slow subnormal numbers.
        np.exp(np.maximum(fits, -30, out=fits), out=fits)
        unequal, equal = math.exp(-self.beta / 2), math.exp(self.beta / 2)
        self.pairs = 0.0
        for colour in (0, 1):
            own, near = self._sides(colour)
            heard = self.heard[:, :, own]
            messages = unequal * (1 - heard) + equal * heard
            beliefs = fits[:, own] * messages.prod(0)
            beliefs = np.maximum(beliefs / beliefs.sum(0), 1e-15, out=beliefs)
            np.multiply(beliefs, self.present[own], out=self.chances[:, own])
            for side, there in enumerate(near):
                told = np.divide(beliefs, messages[side], out=self.heard[side ^ 1, :, there])
                told *= self.present[own] / told.sum(0)
                if colour:
                    alike = np.einsum("ks,ks->s", told, heard[side]).clip(max=1)
                    self.pairs += float(
                        (equal * alike / (equal * alike + unequal * (1 - alike))).sum()
                    )

    def sweep(self) -> float:
        """Update everything once, and return the largest change in posterior sds."""
        means, variances, beta = self.means, self.variances, self.beta
        self._update_labels()
        self._update_classes()
        self.beta, self.beta_sd = self.table.moments(self.pairs)
        return max(
            (abs(self.means - means) * np.sqrt(self.weights / self.variances)).max(),
            (abs(np.log(self.variances / variances)) * np.sqrt(self.shapes)).max(),
            abs(self.beta - beta) / self.beta_sd,
        )

    def settle(self, tolerance: float, most: int) -> bool:
        return any(self.sweep() < tolerance for _ in range(most))

    def bound(self) -> float:
        """A lower bound on the log evidence, up to a constant: that of independent labels."""
        classes = scipy.special.gammaln(self.shapes) - 0.5 * np.log(self.weights)
        classes -= self.shapes * np.log(self.shapes * self.variances)
        own, near = self._sides(0)
        pairs = sum(float((self.chances[:, own] * self.chances[:, there]).sum()) for there in near)
        lattice = self.table.blueprint(pairs).build().log_density(np.array([self.beta]))[0]
        entropy = -(self.chances * np.log(self.chances + 1e-30)).sum(dtype=float)
        return float(classes.sum() + lattice + np.log(self.beta_sd) + entropy)


def best_start(picture: Picture, table: Table) -> Variational:
    """The best, by its bound after a few sweeps, of several divisions of the intensities."""

    def tried(labels: Array) -> Variational:
        fit = Variational(picture, table, labels)
        fit.settle(0, TRIAL_SWEEPS)
        return fit

    smooth, q = _smoothed(picture), picture.field.q
    known = np.sort(smooth[picture.seen])
    middles = (np.arange(q) + 0.5) / q
    # Quantiles suit classes of like size; even steps find a small one far from the rest.
    guesses = np.quantile(known, middles), known[0] + (known[-1] - known[0]) * middles
    first, second = (_k_means(known, centres) for centres in guesses)
    distinct = [first] if np.allclose(first, second, atol=0.02) else [first, second]
    divisions = [np.searchsorted(cuts, smooth) for cuts in distinct]
    # Smoothing blurs thin features into false classes, so the bare pixels get a turn too.
    bare = np.sort(picture.pixels[picture.seen])
    cuts = _k_means(bare, bare[0] + (bare[-1] - bare[0]) * middles)
    divisions.append(np.searchsorted(cuts, picture.pixels))
    return max(map(tried, divisions), key=Variational.bound)


def _smoothed(picture: Picture) -> Array:
    """The mean of the seen pixels in each 3 x 3 square."""
    sums = np.pad(np.stack([picture.pixels, picture.seen]), ((0, 0), (1, 1), (1, 1)))
    sums = sums[:, :-2] + sums[:, 1:-1] + sums[:, 2:]
    sums = sums[..., :-2] + sums[..., 1:-1] + sums[..., 2:]
    return sums[0] / np.maximum(sums[1], 1)


def _k_means(ordered: Array, centres: Array) -> Array:
    """The cuts between clusters of sorted values, by Lloyd's method."""
    sums = np.append(0, np.cumsum(ordered))
    for _ in range(30):
        cuts = (centres[1:] + centres[:-1]) / 2
        ends = np.concatenate([[0], np.searchsorted(ordered, cuts), [len(ordered)]])
        counts = np.diff(ends)
        centres = np.where(counts > 0, np.diff(sums[ends]) / np.maximum(counts, 1), centres)
    return cuts
