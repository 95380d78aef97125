"""The modes of the user's own log posterior."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from mcmcfit._engine.differences import Differenced
from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.peaks import Peak, Survey
from mcmcfit._errors import InputError
from mcmcfit._inputs.arguments import finite_array
from mcmcfit._types import Array
from mcmcfit.generic._problem import pose
from mcmcfit.generic._search import fixed_rng, masses, surveyed


@dataclass(frozen=True)
class Mode:
    """A local maximum, and its share `mass` of the posterior by the normal approximation.

    `covariance` is the inverse of the negative Hessian. On an edge, a kink or a plateau the mode is
    not `regular`, and both come from the distances at which the density falls.
    """

    point: pd.Series
    log_density: float
    mass: float
    covariance: pd.DataFrame
    regular: bool


@dataclass(frozen=True, repr=False)
class Modes:
    """A sequence of `Mode`s, heaviest first."""

    modes: tuple[Mode, ...]

    def __len__(self) -> int:
        return len(self.modes)

    def __iter__(self) -> Iterator[Mode]:
        return iter(self.modes)

    def __getitem__(self, index: int) -> Mode:
        return self.modes[index]

    @property
    def points(self) -> pd.DataFrame:
        return pd.DataFrame([mode.point for mode in self])

    @property
    def masses(self) -> Array:
        return np.array([mode.mass for mode in self])

    def summary(self) -> pd.DataFrame:
        """A row for each mode: its mass, log density and place."""
        facts = [(mode.mass, mode.log_density, mode.regular) for mode in self]
        table = pd.DataFrame(facts, columns=["mass", "log_density", "regular"])
        return pd.concat([table, self.points], axis=1)

    def __repr__(self) -> str:
        head = f"{len(self)} mode{'s' * (len(self) > 1)}; masses are by the normal approximation."
        return f"{head}\n\n{self.summary()}"


@one_blas_thread()
def find_modes(
    fun: Any,
    starts: Any,
    *,
    search: bool = True,
    names: Sequence[str] | None = None,
    args: Any = (),
    vectorized: bool = False,
) -> Modes:
    """Climb a log density from many starts, and describe each distinct mode, up to 32.

    Parameters
    ----------
    fun, names, args, vectorized
        As for `metrop1r`.
    starts
        A row for each start: an array, a DataFrame or a list of dicts. Those of zero density are
        passed over.
    search
        Also climb from points scattered up to hundreds of standard deviations from the modes found.
    """
    names, points = _rows(starts, names)
    problem = pose(fun, points[0], names, args, vectorized, "starts", checked=False)
    inside = points[problem.blueprint().build().log_density(points) > -np.inf]
    problem = pose(fun, [*inside, points[0]][0], names, args, vectorized, "every start")
    survey = surveyed(problem, fixed_rng() if search else None, inside)
    with np.errstate(all="ignore"):
        peaks = survey.modes(survey.peaks)
        tops = [peak.point if peak.regular else _polished(survey, peak) for peak in peaks]
    labels = list(problem.names)
    return Modes(
        tuple(
            Mode(
                pd.Series(top, labels),
                float(survey.density(top[None])[0]),
                float(mass),
                pd.DataFrame(peak.root @ peak.root.T, labels, labels),
                peak.regular,
            )
            for peak, top, mass in zip(peaks, tops, masses(peaks), strict=True)
        )
    )


def _rows(starts: Any, names: Sequence[str] | None) -> tuple[Sequence[str] | None, Array]:
    starts = [starts] if isinstance(starts, Mapping) else starts
    if isinstance(starts, list | tuple) and starts and isinstance(starts[0], Mapping):
        starts = pd.DataFrame(starts)
    if isinstance(starts, pd.DataFrame) and not isinstance(starts.columns, pd.RangeIndex):
        if names is not None and set(names) != set(starts.columns):
            raise InputError("names and the labels of starts differ; give one or the other.")
        names = list(starts.columns if names is None else names)
        starts = starts[names]
    points = finite_array("starts", starts)
    size = 1 if isinstance(names, str) else None if names is None else len(names)
    if points.ndim < 2 and (points.size == 1 or size in (1, points.size)):
        points = points.reshape(-1, size or 1)
    if points.ndim != 2 or not points.size:
        raise InputError(
            f"starts needs a row for each start, but has shape {points.shape}. Write [[a, b]] for "
            "one start of two parameters, and [[a], [b]] for two starts of one."
        )
    return names, points


def _polished(survey: Survey, peak: Peak) -> Array:
    """Slopes lead nowhere along an edge or a kink, so a simplex finishes the climb."""
    surface, dim = Differenced(survey.density, peak.centre, peak.root), len(peak.point)

    def pulled_inside(point: Array) -> tuple[float, Array]:
        """A point beyond an edge stands for the last one inside on the way from the centre."""
        best, share, step = (-np.inf, 0 * point), 0.0, 1.0
        while step > 1e-9 and share < 1:
            if (height := surface.log_density((share + step) * point)[0]) > -np.inf:
                share += step
                best = height, share * point
            step /= 2
        return best

    start = np.linalg.solve(peak.root, peak.point - peak.centre)
    best = pulled_inside(start)
    for size in (0.5, 0.1, 0.02):  # a simplex can flatten early, so it is started afresh
        simplex = best[1] + np.vstack([np.zeros(dim), size * np.eye(dim)])
        options = {"initial_simplex": simplex, "xatol": 1e-4, "fatol": 1e-8, "maxfev": 2000}
        result = scipy.optimize.minimize(
            lambda z: -pulled_inside(z)[0], best[1], method="Nelder-Mead", options=options
        )
        best = max(best, pulled_inside(result.x), key=lambda pair: pair[0])
    return surface.place(best[1]) if best[0] > peak.height else peak.point
