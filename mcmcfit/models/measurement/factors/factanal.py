"""Factor analysis of continuous variables, ordinal ones, or both."""

from typing import Any, Unpack

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.settings import Options, Settings, whole_number
from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.constraints import TableConstraints
from mcmcfit._inputs.variables import Variables, read_variables
from mcmcfit.models.measurement.factors._data import FactorData
from mcmcfit.models.measurement.factors._model import FactorModel, too_many_factors
from mcmcfit.models.measurement.factors._plan import plan
from mcmcfit.models.measurement.factors._prior import Choices, factor_prior
from mcmcfit.models.measurement.factors.fit import FactorFit


@one_blas_thread()
def factanal(
    x: Any,
    data: Any = None,
    *,
    factors: int,
    lambda_constraints: TableConstraints = None,
    l0: Any = None,
    L0: Any = None,
    a0: Any = 1,
    b0: Any = None,
    std_var: bool = True,
    store_scores: bool = False,
    **options: Unpack[Options],
) -> FactorFit:
    """Normal factor analysis: a centred row is N(Lambda phi, diag(Psi)), with phi ~ N(0, I).

    Parameters
    ----------
    x, data
        A table with a row for each subject and a column for each variable; or a formula such as
        "~ a + b + log(c)" and its table. Cells may be missing.
    factors
        How many.
    lambda_constraints
        Signs and fixed values by variable and factor: {"a": {1: "+", 2: 0}, "b": {2: "+"}}.
        Reflections and rotations that they leave wholly open are closed by turning each draw
        towards one solution, as the printout says.
    l0, L0
        Each loading's prior mean and precision: a number, one for each variable, a (variable,
        factor) table, or a dict shaped like the constraints. By default, N(0, var(x)).
    a0, b0
        Psi ~ IG(a0 / 2, b0 / 2): a number, one for each variable, or a dict by name. By default
        b0 is 0.15 var(x), which keeps a variance from sinking to zero.
    std_var
        Whether to divide each variable by its standard deviation. Priors, constraints and draws
        are then in those units.
    store_scores
        Whether to keep draws of the scores. `fit.scores()` has their means and sds either way.
    **options
        The options of every sampler, such as `mcmc`, `chains` and `seed`.

    Returns
    -------
    FactorFit
        Of `Lambda[a, 1]`, `Psi[a]` and, if stored, `phi[ROW, 1]`. A variable with missing cells
        also has `Lambda[a, 0]`: its mean, less that of its observed cells.
    """
    settings = Settings(**options)
    choices = Choices(lambda_constraints, l0, L0, a0, b0, std_var=std_var, intercept=False)
    variables = read_variables(x, data, "continuous")
    return _fit("Factor analysis", variables, factors, choices, store_scores, settings)


@one_blas_thread()
def ordfactanal(
    x: Any,
    data: Any = None,
    *,
    factors: int,
    lambda_constraints: TableConstraints = None,
    l0: Any = None,
    L0: Any = None,
    gap_rate: float = 0.1,
    store_scores: bool = False,
    **options: Unpack[Options],
) -> FactorFit:
    """Ordinal factor analysis: each variable is an ordered probit on the scores, phi ~ N(0, I).

    A cell is at level c if Lambda[0] + Lambda[1:] @ phi plus standard normal noise lies between
    gamma[c - 1] and gamma[c], where gamma[1] is 0. Columns are numbers, booleans or ordered
    Categoricals, and their levels are the values that occur.

    The arguments are those of `factanal`, with index 0, and a table's first column, for the
    intercept. By default loadings are N(0, 4) and intercepts N(0, 25). Each gap between cutpoints
    is exponential with the rate `gap_rate`; 0 is flat.
    """
    settings = Settings(**options)
    choices = Choices(lambda_constraints, l0, L0, gap_rate=gap_rate)
    variables = read_variables(x, data, "ordinal")
    return _fit("Ordinal factor analysis", variables, factors, choices, store_scores, settings)


@one_blas_thread()
def mixfactanal(
    x: Any,
    data: Any = None,
    *,
    factors: int,
    lambda_constraints: TableConstraints = None,
    l0: Any = None,
    L0: Any = None,
    a0: Any = 1,
    b0: Any = None,
    gap_rate: float = 0.1,
    std_mean: bool = True,
    std_var: bool = True,
    store_scores: bool = False,
    **options: Unpack[Options],
) -> FactorFit:
    """Factor analysis of mixed data (Quinn 2004).

    Ordered Categoricals and booleans follow `ordfactanal`, and numbers follow `factanal`; the
    arguments and defaults are theirs. With `std_mean` off, numbers are not centred and have an
    intercept, by default N(mean(x), 25 var(x)).
    """
    settings = Settings(**options)
    choices = Choices(lambda_constraints, l0, L0, a0, b0, gap_rate, std_mean, std_var)
    variables = read_variables(x, data, "mixed")
    ordinal = [name for name, n in zip(variables.names, variables.levels, strict=True) if n]
    variables.info["notes"].append(
        f"Ordinal: {listed(ordinal, 8) or 'none'}. Columns of numbers are continuous."
    )
    return _fit("Mixed factor analysis", variables, factors, choices, store_scores, settings)


def _fit(
    title: str,
    variables: Variables,
    factors: int,
    choices: Choices,
    store_scores: bool,
    settings: Settings,
) -> FactorFit:
    factors, names, rows = whole_number("factors", factors, 1), variables.names, variables.index
    if factors >= len(names):
        raise too_many_factors(len(names), factors)
    if store_scores and rows.has_duplicates:
        raise InputError(
            f"Scores are named by the index, which repeats {listed(rows[rows.duplicated()])}. "
            "Give each row its own label, as reset_index(drop=True) does."
        )
    data = FactorData.of(variables)
    prior = factor_prior(data, names, factors, choices)
    model = FactorModel(data, prior, names, factors)
    stored = rows if store_scores else ()
    score_names = tuple(f"phi[{row}, {k + 1}]" for row in stored for k in range(factors))
    notes = [*variables.info["notes"], *model.identification.notes]
    if data.continuous and choices.std_var:
        notes.append("Continuous variables are scaled to a standard deviation of 1.")
    info = variables.info | {
        "model": f"{title}, {factors} factor{'s' * (factors > 1)}",
        "priors": prior.texts,
        "notes": notes,
        "levels": {n: list(ls) for n, ls in zip(names, variables.labels, strict=True) if ls},
    }
    integrated = not (store_scores or data.levels.any())
    return FactorFit._sample(
        *plan(model, score_names, settings),
        settings,
        info,
        variables=names,
        factors=factors,
        rows=rows,
        store_scores=bool(store_scores),
        scorer=data.indicators(factors) if integrated else None,
        order=data.order,
        shift=prior.shift,
        units=prior.units,
    )
