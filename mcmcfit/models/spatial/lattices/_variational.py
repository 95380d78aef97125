"""Variational Bayes for the hidden Potts model (McGrory, Titterington, Reeves and Pettitt 2009)."""

import functools
from dataclasses import dataclass

import numpy as np
import scipy

from mcmcfit._types import Array
from mcmcfit.models.spatial.lattices._field import Field, critical_beta
from mcmcfit.models.spatial.lattices._grids import Layout
from mcmcfit.models.spatial.lattices._normalisers import Strips, Table, interpolate

STRIP_COST = 4e6
STRIP_COST_A_PIXEL = 80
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


def reduced_table(picture: Picture) -> Table:
    """log Z of the enclosing rectangle by reduced dependence, scaled to the region's pairs."""
    layout, q = picture.field.layout, picture.field.q
    whole = Layout(np.ones_like(layout.present))
    budget = max(STRIP_COST, STRIP_COST_A_PIXEL * whole.sites)
    transfer = Strips.reduced(Field(whole, q), None, budget).transfer.build()
    share = layout.pairs / whole.pairs
    return interpolate(
        lambda beta: share * transfer.log_normalizer(beta),
        picture.prior[4],
        picture.prior[5],
        tolerance=2e-6 * layout.pairs,
    )


class MeanField:
    """Independent labels, a normal-gamma for each class, and a density of beta, updated in turn."""

    def __init__(self, picture: Picture, table: Table, labels: Array) -> None:
        self.picture, self.table, layout = picture, table, picture.field.layout
        self.present = layout.pack(layout.present, dtype=np.float32)
        self.reach = (layout.stride + 1) // 2
        classes = np.arange(picture.field.q)[:, None]
        self.chances = (layout.pack_labels(labels) == classes).astype(np.float32)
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

    def _update_labels(self) -> None:
        logs = scipy.special.digamma(self.shapes) - np.log(self.shapes * self.variances)
        energies = self.picture.log_likelihoods(
            self.means, 1 / self.variances, logs - 1 / self.weights
        )
        chances, half, reach = self.chances, len(self.present) // 2, self.reach
        length = half - 2 * reach
        for colour in (0, 1):
            own = slice(colour * half + reach, colour * half + reach + length)
            first = (1 - colour) * half + colour + reach
            near = chances[:, first : first + length].copy()
            for shift in (-1, -reach, reach - 1):
                near += chances[:, first + shift : first + shift + length]
            energy = energies[:, own] + self.beta * near
            energy -= energy.max(0)
            # The floor keeps products of small chances from becoming slow subnormal numbers.
            np.exp(np.maximum(energy, -30, out=energy), out=energy)
            np.multiply(energy, self.present[own] / energy.sum(0), out=chances[:, own])
        near *= chances[:, own]
        self.pairs = float(near.sum())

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
        """The lower bound on the log evidence, up to a constant."""
        classes = scipy.special.gammaln(self.shapes) - 0.5 * np.log(self.weights)
        classes -= self.shapes * np.log(self.shapes * self.variances)
        lattice = self.table.blueprint(self.pairs).build().log_density(np.array([self.beta]))[0]
        entropy = -(self.chances * np.log(self.chances + 1e-30)).sum(dtype=float)
        return float(classes.sum() + lattice + np.log(self.beta_sd) + entropy)


def best_start(picture: Picture, table: Table) -> MeanField:
    """The best, by its bound after a few sweeps, of several divisions of the intensities."""

    def tried(labels: Array) -> MeanField:
        fit = MeanField(picture, table, labels)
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
    return max(map(tried, divisions), key=MeanField.bound)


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
