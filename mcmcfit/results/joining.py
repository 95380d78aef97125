"""Several runs of one model as one `Chain`."""

import functools
import hashlib
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from mcmcfit._errors import InputError, listed
from mcmcfit._types import Array
from mcmcfit.diagnostics.summary import COLUMNS, summarise
from mcmcfit.results.chain import Chain

# What must be equal for runs to be of the same posterior, as far as `info` can tell.
_IDENTITY = ("model", "formula", "rows_used", "priors")


class Pooled(Chain):
    """Fits to imputed data sets, side by side. Their chains differ, so each fit is judged alone."""

    # Its one detail is the number of `fits`.

    @functools.cached_property
    def _summary(self) -> pd.DataFrame:
        table = pd.DataFrame(summarise(self._draws), list(self.names), list(COLUMNS))
        parts = np.array([summarise(own) for own in np.split(self._draws, self._details["fits"])])
        each = dict(zip(COLUMNS, np.moveaxis(parts, -1, 0), strict=True))
        # The fits' means vary with the imputations, as well as with the sampling.
        variance = np.maximum(each["mean"].var(0, ddof=1), (each["mcse"] ** 2).mean(0))
        return table.assign(
            mcse=np.sqrt(variance / len(parts)),
            ess_bulk=each["ess_bulk"].sum(0),
            ess_tail=each["ess_tail"].sum(0),
            r_hat=each["r_hat"].max(0),
        )

    def _plain(self, draws: Array, names: Sequence[str]) -> "Pooled":
        fit = Pooled(draws, names, self.iterations)
        fit.info, fit._details = dict(self.info), self._details
        return fit


def join(
    *runs: Chain | Iterable[Chain], along: Literal["chain", "draw"] = "chain", imputed: bool = False
) -> Chain:
    """Runs of one model as a plain `Chain`: side by side, or with `along="draw"` end to end.

    Parameters are matched by name. Runs that share draws, as those from one seed do, are refused,
    since the copies would count as new evidence.

    With `imputed`, the runs are fits to different imputations of one data set. Each gives as many
    draws as the shortest has, and convergence is judged within each.
    """
    fits = [fit for run in runs for fit in (run if isinstance(run, Iterable) else [run])]
    if not fits or not all(isinstance(fit, Chain) for fit in fits):
        raise InputError("join takes one or more fits; wrap an array in mf.Chain.")
    if along not in ("chain", "draw"):
        raise InputError(f'along must be "chain" or "draw", not {along!r}.')
    if imputed:
        return _pooled(fits, along)
    return _joined(Chain, fits, int(along == "draw"), _IDENTITY)


def _pooled(fits: list[Chain], along: str) -> Chain:
    if along != "chain" or len(fits) < 2 or len({len(fit.draws) for fit in fits}) > 1:
        raise InputError(
            "imputed=True sets two or more fits side by side, each with the same number of chains."
        )
    length = min(len(fit.iterations) for fit in fits)
    even = [fit.window(end=fit.iterations[length - 1]) for fit in fits] if length else fits
    # A prior that is scaled to the data differs a little between the imputations.
    pooled = _joined(Pooled, even, 0, [key for key in _IDENTITY if key != "priors"])
    pooled._details["fits"] = len(fits)
    note = f"Pooled over {len(fits)} imputations. R-hat and ESS are from within each."
    pooled.info["notes"] = [*pooled.info.get("notes", ()), note]
    if all("converged" in fit.info for fit in fits):
        pooled.info["converged"] = all(fit.info["converged"] for fit in fits)
    return pooled


def _joined(cls: type[Chain], fits: list[Chain], axis: int, shared: Sequence[str]) -> Chain:
    first = fits[0]
    for fit in fits[1:]:
        _require_alike(first, fit, axis, shared)
    parts = [
        fit.draws if fit.names == first.names else fit.select(first.names).draws for fit in fits
    ]
    _require_independent(parts)
    draws = np.concatenate(parts, axis)
    start, step = first.iterations.start, first.iterations.step
    joined = cls(draws, first.names, range(start, start + step * draws.shape[1], step))
    joined.info = {
        key: value
        for key, value in first.info.items()
        if key in (*_IDENTITY, "rows_dropped", "notes", "sampler")
        and all(fit.info.get(key) == value for fit in fits)
    }
    if divergences := sum(fit.info.get("divergences", 0) for fit in fits):
        joined.info["divergences"] = divergences
    return joined


def _require_alike(first: Chain, other: Chain, axis: int, shared: Sequence[str]) -> None:
    if odd := set(first.names) ^ set(other.names):
        raise InputError(
            f"Only some of the runs have {listed(sorted(odd))}; select the shared parameters first."
        )
    for key in shared:
        if key in first.info and key in other.info and first.info[key] != other.info[key]:
            raise InputError(
                f"The runs differ in their {key}: {first.info[key]!r} and {other.info[key]!r}. "
                "For fits to imputed data, give imputed=True; to pool other posteriors on purpose, "
                "join mf.Chain(fit.draws, fit.names)."
            )
    sizes = first.draws.shape[1 - axis], other.draws.shape[1 - axis]
    if sizes[0] != sizes[1]:
        what = (
            "chains" if axis else "draws a chain; cut the longer with window, or extend the other"
        )
        raise InputError(f"The runs have {sizes[0]:,} and {sizes[1]:,} {what}.")


def _require_independent(parts: list[np.ndarray]) -> None:
    owners: dict[bytes, int] = {}
    for k, draws in enumerate(parts):
        for opening in draws[:, :200]:
            moves = len(opening) > 1 and (opening != opening[0]).any()
            digest = hashlib.sha256(opening.tobytes()).digest()
            if moves and owners.setdefault(digest, k) != k:
                raise InputError(
                    f"Runs {owners[digest] + 1} and {k + 1} hold the same draws. Give each run "
                    "its own seed; an extended fit already holds the draws of the original."
                )
