"""Finding the modes of a log density that can only be evaluated, whatever its scales and edges."""

import itertools
from dataclasses import dataclass

import numpy as np
import scipy

from mcmcfit._engine.differences import Differenced, LogDensity, Secant, reach
from mcmcfit._engine.modes import climb, lower_root
from mcmcfit._errors import InputError
from mcmcfit._types import Array, Generator

MOST_PEAKS = 32
MOST_STAGES = 16
# A search ends after this many climbs in a row have led to known peaks.
MOST_FRUITLESS = 5
# A peak with less than exp(-NEGLIGIBLE) of the largest mass is left out of proposals.
NEGLIGIBLE = 15
SHELLS = np.geomspace(4, 300, 24)  # their radii, in standard deviations
ALONG = np.linspace(0, 1, 9)[1:, None]


@dataclass(frozen=True)
class Peak:
    """A local maximum, and a normal of about the mass around it: centre + root @ noise.

    At a `regular` peak, the centre is the maximum and the root comes from the Hessian. Otherwise
    (an edge, a kink, a plateau) both come from the distances at which the density falls.
    """

    point: Array
    height: float
    centre: Array
    root: Array
    regular: bool

    @property
    def log_mass(self) -> float:
        return self.height + float(np.log(np.sqrt(2 * np.pi) * np.diag(self.root)).sum())

    def distance(self, points: Array) -> Array:
        """In standard deviations."""
        standard = scipy.linalg.solve_triangular(
            self.root, (points - self.point).T, lower=True, check_finite=False
        )
        return np.linalg.norm(standard, axis=0)


def ascend(surface: Differenced, tolerance: float = 1e-7) -> Array:
    """The point that Newton's method reaches from the surface's origin."""
    dim = len(surface.axes)
    return surface.place(climb(surface, np.zeros(dim), np.empty((0, dim + 1)), tolerance).point)


class Survey:
    """The peaks found so far, heaviest first. `density` should forgive overflow."""

    def __init__(self, density: LogDensity, names: tuple[str, ...]) -> None:
        self.density, self.names = density, names
        self.peaks: list[Peak] = []

    @property
    def weighty(self) -> list[Peak]:
        return [peak for peak in self.peaks if peak.log_mass > self.peaks[0].log_mass - NEGLIGIBLE]

    def modes(self, peaks: list[Peak]) -> list[Peak]:
        """Those that a valley parts from every higher one; the rest are shoulders."""
        order = sorted(peaks, key=lambda peak: -peak.height)
        kept = [
            peak
            for rank, peak in enumerate(order)
            if all(self._parted(peak, higher) for higher in order[:rank])
        ]
        return sorted(kept, key=lambda peak: -peak.log_mass)

    def scales_at(self, point: Array) -> Array:
        """A diagonal frame, from how far each coordinate moves before the density changes much.

        Far from a peak, the distance at which it falls would lie beyond the peak, and mean nothing.
        """
        guess = np.diag(np.where(point == 0, 1, 0.1 * abs(point)))
        level = self._height(point)
        sides = reach(
            lambda points: -abs(self.density(points) - level),
            point,
            np.vstack([guess, -guess]),
            drop=1 + 1e-4 * abs(level),
            halvings=1,
        ).reshape(2, -1)
        multiples = np.where(sides < np.inf, sides, 0).max(0)
        return guess * np.where(multiples > 0, multiples, 1)

    def climb_from(self, start: Array) -> bool:
        """Whether the climb from a point of positive density led to a new peak."""
        try:
            peak = self._peak_above(start)
        except InputError:
            if self.peaks:  # a search that ran off to where the arithmetic is meaningless
                return False
            raise
        if peak is None:
            return False
        twins = [known for known in self.peaks if self._are_one(peak, known)]
        if any(twin.height >= peak.height for twin in twins):
            return False
        others = [known for known in self.peaks if not any(known is twin for twin in twins)]
        self.peaks = sorted([*others, peak], key=lambda peak: -peak.log_mass)[:MOST_PEAKS]
        return not twins and peak.log_mass > self.peaks[0].log_mass - NEGLIGIBLE

    def search(self, rng: Generator, effort: int = 16) -> None:
        """Look for more peaks, from points up to hundreds of standard deviations away.

        Some are the highest of `effort` points on a shell, where a hill shows from afar.
        """
        for _ in range(4):
            peaks, dim = self.weighty, len(self.names)
            count = 96 + 2 * dim
            around = [peaks[j] for j in rng.integers(len(peaks), size=count)]
            steps = np.array([peak.root @ rng.standard_normal(dim) for peak in around])
            steps *= np.geomspace(2, 300, count)[:, None]
            # Moving every coordinate far would seldom stay inside a bounded support.
            steps[::2] *= rng.random((count // 2, dim)).argsort(1) <= rng.integers(2)
            mirrors = peaks[0].point * np.vstack([1 - 2 * np.eye(dim), -np.ones(dim)])
            tops = [
                self._top_of_shell(peak, radius, effort, rng)
                for peak, radius in zip(around, SHELLS, strict=False)
            ]
            points = np.vstack([[peak.point for peak in around] + steps, mirrors, tops])
            if not self.follow_up(points):
                break
            effort = max(effort // 2, 16)

    def follow_up(self, points: Array) -> bool:
        """Climb from those points that no known peak explains; true if one led to a new peak.

        The log density is concave along the way out from a peak that explains a point. Points
        beyond a valley go first, and then those where it bends upward most.
        """
        nearest = np.argmin([peak.distance(points) for peak in self.peaks], axis=0)
        leads = []
        for point, index in zip(points, nearest, strict=True):
            peak = self.peaks[index]
            path = peak.point + ALONG * (point - peak.point)
            heights = np.concatenate([[peak.height], self.density(path)])
            rises = np.diff(heights)
            if (rises > 1e-3).any():
                beyond = (rises > 1e-3).argmax()
                best = beyond + heights[beyond + 1 :].argmax()
                leads.append((2 + 1 / (1 + max(peak.height - heights[best + 1], 0)), path[best]))
            elif len(seen := heights[heights > -np.inf]) > 2:
                bend = np.diff(seen, 2).max() / (1 + np.ptp(seen))
                if bend > 0.002:
                    leads.append((bend, path[len(seen) - 2]))
        found, fruitless = 0, 0
        for _, start in sorted(leads, key=lambda lead: -lead[0]):
            if any(self._is_under(start, peak) for peak in self.peaks):
                continue
            new = self.climb_from(start)
            found, fruitless = found + new, 0 if new else fruitless + 1
            if fruitless == MOST_FRUITLESS or found == MOST_PEAKS:
                break
        return found > 0

    def _peak_above(self, start: Array) -> Peak | None:
        """None for a known peak. Scales change on the way up, so the climb is made in stages."""
        point, frame = start, self.peaks[0].root if self.peaks else self.scales_at(start)
        peak = None
        for stage in range(MOST_STAGES, 0, -1):
            before = self._height(point)
            point = ascend(Secant(self.density, point, frame), 1e-8)
            if any(self._is_at(point, known) for known in self.peaks):
                return None
            for axis in np.eye(len(point))[abs(point) > 1e50 * (1 + abs(start))]:
                raise self._improper(axis, start)
            gain = self._height(point) - before
            if peak is None:
                frame = self.scales_at(point)
                if gain > 1 and stage > MOST_STAGES // 2:
                    continue
            measured, peak = peak is not None, self._measured(point, np.diag(np.diag(frame)))
            point, frame = peak.point, peak.root
            if peak.regular or (measured and peak.height < before + 0.05):
                break
        return peak

    def _improper(self, axis: Array, point: Array) -> InputError:
        return InputError(
            f"The density never falls as {self.names[abs(axis).argmax()]!r} moves away from the "
            f"point {point.tolist()}, so the posterior is improper. Give it a proper prior, and "
            "check that fun returns the log density and not its negative."
        )

    def _top_of_shell(self, peak: Peak, radius: float, count: int, rng: Generator) -> Array:
        best = np.empty((0, len(self.names)))
        for done in range(0, count, 2048):
            noise = rng.standard_normal((min(count - done, 2048), len(self.names)))
            noise *= (radius / np.sqrt(np.einsum("ij,ij->i", noise, noise)))[:, None]
            points = np.vstack([best, peak.centre + noise @ peak.root.T])
            best = points[self.density(points).argmax()]
        return best

    def _height(self, point: Array) -> float:
        return float(self.density(point[None])[0])

    def _parted(self, *pair: Peak) -> bool:
        """Whether the straight way between two peaks dips below both."""
        # Rounding would take the way along an edge out of the support.
        one, other = (peak.point + 1e-3 * (peak.centre - peak.point) for peak in pair)
        ends = np.geomspace(1e-3, 0.25, 6)
        shares = np.concatenate([[0, 1, 0.5], ends, 1 - ends])[:, None]
        heights = self.density(one + shares * (other - one))
        return bool(heights.min() < heights[:2].min() - 1e-3)

    def _is_at(self, point: Array, peak: Peak) -> bool:
        return bool(peak.distance(point) < 0.5 and self._height(point) < peak.height + 0.01)

    def _is_under(self, point: Array, peak: Peak) -> bool:
        """Whether the peak's own normal accounts for the density at the point."""
        fall = peak.height - self._height(point)
        return bool(abs(peak.distance(point) ** 2 / 2 - fall) < 0.1 * fall)

    def _are_one(self, peak: Peak, other: Peak) -> bool:
        apart = max(peak.distance(other.point), other.distance(peak.point))
        return apart < 4 + len(self.names) ** 0.5 and not self._parted(peak, other)

    def _spanned(self, point: Array, frame: Array) -> tuple[Array, Array]:
        """A point well inside the support, and the frame's axes scaled to standard deviations."""
        ahead, behind = reach(self.density, point, np.vstack([frame.T, -frame.T])).reshape(2, -1)
        for axis in frame.T[np.isinf(ahead + behind)]:
            raise self._improper(axis, point)
        middle = point + frame @ (ahead - behind) / 2
        if not self._height(middle) > self._height(point) - len(point):
            middle = point + (middle - point) / len(point)
        widths = (ahead + behind) / np.sqrt(8)
        # In a corner, an axis can leave the support at once on both sides.
        return middle, frame * np.where(abs(frame * widths).max(0) > 0, widths, 1e-3)

    def _measured(self, point: Array, frame: Array) -> Peak:
        """The peak at or just above `point`. A second pass mends a badly conditioned first."""
        for attempt in itertools.count():
            middle, frame = self._spanned(point, frame)
            origin = np.zeros(len(point))
            hessian = Differenced(self.density, point, frame).hessian_at(origin)
            inside = bool(np.isfinite(hessian).all())
            if not inside:
                hessian = Differenced(self.density, middle, frame).hessian_at(origin)
            curvatures, turn = np.linalg.eigh(-np.where(np.isfinite(hessian), hessian, 0))
            frame = frame @ turn / np.sqrt(np.clip(curvatures, 1e-6, None))
            if attempt == 2 or not inside or 0.01 < curvatures[0] < 10:
                break
        middle, spanned = self._spanned(point if inside else middle, frame)
        ratios = np.linalg.norm(spanned, axis=0) / np.linalg.norm(frame, axis=0)
        if inside and curvatures[0] > 1e-6 and (abs(np.log(ratios)) < np.log(4)).all():
            surface = Secant(self.density, point, frame)
            if np.linalg.norm(surface.gradient_at(origin)) < 0.1:
                point = ascend(Secant(self.density, point, frame), 1e-12)
                return Peak(point, self._height(point), point, lower_root(frame), True)
        point = max(point, middle, key=self._height)
        return Peak(point, self._height(point), middle, lower_root(spanned), False)
