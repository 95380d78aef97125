import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import optimize, special

import mcmcfit as mf
from joint import keeps_joint_distribution, sweep
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.class_moves import Augmentation
from mcmcfit._kernels.hamiltonian import Hamiltonian
from mcmcfit._kernels.latent_class import LatentClasses
from mcmcfit._kernels.metric import Metric
from mcmcfit._kernels.walk import Turns
from mcmcfit.models.measurement._latent_class_data import Answers
from mcmcfit.models.measurement._latent_class_modes import Climb
from mcmcfit.models.measurement._latent_class_plan import Hill, leaping
from reference import assert_moments

ignore_short = pytest.mark.filterwarnings("ignore::mcmcfit.ConvergenceWarning")
SLIDES, SURVEY = mf.datasets.load("carcinoma"), mf.datasets.load("gss82")
HOLED = SLIDES.mask(np.arange(SLIDES.size).reshape(SLIDES.shape) % 5 == 0)


@pytest.mark.parametrize("right", [True, False], ids=["sampler", "control"])
@pytest.mark.parametrize("sampler", ["augmentation", "turns", "leaps"])
def test_joint_distribution(sampler, right):
    levels, rows, cells = [["a", "b"], ["a", "b", "c"]], 40, [1, 3]
    priors = np.array([2, *[0.8] * 5])

    def simulate(rng):
        table = rng.gamma(np.tile(priors[:, None] * (1 if right else 2), 3))
        table[0] /= table[0].sum()
        table[1:3] /= table[1:3].sum(0)
        table[3:] /= table[3:].sum(0)
        classes = rng.choice(3, rows, p=table[0])
        below = [part.cumsum(0)[:, classes] for part in (table[1:3], table[3:])]
        codes = np.array([(rng.random(rows) > ends).sum(0) for ends in below])
        codes[0, :4] = codes[1, 3:7] = -1
        return table, codes

    def transition(table, codes, rng):
        answers = Answers.collapsed(["x", "y"], levels, codes)
        target = answers.target(3, np.bincount(answers.which) * 1.0, priors)
        kernel = Blueprint(Augmentation, target=target, shared=True)
        if sampler == "turns":
            metric = Blueprint(Metric, root=0.6 * np.eye(11))
            summed = Blueprint(Hamiltonian, target=target, metric=metric)
            kernel = Blueprint(Turns, first=summed, second=kernel, lengths=(3, 1))
        if sampler == "leaps":
            starts = np.random.default_rng(1).gamma(2, size=(2, 6, 3))
            climbs = [Climb(*target.build().maximise(start, 0, 2, 0)) for start in starts]
            kernel = leaping(target, [Hill(target, climb) for climb in climbs], repeats=30)
        return sweep(kernel, {"position": target.build().point_of(table)}, rng, 6).reshape(6, 3)

    def statistics(table, codes):
        terms = [
            np.where(item[:, None] < 0, 1, table[first + item])
            for first, item in zip(cells, codes, strict=True)
        ]
        fit = np.log((terms[0] * terms[1]) @ table[0]).sum()
        return [*table[[0, 1, 3, 5], 0], *table[:2, 2], table[0] @ table[4], fit]

    assert keeps_joint_distribution(simulate, transition, statistics) == right


@pytest.mark.parametrize("items", [60, 240])
def test_rival_solutions_get_their_exact_shares(items):
    """Two classes for three distant groups: any one group can have a class to itself."""
    chances = np.where(np.arange(items) % 3 == 0, 0.97, 0.03)
    first = np.random.default_rng(0).random((40, items)) < chances
    groups = [np.roll(first, shift, 1) for shift in range(3)]
    groups[0][0, np.flatnonzero(first[0])[0]] = False

    def evidence(*parts):
        rows = np.vstack(parts)
        return special.betaln(1 + rows.sum(0), 1 + (~rows).sum(0)).sum()

    exact = special.softmax(
        [evidence(groups[g]) + evidence(groups[g - 1], groups[g - 2]) for g in range(3)]
    )
    fit = mf.latent_class(pd.DataFrame(np.vstack(groups)), 2, seed=1)
    smaller = [
        np.where(fit["share[1]"] < 0.5, fit[f"p[{item}, True, 1]"], fit[f"p[{item}, True, 2]"])
        for item in range(3)
    ]
    alone = np.argmax(smaller, axis=0)
    assert np.bincount(alone.ravel()) / alone.size == pytest.approx(exact, abs=0.03)
    assert 0.02 < exact.min() < 0.25


def test_matches_jags_with_a_fifth_of_the_cells_missing():
    expected = {
        "share[1]": (0.5256, 0.04717),
        "p[A, yes, 1]": (0.94212, 0.03732),
        "p[A, yes, 2]": (0.14563, 0.05370),
        "p[B, yes, 2]": (0.31733, 0.07088),
        "p[C, yes, 2]": (0.02100, 0.02062),
        "p[D, yes, 1]": (0.52667, 0.07007),
        "p[G, yes, 2]": (0.05132, 0.04062),
    }
    assert_moments(mf.latent_class(HOLED, 2, seed=1), expected, reference_ess=10_000)


@pytest.mark.parametrize(
    ("data", "classes", "published"),
    [(SLIDES, 2, -317.2568), (SLIDES, 3, -293.705), (SLIDES, 4, -289.2858), (SURVEY, 3, -2754.545)],
)
def test_em_reaches_polcas_log_likelihoods_and_chains_agree(data, classes, published):
    fit = mf.latent_class(data, classes, seed=2)
    assert fit.mode_log_likelihood == pytest.approx(published, abs=1e-3)
    assert fit.info["converged"]


def test_chains_started_with_swapped_labels_agree():
    starts = [{f"p[{item}, yes, {k}]": 0.99 for item in SLIDES} for k in (1, 2)]
    starts = [
        start | {f"p[{item}, no, {k}]": 1e-6 for item in SLIDES}
        for k, start in enumerate(starts, 1)
    ]
    starts[1] |= {f"p[{item}, yes, 1]": 1e-6 for item in SLIDES}
    fit = mf.latent_class(SLIDES, 2, start=starts, chains=2, mcmc=3000, seed=3)
    raw = [chain.state["position"][1] for chain in fit._run.checkpoints]
    assert raw[0] * raw[1] < 0 and (fit["p[A, yes, 1]"] > fit["p[A, yes, 2]"]).all()


@example(5, 1500, 0)  # products of so many chances underflow
@given(st.integers(1, 7), st.integers(1, 40), st.integers(0, 1000))
def test_the_kernel_matches_plain_numpy(classes, items, seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 5, items)
    codes = rng.integers(-1, sizes[:, None], (items, 300))
    answers = Answers.collapsed(list(map(str, range(items))), [[""] * n for n in sizes], codes)
    priors, reference = np.full(1 + sizes.sum(), 0.7), rng.gamma(1, size=(1 + sizes.sum(), classes))
    target = answers.target(classes, np.bincount(answers.which) * 1.0, priors)
    model = target.build()
    point, direction = rng.normal(size=(2, model.dim))
    if not model.dim:
        return
    table = model.parameters(point).reshape(-1, classes)
    cells = (1 + np.cumsum(sizes) - sizes)[:, None] + codes
    joint = np.log(table[0]) + np.log(np.where(codes[:, :, None] < 0, 1, table[cells])).sum(0)
    expected = special.logsumexp(joint, axis=1).sum() + 0.7 * np.log(table).sum()
    assert model.log_density(point)[0] == pytest.approx(expected, rel=1e-10)
    chances = target.arguments["patterns"].build().memberships([table])
    assert chances[answers.which] == pytest.approx(special.softmax(joint, axis=1))
    rise = np.diff(model.log_density(point + 1e-5 * np.outer([-1, 1], direction)))[0]
    assert model.gradient_at(point) @ direction == pytest.approx(rise / 2e-5, abs=1e-4, rel=1e-5)
    relabelled = Blueprint(LatentClasses, **target.arguments, reference=reference).build()
    order = optimize.linear_sum_assignment(-reference.T @ np.log(table))[1]
    assert relabelled.parameters(point)[0] == pytest.approx(table[:, order].ravel())


@ignore_short
def test_weights_stand_for_repeated_rows():
    table = SURVEY.groupby(list(SURVEY), observed=True, sort=False).size().reset_index(name="n")
    weighted = mf.latent_class(table, 2, weights="n", mcmc=50, seed=4)
    np.testing.assert_array_equal(weighted.draws, mf.latent_class(SURVEY, 2, mcmc=50, seed=4).draws)


def test_class_probabilities_for_each_row():
    data = HOLED.set_axis([f"slide {i}" for i in range(118)])
    data.iloc[5] = None
    fit = mf.latent_class(data, 2, seed=5)
    chances = fit.class_probabilities()
    assert chances.index.equals(data.index) and chances.sum(axis=1).to_numpy() == pytest.approx(1)
    assert chances.iloc[5, 0] == pytest.approx(fit["share[1]"].mean(), abs=0.01)
    positive = fit.profiles().loc[("A", "yes")].idxmax()
    assert chances[positive].iloc[-1] > 0.99 > 0.01 > chances[positive].iloc[0]
    pd.testing.assert_frame_equal(fit.class_probabilities(data.iloc[-3:, ::-1]), chances[-3:])
    assert (fit.info["rows_used"], fit.info["rows_dropped"]) == (117, 1)
    with pytest.raises(mf.InputError, match="'A' has the answers 'maybe'"):
        fit.class_probabilities(data.assign(A="maybe"))


def test_one_class_is_conjugate_and_a_constant_item_is_no_trouble():
    fit = mf.latent_class(pd.DataFrame({"a": [1, 2, 2, 2, None], "b": "same"}), 1, beta0=2, seed=6)
    assert_moments(fit, {"p[a, 1, 1]": (3 / 8, (15 / 64 / 9) ** 0.5)})


def test_says_when_the_table_cannot_identify_the_classes():
    assert "cannot identify" in repr(mf.latent_class(SLIDES[["A", "B"]], 2, seed=7))


@pytest.mark.parametrize(
    ("data", "arguments", "message"),
    [
        (SLIDES, {"classes": 0}, "at least 1"),
        (SLIDES, {"classes": 65}, "too many"),
        (SLIDES[:2], {"classes": 3}, "too many"),
        (pd.DataFrame({"a": ["x", "x"]}), {"classes": 1}, "nothing to estimate"),
        (SLIDES[:0], {}, "needs rows"),
        (SLIDES.assign(id=range(118)), {}, "'id' has 118 different values"),
        (SLIDES[:20].assign(x=np.linspace(0, 1, 20)), {}, "'x' has 20 different values"),
        (SLIDES.assign(H=None), {}, "'H' has no answers"),
        (SLIDES, {"weights": np.full(118, 0.5)}, "counts"),
        (SLIDES, {"weights": "n"}, "no column 'n'"),
        (SLIDES, {"beta0": 0}, "beta0"),
        (SLIDES, {"start": {"share[1]": 2}}, "at most 1"),
    ],
)
def test_refusals(data, arguments, message):
    with pytest.raises(mf.InputError, match=message):
        mf.latent_class(data, **{"classes": 2} | arguments)
