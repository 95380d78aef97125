"""The options of every sampler."""

import numbers
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any, TypedDict, Unpack

import numpy as np
import pandas as pd

from mcmcfit._errors import InputError, suggestion
from mcmcfit._types import Array

# Other packages' arguments, and what takes their place.
ELSEWHERE = {
    "exposure": "In a model for counts, give its log: offset=np.log(exposure).",
    "family": "Each family has its own function, such as regress, logit or poisson.",
    "verbose": "Use progress=True to show a bar.",
    **dict.fromkeys(["draws", "iter", "n_iter"], "mcmc= sets the iterations of each chain."),
    **dict.fromkeys(["random_seed", "random_state"], "Use seed=."),
}


class Options(TypedDict, total=False):
    """The keyword arguments that every sampler takes; docs/sampling.md describes them."""

    chains: int
    mcmc: int | None
    burnin: int | None
    thin: int
    seed: "int | np.random.SeedSequence | np.random.Generator | None"
    start: Mapping[str, float] | Sequence[Mapping[str, float]] | None
    executor: Executor | None
    progress: bool | None


def whole_number(name: str, value: Any, least: int) -> int:
    """`value` as an int, so that 1e4 will do for 10000."""
    if not isinstance(value, numbers.Real) or isinstance(value, bool) or float(value) % 1 != 0:
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    if float(value) < least:
        raise InputError(f"{name} must be at least {least}, not {value!r}.")
    return int(value)  # type: ignore[call-overload]


class Settings:
    """Checked options. `rng` is for set-up and starts; the chains have streams of their own."""

    def __init__(self, **options: Unpack[Options]) -> None:
        for name in options.keys() - Options.__optional_keys__:
            advice = ELSEWHERE.get(name) or suggestion(name, Options.__annotations__)
            raise TypeError(f"Unexpected keyword argument {name!r}. {advice}")
        mcmc, burnin = options.get("mcmc"), options.get("burnin")
        self.chains = whole_number("chains", options.get("chains", 4), 1)
        self.thin = whole_number("thin", options.get("thin", 1), 1)
        self.mcmc = None if mcmc is None else whole_number("mcmc", mcmc, 1)
        self.burnin = None if burnin is None else whole_number("burnin", burnin, 0)
        if self.mcmc is not None and self.mcmc < self.thin:
            raise InputError(f"thin={self.thin} would keep none of mcmc={self.mcmc}; lower thin.")
        self.start = options.get("start")
        self.executor = options.get("executor")
        if self.executor is not None and not isinstance(self.executor, Executor):
            raise InputError(
                "executor must be a concurrent.futures.Executor; for Dask, pass "
                "client.get_executor()."
            )
        self.progress = options.get("progress")
        self.seed = _entropy(options.get("seed"))
        self.rng = np.random.Generator(self.stream(-1))

    def stream(self, chain: int) -> "np.random.SFC64":
        return np.random.SFC64(np.random.SeedSequence(self.seed, spawn_key=(chain + 1,)))

    def starts(self, names: Sequence[str]) -> Array:
        """The user's starting values as (chain, parameter), with NaN where none was given."""
        values = np.full((self.chains, len(names)), np.nan)
        if self.start is None:
            return values
        each: Any = self.start
        if not isinstance(each, list | tuple):
            each = [each] * self.chains
        if len(each) != self.chains or not all(isinstance(s, Mapping | pd.Series) for s in each):
            raise InputError(
                f"start must map parameter names to values, as {{{names[0]!r}: 0.5}} does, or be a "
                f"list of {self.chains} such, one for each chain."
            )
        place = {name: j for j, name in enumerate(names)}
        for row, start in zip(values, each, strict=True):
            for name, value in start.items():
                if name not in place:
                    raise InputError(f"start has no parameter {name!r}. {suggestion(name, names)}")
                if not isinstance(value, numbers.Real) or not np.isfinite(float(value)):
                    raise InputError(f"start for {name!r} must be a finite number, not {value!r}.")
                row[place[name]] = value
        return values


def _entropy(seed: Any) -> int:
    """One integer that reproduces the run when passed back as `seed`."""
    if isinstance(seed, np.random.Generator):
        return int.from_bytes(seed.bytes(16))
    if isinstance(seed, np.random.SeedSequence):
        return int.from_bytes(seed.generate_state(4).astype("<u4").tobytes())
    if seed is None:
        return _entropy(np.random.SeedSequence())
    return whole_number("seed", seed, 0)
