"""Choosing the sampler of a factor model, and its chains' starts. Only counts decide."""

from dataclasses import replace
from typing import Any

import numpy as np

from mcmcfit._engine.mixture import Mixture
from mcmcfit._engine.modes import clearances, climb
from mcmcfit._engine.run import Recipe
from mcmcfit._engine.settings import Settings
from mcmcfit._errors import InputError
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.interweaving import Interweaving
from mcmcfit._kernels.leaping import Leaping
from mcmcfit._kernels.student import StudentMixture
from mcmcfit._kernels.target import TargetKernel
from mcmcfit._types import Generator, State
from mcmcfit.models.measurement.factors._layout import Layout, as_root
from mcmcfit.models.measurement.factors._model import FactorModel, turned
from mcmcfit.models.measurement.factors._starts import admissible
from mcmcfit.models.measurement.factors._target import given_normals

# A mode with less than exp(-NEGLIGIBLE) of the largest one's mass is left out.
NEGLIGIBLE = 7
MOST_MODES = 6
# Beyond this many parameters, hardly any leap between modes is accepted.
MOST_LEAPING = 80
ADVICE = (
    "A factor that the data barely support mixes slowly: try fewer factors, or put the fixed "
    "zeros on variables that load strongly on the other factors."
)


def plan(
    model: FactorModel, score_names: tuple[str, ...], settings: Settings
) -> tuple[Recipe, list[State]]:
    """Scores are stored if they have names."""
    names, ordinal, rng = model.names + score_names, model.data.levels.any(), settings.rng
    given, scores = np.split(settings.starts(names), [len(model.names)], axis=1)
    if not np.isnan(scores).all():
        raise InputError("start cannot set the scores, phi: they follow from the loadings.")
    layout = Layout.guessed(model, bool(score_names), rng)
    modes = [layout]
    if ordinal:  # with scores among the coordinates, a mode is not a typical point
        modes = [layout.pilot(model.walls(), rng, 50, burnin=10**9)[0]]
    elif layout.dense:
        modes = _modes(layout)
    layout, regular = modes[0], model.nearly_normal and len(modes) == 1
    mirrors = layout.hopeful_mirrors()
    if regular and not len(mirrors) and (ordinal or not layout.dense):
        layout = modes[0] = layout.shaped() if layout.dense else layout.stretched()
    kernel, sampler = _local_sampler(layout)
    leaps: dict[str, Any] = {}
    if len(modes) > 1 and len(layout.centre) <= MOST_LEAPING:
        leaps = {"proposal": _proposal(modes, rng), "walls": model.walls(), "leaps": 6}
        sampler += ", and leaps between modes"
    if leaps or len(mirrors):
        kernel = Blueprint(Leaping, walker=kernel, mirrors=mirrors, **leaps)
    points = [modes[j % len(modes)].start(values, rng) for j, values in enumerate(given)]
    layout.checked(np.array(points))
    fixed = tuple(np.array(model.names)[model.scale == 0].tolist())
    recipe = Recipe(
        kernel,
        names,
        sampler,
        burnin=500 if not layout.dense else 200 if regular else 300,
        length=500 if regular and layout.noise.size > 2000 else 1000,
        cap=40 if layout.noise.size > 2000 else 100,
        fixed=fixed,
        advice=ADVICE,
    )
    return recipe, [{"position": point} for point in points]


def _local_sampler(layout: Layout) -> tuple[Blueprint[TargetKernel], str]:
    model, data, walls = layout.model, layout.model.data, layout.model.walls()
    (count, rows), name = data.seen.shape, "Hamiltonian Monte Carlo"
    if not data.levels.any():
        return layout.trajectories(walls), f"{name} with the scores integrated out"
    # Binary or missing cells leave so much of the normals unknown that drawing them does not pay.
    known = (data.seen.mean(1) * (data.levels != 2)).mean()
    if not model.weak or rows <= count or known < 0.45:
        return layout.trajectories(walls), name
    places = model.ungapped
    root = as_root((np.diag(layout.root) if layout.dense else layout.root)[places])
    target = given_normals(model, layout.target)
    inner = Layout(model, target, layout.centre[places], root, layout.noise[:, :0])
    kernel = Blueprint(
        Interweaving,
        outer=layout.trajectories(walls, duration=2, tune_duration=False),
        inner=inner.trajectories(walls[:, np.r_[places, -1]]),
        places=places,
        cells=np.where(data.seen, data.values, np.nan),
        repeats=min(rows // (4 * count) + 1, 30),  # about as much work as the outer sweep
    )
    return kernel, f"{name}, with and without the scores in turn"


def _modes(layout: Layout) -> list[Layout]:
    """The distinct modes reached from the guess and its rivals, heaviest first."""
    model, target, walls = layout.model, layout.target.build(), layout.model.walls()
    starts = [layout.centre] + [
        admissible(model, turned(table, model.turn_like_guess(table)), logs)
        for table, logs in model.rough.rivals
    ]
    with np.errstate(all="ignore"):
        peaks = [
            climb(target, start, walls, tolerance=0.01)
            for start in starts
            if (clearances(walls, start) > 0).all()
        ]
    masses = [
        target.log_density(peak.point)[0] + np.log(np.diag(peak.root)).sum() for peak in peaks
    ]
    modes: list[Layout] = []
    for j in np.argsort(np.negative(masses)):
        point, root = peaks[j].point, peaks[j].root
        apart = (np.linalg.norm(np.linalg.solve(root, mode.centre - point)) > 1 for mode in modes)
        if masses[j] > max(masses) - NEGLIGIBLE and all(apart):
            modes.append(replace(layout, centre=point, root=root))
    return modes[:MOST_MODES]


def _proposal(modes: list[Layout], rng: Generator) -> Blueprint[StudentMixture]:
    """A mixture fitted to a short chain at each mode.

    A mode that lies across a reflection's wall is two to the sampler, far apart. So these chains
    may pass such walls, and each mirror image that they are folded back to gets a component.
    """
    model = modes[0].model
    walls, members = model.reflections()
    draws, shares, centres, roots = [], [], [], []
    for mode in modes:
        path = mode.pilot(model.sign_walls(), rng, 1000, burnin=200)[1]
        signs = 1 - 2 * (path @ walls[:, :-1].T < 0) @ members
        draws.append(signs * path)
        for image, count in zip(*np.unique(signs, axis=0, return_counts=True), strict=True):
            if count > 0.02 * len(path):
                shares.append(count)
                centres.append(image * mode.centre)
                roots.append(image[:, None] * mode.root * image)
    mixture = Mixture(np.divide(shares, sum(shares)), np.array(centres), np.array(roots), df=15)
    points = np.concatenate(draws)
    return mixture.refitted(points, np.full(len(points), 1 / len(points))).blueprint
