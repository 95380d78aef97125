"""Summaries of many rows' predictions, where each is a rising function of eta alone.

Such a function keeps the order of the draws, so its quantiles are those of eta. Its mean and sd
follow from eight moments of eta, wherever a polynomial matches it over all the draws. Eta is
standardised first, so that single precision serves, and the result is good to about 1e-5 sd.
"""

from collections.abc import Callable

import numpy as np
import scipy

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._inputs.design import Rows
from mcmcfit._kernels.tails import project
from mcmcfit._types import Array
from mcmcfit.results.analysis.blocks import in_parallel, spans
from mcmcfit.results.analysis.intervals import tails

LEAST_CELLS = 2**22
LEAST_DRAWS = 1000
_NODES = np.polynomial.hermite_e.hermegauss(9)[0]
# From a function's values at the nodes to the coefficients of its polynomial.
_FIT = np.linalg.inv(np.vander(_NODES, increasing=True))


@one_blas_thread()
def describe_by_projection(
    function: Callable[[Array, Rows], Array], coefficients: Array, rows: Rows, level: float
) -> Array:
    """As `describe` of `function(eta, rows)`, with NaN for each row that this way does not suit."""
    (count, size), tail = coefficients.shape, tails(level)[0]
    # Only draws this near to where a normal would have the quantiles are sorted.
    middle, reach = -scipy.special.ndtri(tail), 0.06 + 1.5 * (tail * count) ** -0.5
    few = count < max(LEAST_DRAWS, 4 * size) or count * len(rows.x) < LEAST_CELLS
    if few or not size or reach >= middle or not np.isfinite(coefficients).all():
        return np.full((len(rows.x), 4), np.nan)
    centre = coefficients.mean(0)
    basis, root = np.linalg.qr(coefficients - centre)
    axes = np.ascontiguousarray(basis.T * count**0.5, np.float32)
    expected = (
        2 * count * (scipy.special.ndtr(reach - middle) - scipy.special.ndtr(-reach - middle))
    )
    place, share = divmod(tail * (count - 1), 1)

    def work(span: slice) -> Array:
        part = rows[span]
        directions = part.x @ root.T / count**0.5
        mean, sd = part.x @ centre + part.offset, np.linalg.norm(directions, axis=1)
        band = np.empty((len(sd), int(1.2 * expected) + 70), np.float32)
        unit = (directions / sd[:, None]).astype(np.float32, "C")
        sums = project(unit, axes, middle - reach, middle + reach, band).T
        ends = _order_statistics(band, sums[:3].astype(int), int(place))
        moments = np.vstack([np.outer([1, 0, 1], np.ones(len(sd))), sums[3:] / count])
        # No draw lies further out than the eighth moment allows.
        edges = np.outer([-1, 1], sums[8] ** 0.125)
        points = np.vstack([np.outer(_NODES, np.ones(len(sd))), edges, ends])
        values = function(mean + sd * points, part)
        average, spread = _mean_and_sd(values[:11], edges, moments)
        outer, inner = values[11:13], values[13:]
        spread *= (count / (count - 1)) ** 0.5
        return np.column_stack([average, spread, *(outer + share * (inner - outer))])

    return np.concatenate(list(in_parallel(work, spans(len(rows.x), count * size, 2**25))))


def _order_statistics(band: Array, counts: Array, place: int) -> Array:
    """The draws at `place` from each end, and then at the next place; NaN if not in the band."""
    band.sort()
    found, under, over = counts
    low, high = place - under, found - 1 - (place - over)
    places = np.array([low, high, low + 1, high - 1])
    values = band[np.arange(len(band)), places.clip(0, band.shape[1] - 1)]
    inside = (places >= 0) & (places < found) & (values * np.c_[[-1, 1, -1, 1]] > 0)
    return np.where(inside, values, np.nan)


def _mean_and_sd(values: Array, edges: Array, moments: Array) -> tuple[Array, Array]:
    """From (point, row) values at the nodes and edges; NaN where the polynomials miss the edges."""
    changes = values - values[4]
    powers = np.array([changes, changes**2])
    polynomials = _FIT @ powers[:, :9]
    mean, square = (polynomials * moments).sum(1)
    sd = np.sqrt(square - mean**2)
    at_edges = np.polynomial.polynomial.polyval(
        edges, polynomials.swapaxes(0, 1)[:, :, None], False
    )
    close = abs(at_edges - powers[:, 9:]).max(1) < 0.05 * np.array([sd, sd**2])
    return values[4] + mean, np.where(close.all(0), sd, np.nan)
