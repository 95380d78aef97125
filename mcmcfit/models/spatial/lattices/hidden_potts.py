"""Segmenting a noisy image under a Potts prior."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from mcmcfit._engine.machine import gigabytes, memory_limit, one_blas_thread
from mcmcfit._engine.run import Recipe
from mcmcfit._engine.settings import Options, Settings
from mcmcfit._errors import ConvergenceWarning, InputError, choice, warn
from mcmcfit._inputs.arguments import number
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.segmentation import HiddenPotts, Image
from mcmcfit._types import Array, Generator, State
from mcmcfit.models.spatial.lattices._field import Field
from mcmcfit.models.spatial.lattices._grids import (
    Layout,
    beta_prior,
    label_count,
    read_grid,
    read_mask,
)
from mcmcfit.models.spatial.lattices._normalisers import (
    Strips,
    Table,
    interpolate,
)
from mcmcfit.models.spatial.lattices._path_sampling import path_note, path_sample, rough_table
from mcmcfit.models.spatial.lattices._segmentation import Segmentation
from mcmcfit.models.spatial.lattices._variational import (
    Picture,
    Variational,
    best_start,
)

EXACT_COST = 3e7  # of a recursion, beyond which the normalising constant is path sampled
MOST_VARIATIONAL_SWEEPS = 1000
PILOT_SWEEPS = 200
ADVICE = "Chains that disagree often mean that the image supports fewer classes."
VB_NOTE = (
    "Approximate: variational Bayes, with a roughly simulated normalising constant. Its intervals "
    "are too narrow."
)


@one_blas_thread()
def hidden_potts(
    image: Any,
    classes: int,
    *,
    method: str = "mcmc",
    beta_range: tuple[float, float] = (0, 2),
    mask: ArrayLike | None = None,
    m0: float | None = None,
    k0: float = 0.01,
    c0: float = 3,
    d0: float | None = None,
    **options: Unpack[Options],
) -> Segmentation:
    """Segment an image: labels follow a Potts model, and a pixel of class k is N(mu[k], sigma2[k]).

    Classes are ordered by mean. The fit has `labels`, `probabilities` and `plot()`.

    Parameters
    ----------
    image
        Rows and columns of intensities, on any scale. A NaN pixel gets a label from its neighbours.
    method
        "mcmc"; "vb", a quick variational approximation; or "anneal", which samples as "mcmc" does
        and then anneals `labels` towards the most probable image.
    beta_range
        The ends of beta's uniform prior.
    mask
        Booleans, True at the pixels of an irregular region.
    m0, k0
        mu[k] ~ N(m0, sigma2[k] / k0), with `m0` by default the mean of the image.
    c0, d0
        sigma2[k] ~ IG(c0 / 2, d0 / 2), with `d0` by default the variance of the noise, as the
        differences between neighbours suggest it.
    """
    settings = Settings(**options)
    method, q = choice("method", method, ("mcmc", "vb", "anneal")), label_count("classes", classes)
    values, layout = _read(image, mask, q, settings.chains)
    seen = ~np.isnan(values)
    levels = np.unique(values[seen])
    if len(levels) < q:
        raise InputError(
            f"image has {len(levels)} different value(s), too few for {q} classes. Check the "
            "image, or ask for fewer."
        )
    centre, scale = float(values[seen].mean()), float(values[seen].std())
    pixels = np.where(seen, (values - centre) / scale, 0)
    rounding = (np.diff(levels).min() / scale) ** 2 / 12
    m0 = centre if m0 is None else number("m0", m0)
    d0 = _noise(values) if d0 is None else number("d0", d0, above=0)
    k0, c0, bounds = number("k0", k0, above=0), number("c0", c0, least=0.1), beta_prior(beta_range)
    prior = [(m0 - centre) / scale, k0, c0 / 2, d0 / scale**2 / 2, bounds.lower, bounds.upper]
    picture = Picture(Field(layout, q), pixels, seen, float(rounding), np.array(prior))
    names = (*(f"{name}[{k + 1}]" for name in ("mu", "sigma2") for k in range(q)), "beta")
    units = np.repeat([[centre, 0, 0], [scale, scale**2, 1]], [q, q, 1], axis=1)
    given = (settings.starts(names) - units[0]) / units[1]
    if (given[:, q:-1] <= 0).any() or ((given[:, -1] < prior[4]) | (given[:, -1] > prior[5])).any():
        raise InputError("start must have each sigma2 above 0, and beta within beta_range.")

    rough = rough_table(picture.field, bounds.lower, bounds.upper, settings.rng)
    approximation = best_start(picture, rough)
    details = {"image": values, "present": layout.present, "rounding": rounding * scale**2}
    if method == "vb":
        if not approximation.settle(0.005, MOST_VARIATIONAL_SWEEPS):
            warn(
                f"Variational Bayes had not settled after {MOST_VARIATIONAL_SWEEPS:,} sweeps. "
                'Try fewer classes, or method="mcmc".',
                ConvergenceWarning,
            )
        details["chances"] = approximation.chances[np.argsort(approximation.means)]
        kernel = sampler(picture, rough, centre, scale, hidden=False)
        recipe = Recipe(kernel, names, "draws from a variational posterior", burnin=10)
        fixed = {"moments": approximation.moments, "pairs": np.array([approximation.pairs])}
        states = [fixed | {"beta": np.array([approximation.beta])} for _ in given]
        exact, notes = False, [VB_NOTE]
    else:
        approximation.settle(0.1, 15)
        states = [_state(approximation, row, settings.rng) for row in given]
        table, exact, note = _normaliser(picture, rough, states[0], settings.rng)
        kernel = sampler(picture, table, centre, scale)
        cap = int(np.clip(3e6 / layout.size, 10, 200))
        recipe = Recipe(kernel, names, "Gibbs sampling", 300, 1000, cap, advice=ADVICE)
        notes = [note, "The labels are annealed, at the posterior means."][: 1 + (method != "mcmc")]
    del approximation
    if missing := layout.sites - int(seen.sum()):
        notes.append(f"{missing:,} missing pixels take their labels from their neighbours.")
    info = {
        "model": f"Hidden Potts model of {q} classes on {layout.text}",
        "method": method,
        "exact": exact,
        "priors": [
            f"mu normal(mean {m0:.3g}, variance sigma2 / {k0:.3g})",
            f"sigma2 inverse gamma({c0 / 2:.3g}, {d0 / 2:.3g})",
            f"beta {bounds.text}",
        ],
        "notes": notes,
    }
    return Segmentation._sample(recipe, states, settings, info, **details)


def _read(image: Any, mask: Any, q: int, chains: int) -> tuple[Array, Layout]:
    """Intensities, with NaN where they are missing or masked, and the region."""
    grid, known = read_grid("image", image)
    layout = Layout(read_mask(mask, grid.shape))
    layout.require_pairs()
    if (size := layout.size * (100 + q * (70 + 8 * chains))) > memory_limit():
        raise InputError(
            f"{q} classes on {layout.text} would take {gigabytes(size)}. Take a part of the image, "
            "or fewer chains."
        )
    known &= layout.present
    values = np.full(grid.shape, np.nan)
    try:
        values[known] = grid[known].astype(
            float, casting="unsafe" if grid.dtype == "O" else "same_kind"
        )
    except (TypeError, ValueError):
        raise InputError("image must be real numbers. For a grid of labels, use potts.") from None
    if not (abs(values[known]) < 1e150).all():
        raise InputError("image has infinite or huge values. Set such pixels to NaN.")
    return values, layout


def _noise(values: Array) -> float:
    """The noise's variance from neighbours' differences, most of which lie within a class."""
    gaps = np.concatenate([np.diff(values, axis=axis).ravel() for axis in (0, 1)])
    gaps = abs(gaps[~np.isnan(gaps)])
    whole = float(np.nanvar(values))
    # The median of |N(0, 2 variance)| is 0.954 sds.
    return max((np.median(gaps) / 0.954) ** 2, 1e-8 * whole) if len(gaps) else whole


def sampler(
    picture: Picture, table: Table, centre: float = 0, scale: float = 1, hidden: bool = True
) -> Blueprint[HiddenPotts]:
    q, (pixels, seen) = picture.field.q, picture.slots
    stride, rounding = picture.field.layout.stride, picture.rounding
    image = Blueprint(Image, q=q, stride=stride, pixels=pixels, seen=seen, rounding=rounding)
    return Blueprint(
        HiddenPotts,
        q=q,
        image=image if hidden else None,
        normaliser=table.blueprint(),
        prior=picture.prior,
        centre=centre,
        scale=scale,
    )


def _state(approximation: Variational, given: Array, rng: Generator) -> State:
    """Labels drawn from the approximation, and parameters spread well beyond it."""
    order, picture = np.argsort(approximation.means), approximation.picture
    q, variances = len(order), approximation.variances[order]
    noise = 4 * rng.standard_normal(2 * q + 1)
    spread = np.concatenate(
        [
            approximation.means[order]
            + noise[:q] * np.sqrt(variances / (approximation.weights[order] + 30)),
            variances * np.exp(noise[q:-1] / np.sqrt(approximation.shapes[order] + 30)),
            np.clip(approximation.beta + noise[-1:] * approximation.beta_sd, *picture.prior[4:]),
        ]
    )
    values = np.where(np.isnan(given), spread, given)
    chances = approximation.chances[order[:-1]].cumsum(0)
    labels = (chances < rng.random(chances.shape[1], np.float32)).sum(0, dtype=np.uint8)
    layout = picture.field.layout
    return {
        "labels": layout.pack_labels(layout.unpack(labels)),
        "classes": values[:-1].reshape(2, q).T.copy(),
        "beta": values[-1:],
    }


def _normaliser(
    picture: Picture, rough: Table, start: State, rng: Generator
) -> tuple[Table, bool, str]:
    """log Z, whether it is exact, and a note that says so."""
    strips, (low, high) = Strips.of(picture.field), picture.prior[4:]
    if strips.cost <= EXACT_COST:
        table = interpolate(strips.transfer.build().log_normalizer, low, high)
        return table, True, "Exact: the normalising constant comes from the forward recursion."
    state = {name: array.copy() for name, array in start.items()}
    sweeps = int(np.clip(1e7 / picture.field.layout.size, PILOT_SWEEPS // 2, 20 * PILOT_SWEEPS))

    def locate(table: Table) -> tuple[float, float]:
        kernel = sampler(picture, table).build(state)
        draws = np.empty((sweeps, kernel.width))
        for row in draws:  # one at a time, so that Ctrl-C is heard
            kernel.advance(rng.bit_generator, row[None], until=1)
        betas = draws[sweeps // 3 :, -1]
        return betas.mean(), 1.1 * betas.std()

    table, error = path_sample(picture.field, rough, locate, rng)
    return table, False, path_note(error)
