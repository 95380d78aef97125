"""`Chain`: what every sampler returns."""

import copy
import functools
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from mcmcfit._engine.convergence import LEAST_ESS
from mcmcfit._engine.driver import Halted, begin, drive
from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.run import Recipe, Run
from mcmcfit._engine.settings import Settings, whole_number
from mcmcfit._errors import ConvergenceWarning, InputError, suggestion, warn
from mcmcfit._inputs.priors import Prior
from mcmcfit._kernels import INSTRUCTION_SET
from mcmcfit._types import Array, State
from mcmcfit._version import __version__
from mcmcfit.diagnostics.sample import default_names, real_array, unstacked
from mcmcfit.diagnostics.summary import COLUMNS, summarise
from mcmcfit.results import inference_data, report, reshaping
from mcmcfit.results.names import blocks, positions, require_distinct
from mcmcfit.results.storage.atomic import PathLike
from mcmcfit.results.storage.unsaved import require_whole


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during sampling. `fit` holds the draws so far, and can be extended."""

    def __init__(self, fit: "Chain") -> None:
        super().__init__(
            f"Stopped with {fit.draws.shape[1]:,} draws a chain. They are in this exception's "
            ".fit (at a prompt, sys.last_value.fit), and fit.extend() goes on from there."
        )
        self.fit = fit

    def __reduce__(self) -> tuple[type, tuple["Chain"]]:
        return type(self), (self.fit,)


class Chain:
    """Posterior draws by chain, draw and parameter.

    Parameters
    ----------
    draws
        A (chain, draw, parameter) array from any sampler, or a frame like that of `to_frame`.
    names
        One name for each parameter; by default `x[1]`, `x[2]` and so on.
    iterations
        A range that numbers the draws; by default from 1.

    Attributes
    ----------
    draws, names
        As given. The array is read-only.
    info
        How the draws were made: model, priors, rows, seed, sampler, convergence and versions.
    """

    def __init__(
        self, draws: ArrayLike, names: Sequence[str] | None = None, iterations: range | None = None
    ) -> None:
        if isinstance(draws, pd.DataFrame):
            draws, columns = unstacked(draws)
            names = columns if names is None else names
        array = real_array(draws).astype(float, copy=False)
        if array.ndim != 3:
            raise InputError(
                f"draws must have axes (chain, draw, parameter), but its shape is {array.shape}. "
                "For one chain, pass draws[None]; for one parameter, draws[:, :, None]."
            )
        names = [names] if isinstance(names, str) else names
        self.names = tuple(map(str, default_names(array.shape[2]) if names is None else names))
        if len(self.names) != array.shape[2]:
            raise InputError(f"There are {array.shape[2]} parameters but {len(self.names)} names.")
        require_distinct(self.names)
        self._draws = array
        # None for a whole run, which its thinning numbers, and which alone can be extended.
        self._iterations = reshaping.checked_iterations(iterations, array.shape[1])
        self.info: dict[str, Any] = {}
        self._run: Run | None = None
        # What a model's subclass needs for its own methods: plain data, so that it can be saved.
        self._details: dict[str, Any] = {}

    @classmethod
    def _sample(
        cls,
        recipe: Recipe,
        states: Sequence[State],
        settings: Settings,
        info: dict[str, Any],
        **details: Any,
    ) -> Self:
        """Run a model. `info` has "model", and may have what `report` shows, such as "notes"."""
        run = begin(recipe, states, settings)
        fit = cls(run.draws, recipe.names)
        versions = {"mcmcfit": __version__} | {m.__name__: m.__version__ for m in (np, scipy, pd)}
        fit.info = info | {
            "sampler": recipe.sampler,
            "seed": settings.seed,
            "versions": versions,
            "instruction_set": INSTRUCTION_SET,
        }
        fit._details = details
        return fit._driven(run, settings.mcmc, LEAST_ESS, settings.executor, settings.progress)

    def _driven(
        self,
        run: Run,
        mcmc: int | None,
        ess: float,
        executor: Executor | None,
        progress: bool | None,
    ) -> Self:
        try:
            run, verdict = drive(run, mcmc, ess=ess, executor=executor, progress=progress)
        except Halted as halt:
            raise Interrupted(self._holding(halt.run, converged=False)) from None
        fit = self._holding(run, converged=not verdict.short)
        if verdict.short:
            warn(verdict.complaint(run), ConvergenceWarning)
        return fit

    def _holding(self, run: Run, converged: bool) -> Self:
        fit = copy.copy(self)
        fit._forget()
        fit._run, fit._draws = run, run.draws
        proposed, accepted, diverged = sum(
            chain.state.get("tally", np.zeros(3)) for chain in run.checkpoints
        )  # type: ignore[misc]
        fit.info = self.info | {
            "burnin": run.burnin,
            "mcmc": run.iterations,
            "thin": run.thin,
            "converged": converged,
            "acceptance_rate": float(accepted / proposed) if proposed else None,
            "divergences": int(diverged),
        }
        return fit

    @one_blas_thread()
    def extend(
        self,
        mcmc: int | None = None,
        *,
        ess: float | None = None,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> Self:
        """A new fit: this run continued as if it had never stopped.

        It goes on for `mcmc` more iterations a chain, or until every parameter's bulk and tail ESS
        exceed `ess`; with neither, until it has converged.
        """
        if self._run is None or self._iterations is not None:
            raise InputError("These draws carry no sampler to continue; extend the original fit.")
        require_whole(self._run.recipe)
        if mcmc is not None and ess is not None:
            raise InputError("Give extend either mcmc or ess, not both.")
        mcmc = None if mcmc is None else whole_number("mcmc", mcmc, 1)
        ess = LEAST_ESS if ess is None else whole_number("ess", ess, 1)
        return self._driven(self._run, mcmc, ess, executor, progress)

    @property
    def draws(self) -> Array:
        view = self._draws.view()
        view.flags.writeable = False
        return view

    @property
    def iterations(self) -> range:
        """The iteration that made each draw, counting from 1 at the end of burn-in."""
        if self._iterations is not None:
            return self._iterations
        thin = 1 if self._run is None else self._run.thin
        return range(thin, thin * self._draws.shape[1] + 1, thin)

    def __getitem__(self, name: str) -> Array:
        """One parameter's (chain, draw) array, or a block's (chain, draw, member) array."""
        if name in self.names:
            return self.draws[:, :, self.names.index(name)]
        if isinstance(name, str) and name in blocks(self.names):
            return self.select(name).draws
        raise KeyError(f"There is no parameter {name!r}. {suggestion(name, self.names)}")

    def _ipython_key_completions_(self) -> list[str]:
        return [*blocks(self.names), *self.names]

    def __contains__(self, name: object) -> bool:
        return name in self.names

    @functools.cached_property
    def _summary(self) -> pd.DataFrame:
        return pd.DataFrame(summarise(self._draws), index=list(self.names), columns=list(COLUMNS))

    def summary(self) -> pd.DataFrame:
        """Each parameter's mean, sd, Monte Carlo error, quantiles, effective sizes and R-hat."""
        return self._summary.copy()

    def select(self, *parameters: str | Iterable[str]) -> "Chain":
        """A plain `Chain` of the named parameters, or of whole blocks such as "theta"."""
        places = positions(self.names, parameters)
        return self._plain(self._draws.take(places, axis=2), [self.names[j] for j in places])

    def window(
        self, start: int | None = None, end: int | None = None, thin: int | None = None
    ) -> Self:
        """The same fit with the draws of `iterations` from `start` to `end`, `thin` apart.

        As in coda, both ends are included and all three count iterations. It cannot be extended.
        """
        kept = reshaping.window(self.iterations, start, end, thin)
        fit = copy.copy(self)
        fit._forget()
        fit._draws, fit._iterations = self._draws[:, kept], self.iterations[kept]
        fit._run = self._run and replace(self._run, draws=fit._draws)
        fit.info = {key: value for key, value in self.info.items() if key != "converged"}
        fit.info["thin"] = fit._iterations.step
        return fit

    def derive(self, /, **functions: Callable[["Chain"], ArrayLike]) -> "Chain":
        """A plain `Chain` with further quantities: `fit.derive(sd=lambda d: d["sigma2"] ** 0.5)`.

        Each function is given the chain so far, and returns a (chain, draw) array, or one with more
        axes for a block.
        """
        fit = self
        for name, function in functions.items():
            values, names = reshaping.derived(name, function, fit)
            fit = self._plain(np.concatenate([fit._draws, values], axis=2), [*fit.names, *names])
            if fit.info.get("converged"):  # which was not judged on the new quantities
                del fit.info["converged"]
        return fit

    def _plain(self, draws: Array, names: Sequence[str]) -> "Chain":
        """Other columns, without the methods and details that find a model's by position."""
        fit = Chain(draws, names, self.iterations)
        fit.info = dict(self.info)
        return fit

    def _forget(self) -> None:
        """Drop whatever a copy has cached from its original's draws."""
        for name in list(vars(self)):
            if isinstance(getattr(type(self), name, None), functools.cached_property):
                delattr(self, name)

    def to_frame(self) -> pd.DataFrame:
        """A column for each parameter and a row for each draw, indexed by chain and draw from 0."""
        chains, length, width = self._draws.shape
        index = pd.MultiIndex.from_product([range(chains), range(length)], names=["chain", "draw"])
        rows = self._draws.reshape(len(index), width)
        return pd.DataFrame(rows, index, list(self.names), copy=True)

    def to_arviz(self, **options: Any) -> Any:
        """ArviZ's own form: a `DataTree` on ArviZ 1, an `InferenceData` before it.

        A block is one variable with its labels as coordinates. A model may add further groups.
        """
        posterior = inference_data.posterior(self._draws, self.names)
        groups = {"posterior": posterior} | self._arviz_groups(**options)
        return inference_data.convert(groups, self.info)

    def _arviz_groups(self) -> inference_data.Groups:
        """A model's further groups, given the keywords of `to_arviz`."""
        return {}

    def plot(self, kind: str = "trace", parameters: Any = None, **options: Any) -> Any:
        """A Matplotlib figure of all `parameters`, or of those named as in `select`.

        `kind` is "trace", "density", "rank", "autocorr", "running", "gelman", "geweke", "pairs",
        "crosscorr" or "interval". docs/plots.md lists the options of each, such as `ax`.
        """
        from mcmcfit.results.plots import plot

        return plot(self, kind, parameters, **options)

    def _prior_density(self, name: str, values: Array) -> Array | None:
        """One parameter's prior density, if it has a proper one that is known."""
        prior = self._details.get("prior")
        if isinstance(prior, Prior) and name in prior.names:
            return prior.marginal_density(name, values)
        return None

    def to_coda(self, stem: PathLike) -> list[Path]:
        """Write `<stem>index.txt`, `<stem>chain1.txt` and so on, as JAGS does; return their paths.

        They replace the whole of any earlier set with that stem.
        """
        from mcmcfit.results.storage.coda import write_coda

        return write_coda(self, stem)

    def save(self, path: PathLike) -> None:
        """Write the whole fit to one .npz file for `mf.load`. A failure spares the old file."""
        from mcmcfit.results.storage.archive import save

        save(self, path)

    def __repr__(self) -> str:
        return report.text(self.info, self._draws.shape, self._summary)

    def _repr_html_(self) -> str:
        return report.html(self.info, self._draws.shape, self._summary)
