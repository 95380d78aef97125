"""The mean and covariance of a multivariate normal with missing values."""

import functools
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd

from mcmcfit._engine.machine import gigabytes, memory_limit, one_blas_thread
from mcmcfit._engine.run import Recipe
from mcmcfit._engine.settings import Options, Settings, whole_number
from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.arguments import per_name
from mcmcfit._inputs.frames import as_frame, named_column, normalise
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.completion import Completion
from mcmcfit._kernels.mvnormal import MultivariateNormal
from mcmcfit._types import Array, Generator, State
from mcmcfit.models.measurement._mvnormal_data import (
    Estimate,
    Units,
    by_pattern,
    expectation_maximisation,
    parameter_names,
)
from mcmcfit.models.measurement._mvnormal_prior import covariance_prior, with_mean_prior
from mcmcfit.results.chain import Chain

MOST_COLUMNS = 200
ADVICE = "Mixing is slow where most of a column, or of a pair, is missing; a firmer prior helps."


class NormalFit(Chain):
    """Draws of `mu[x]`, and of `Sigma[x, y]` and `rho[x, y]` for x no later than y in the data."""

    @property
    def mode(self) -> pd.Series:
        """The joint posterior mode of the mean and covariance, found by EM."""
        return self._details["mode"].copy()

    @functools.cached_property
    def mle(self) -> pd.Series:
        """The maximum-likelihood estimate, found by EM from the mode."""
        units, values = self._details["units"], self._standard_values()
        values = values[~np.isnan(values).all(1)]
        root = np.linalg.cholesky(units.standardised(self.mode.to_numpy())[1])
        data, nothing = by_pattern(values, True)[0].build(), np.zeros((len(root) + 1,) * 2)
        best = expectation_maximisation(data, nothing, len(values), units.known_mean, root)
        return units.parameters(best.mean, best.root)

    def impute(self, m: int = 5, seed: Any = None) -> list[pd.DataFrame]:
        """`m` completed copies of the data, for multiple imputation.

        Each fills the missing cells from their distribution under a posterior draw of its own. The
        draws are evenly spaced through the run, so the copies are as good as independent.
        """
        m, rng = whole_number("m", m, 1), Settings(seed=seed).rng
        frame, units = self._details["data"], self._details["units"]
        draws = self.draws.reshape(-1, len(self.names))
        if m > len(draws):
            raise InputError(f"m={m:,} is more than the {len(draws):,} draws; extend the fit.")
        if 8 * m * frame.size > memory_limit():
            raise InputError(f"m={m:,} copies would take {gigabytes(8 * m * frame.size)}.")
        completion, order = by_pattern(self._standard_values(), compress=False)
        data, missing, copies = completion.build(), frame.isna().to_numpy()[order], []
        for draw in draws[((np.arange(m) + rng.random()) * len(draws) / m).astype(int)]:
            mean, matrix = units.standardised(draw)
            cells = units.centre + units.scale * data.drawn(mean, np.linalg.cholesky(matrix), rng)
            values = frame.to_numpy(copy=True)
            values[order] = np.where(missing, cells, values[order])
            copies.append(pd.DataFrame(values, frame.index, frame.columns, copy=False))
        return copies

    def _standard_values(self) -> Array:
        units = self._details["units"]
        return (self._details["data"].to_numpy() - units.centre) / units.scale

    def __getitem__(self, name: str) -> Array:
        """One parameter's (chain, draw) array; a matrix entry's columns may be in either order."""
        if name not in self.names:
            columns = self._details["units"].columns
            mirrors = {
                f"{block}[{later}, {column}]": f"{block}[{column}, {later}]"
                for block in ("Sigma", "rho")
                for j, column in enumerate(columns)
                for later in columns[j + 1 :]
            }
            name = mirrors.get(name, name)
        return super().__getitem__(name)


@one_blas_thread()
def mvnormal(
    data: Any,
    *,
    mean: Any = None,
    prior: Literal["jeffreys", "weak"] | None = None,
    mu0: Any = 0,
    kappa0: float = 0,
    v0: float | None = None,
    S0: Any = None,
    **options: Unpack[Options],
) -> NormalFit:
    """The mean and covariance of numeric columns whose missing cells are missing at random.

    Parameters
    ----------
    data
        A frame or a matrix; every column is used.
    mean
        Known means: one number, one for each column, or a dict by column. By default, estimated.
    prior
        "jeffreys" is |Sigma|^(-(p + 1) / 2), flat on the mean. "weak" is the inverse Wishart with
        p + 1 degrees of freedom whose scale is the diagonal of observed variances. The default is
        the first if enough rows are complete to make the posterior proper, and else the second.
    v0, S0
        In place of `prior`, Sigma ~ inverse Wishart(v0, S0), whose mean is S0 / (v0 - p - 1).
    mu0, kappa0
        With kappa0 above 0, mu ~ Normal(mu0, Sigma / kappa0): a prior worth kappa0 rows.
    """
    settings = Settings(**options)
    frame = _numeric(data)
    units = _units(frame, mean)
    values = (frame.to_numpy() - units.centre) / units.scale
    values = values[~np.isnan(values).all(1)]
    belief, notes = covariance_prior(values, units, prior, v0, S0)
    belief, has_mean_prior = with_mean_prior(belief, units, mu0, kappa0)
    completion, size = by_pattern(values, compress=True)[0], len(units.columns)
    power = len(values) + belief.df + size + 1 + has_mean_prior
    modes = _modes(completion.build(), belief.pseudo, power, units.known_mean, settings.rng)
    names = parameter_names(units.columns, units.known_mean)
    kernel = Blueprint(
        MultivariateNormal,
        data=completion,
        pseudo=belief.pseudo,
        df=len(values) + belief.df - (not units.known_mean and not has_mean_prior),
        known_mean=units.known_mean,
        centre=units.centre,
        scale=units.scale,
    )
    # EM and data augmentation forget their start at one rate: the share of missing information.
    slowness = max(mode.iterations for mode in modes)
    large = len(completion.arguments["rows"]) * size > 20_000 or size > 15
    length, cap = (500, 60) if large else (2500, 100)
    recipe = Recipe(kernel, names, "data augmentation", 30 + slowness, length, cap, advice=ADVICE)
    states = [
        _start(modes[chain % len(modes)], given, units, len(values), settings.rng)
        for chain, given in enumerate(settings.starts(names))
    ]
    gaps = int(np.isnan(values).sum())
    notes.append(f"{gaps:,} of {values.size:,} cells are missing, taken to be at random.")
    info = {
        "model": "Multivariate normal" + " with known means" * units.known_mean,
        "rows_used": len(values),
        "rows_dropped": len(frame) - len(values),
        "priors": [belief.text],
        "notes": notes if gaps else notes[:-1],
    }
    mode = units.parameters(modes[0].mean, modes[0].root)
    return NormalFit._sample(recipe, states, settings, info, data=frame, units=units, mode=mode)


def _numeric(data: Any) -> pd.DataFrame:
    frame = as_frame(data)
    if not 0 < frame.shape[1] <= MOST_COLUMNS:
        raise InputError(f"data must have 1 to {MOST_COLUMNS} columns, not {frame.shape[1]:,}.")
    values = np.empty(frame.shape)
    for j, name in enumerate(frame.columns):
        if str(name).startswith("Unnamed: "):
            raise InputError(f"Column {name!r} looks like a saved index; read with index_col=0.")
        column = normalise(named_column(frame, name))
        if isinstance(column.dtype, pd.CategoricalDtype):
            raise InputError(f"Column {name!r} holds labels, not numbers. Leave it out of data.")
        values[:, j] = column.to_numpy(float, na_value=np.nan)
        if (endless := np.isinf(values[:, j])).any():
            raise InputError(f"Column {name!r} is infinite in rows {listed(frame.index[endless])}.")
    return pd.DataFrame(values, frame.index, frame.columns, copy=False)


def _units(frame: pd.DataFrame, mean: Any) -> Units:
    columns = [str(name) for name in frame.columns]
    if len(dull := frame.columns[~(frame.max() > frame.min())]):
        raise InputError(f"Columns {listed(dull)} have fewer than two different values. Drop them.")
    centre = frame.mean().to_numpy()
    if mean is not None:
        given = {str(key): value for key, value in mean.items()} if type(mean) is dict else mean
        centre = per_name("mean", given, columns, np.nan)
        if np.isnan(centre).any():
            raise InputError(f"mean needs a value for every column: {listed(columns, 12)}.")
    scale = np.sqrt(np.nanmean((frame.to_numpy() - centre) ** 2, axis=0))
    return Units(columns, centre, scale, mean is not None)


def _modes(
    data: Completion, pseudo: Array, power: float, known_mean: bool, rng: Generator
) -> list[Estimate]:
    """EM's modes of some weight, highest first. Starts come in pairs of opposite correlations."""
    found = []
    for _ in range(2):
        tilt = np.tril(rng.standard_normal((data.size,) * 2), -1) * 0.5 / data.size**0.5
        for root in (np.eye(data.size) + tilt, np.eye(data.size) - tilt):
            found.append(expectation_maximisation(data, pseudo, power, known_mean, root))
        if np.allclose(found[0].root, found[1].root, atol=1e-4):
            break
    found.sort(key=lambda mode: -mode.height)
    return [mode for mode in found if mode.height > found[0].height - 7]


def _start(mode: Estimate, given: Array, units: Units, rows: int, rng: Generator) -> State:
    """A point about three times as spread as the posterior, or the mode with the user's values."""
    size = len(mode.mean)
    if np.isnan(given).all():
        spread = min(3 / rows**0.5, 0.5 / size**0.5)
        noise = spread * rng.standard_normal((size + 1, size))
        root = mode.root @ (np.tril(noise[1:], -1) + np.diag(np.exp(np.diag(noise[1:]) / 2)))
        return {"mean": mode.mean + mode.root @ noise[0] * (not units.known_mean), "root": root}
    mean, matrix = units.standardised(given)
    usual = mode.root @ mode.root.T
    sds = np.sqrt(abs(np.where(np.isnan(np.diag(matrix)), np.diag(usual), np.diag(matrix))))
    rho = usual / np.sqrt(np.outer(np.diag(usual), np.diag(usual)))
    above, own = np.triu_indices(size, 1), given[len(given) - size * (size - 1) // 2 :]
    rho[above] = rho.T[above] = np.where(np.isnan(own), rho[above], own)
    try:
        root = np.linalg.cholesky(np.where(np.isnan(matrix), rho * np.outer(sds, sds), matrix))
    except np.linalg.LinAlgError:
        raise InputError("The covariance matrix in start is not positive definite.") from None
    return {"mean": np.where(np.isnan(mean), mode.mean, mean), "root": root}
