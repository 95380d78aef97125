"""What the plots draw."""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import signal, stats

import mcmcfit as mf
from mcmcfit import diagnostics as dg
from mcmcfit.results.plots import KINDS
from mcmcfit.results.plots.style import literal

rng = np.random.default_rng(0)
DRAWS = signal.lfilter([1], [1, -0.5], rng.normal(size=(2, 400, 2)), axis=1)
FIT = mf.Chain(DRAWS, ["a", "b"], range(3, 1201, 3))
every_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def lines(kind, fit=FIT, name="a", **options):
    ax = plt.subplots()[1]
    assert fit.plot(kind, name, ax=ax, **options) is ax.figure
    assert len(plt.get_fignums()) == 1
    plt.close()
    return [line.get_xydata() for line in ax.lines]


@every_kind
@pytest.mark.filterwarnings("error")
def test_awkward_names_and_values_are_drawn(kind):
    name = r"$\nonsense{$ _x"
    odd = np.dstack([np.full((2, 400), 0.1), DRAWS[:, :, 1] > 0, DRAWS[:, :, 1]])
    odd[0, 5:8, 2] = np.nan, np.inf, -np.inf
    fit = mf.Chain(np.dstack([1e-9 * DRAWS[:, :, 0], odd]), [name, "fixed", "flag", "broken"])
    figure = fit.plot(kind)
    figure.draw_without_rendering()  # which would fail on the name as mathematics
    assert literal(name) in {text.get_text() for text in figure.findobj(plt.Text)}


def test_of_many_parameters_the_slowest_are_shown():
    draws = rng.normal(size=(2, 100, 500))
    draws[:, :, [77, 400]] = draws[:, :, [77, 400]].cumsum(1)
    figure = mf.Chain(draws).plot("rank", most=2)
    assert [ax.get_title("left") for ax in figure.axes] == ["x[78]", "x[401]"]
    assert "2 of 500" in figure.get_suptitle()


@pytest.mark.parametrize("count", [2, 100, 500])
def test_intervals_are_sorted_and_their_labels_do_not_overlap(count):
    centres = rng.permutation(count)
    fit = mf.Chain(centres + rng.normal(0, 0.1, (1, 50, count)), [f"t[{c}]" for c in centres])
    figure = fit.plot("interval", "t")
    figure.draw_without_rendering()
    (ax,) = figure.axes
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(ends, fit.summary().sort_values("50%")[["2.5%", "97.5%"]])
    labels = ax.get_yticklabels()
    assert [int(label.get_text()) for label in labels] == list(ax.get_yticks())
    assert len(labels) == count or len(labels) > 100 < count
    gaps = np.diff([label.get_window_extent().y0 for label in labels]) * 72 / figure.dpi
    assert gaps.min() >= labels[0].get_fontsize() >= 6


def test_intervals_by_group():
    fit = mf.Chain(rng.normal(size=(1, 50, 3)), ["t[A]", "t[B]", "t[C]"])
    ax = fit.plot("interval", groups={"A": "_left", "t[B]": "right"}).axes[0]
    texts = [text.get_text().strip() for text in ax.get_legend().get_texts()]
    assert texts == ["_left", "right", "(no group)"]


def test_a_long_trace_keeps_its_excursions():
    np.testing.assert_array_equal(lines("trace")[1].T, [FIT.iterations, FIT["a"][1]])
    long = rng.normal(size=(1, 100_001, 1))
    long[0, [12_345, -1], 0] = 50, -60
    (points,) = lines("trace", mf.Chain(long, ["a"]))
    assert len(points) <= 2500 and {(12_346, 50), (100_001, -60)} <= set(map(tuple, points))


@pytest.mark.parametrize("truth", [stats.norm(1e9, 3), stats.expon(0, 1e-9), stats.cauchy()])
def test_densities_are_right_at_bounds_and_with_long_tails(truth):
    fit = mf.Chain(truth.rvs((1, 40_000, 1), random_state=1), ["a"])
    (x, y), (grid, prior) = (line.T for line in lines("density", fit, prior={"a": truth}))
    assert abs(y - truth.pdf(x)).max() < 0.1 * truth.pdf(x).max()
    np.testing.assert_array_equal(prior, truth.pdf(grid))


def test_a_regressions_own_prior_is_overlaid_unless_it_is_flat():
    swiss = mf.datasets.load("swiss")
    fit = mf.regress("Fertility ~ Education", swiss, B0={"Education": 4}, seed=1)
    grid, heights = lines("density", fit, "Education")[1].T
    np.testing.assert_allclose(heights, stats.norm(0, 0.5).pdf(grid))
    assert len(lines("density", fit, "Intercept")) == 1
    assert len(lines("density", fit, "Education", prior=False)) == 1


def test_curves_end_at_the_diagnostics():
    assert lines("gelman")[1][-1].tolist() == [1200, dg.gelman_diag(FIT).loc["a", "point"]]
    assert lines("geweke")[1][0].tolist() == [3, dg.geweke_diag(FIT).loc[("a", 1), "z"]]
    ends = [line[-1, 1] for line in lines("running")[:3]]
    np.testing.assert_allclose(ends, np.quantile(FIT["a"][0], [0.5, 0.025, 0.975]))
    np.testing.assert_allclose(lines("autocorr")[1][1], [3, dg.autocorr(FIT["a"][0]).iloc[1, 0]])
    image = FIT.plot("crosscorr").axes[0].images[0].get_array()
    np.testing.assert_array_equal(image, dg.crosscorr(FIT))


def test_ties_leave_a_rank_plot_flat():
    flags = np.tile([0, 0, 0, 1], (2, 25))
    for bars in mf.Chain(flags[:, :, None]).plot("rank").axes[0].patches:
        assert np.ptp(bars.get_data().values) < 1e-12


def test_pairs_show_their_correlation():
    figure = FIT.derive(c=lambda d: -d["a"]).plot("pairs", ["a", "c"])
    (text,) = figure.axes[1].texts
    assert text.get_text() == "\N{MINUS SIGN}1.00"
    assert figure.axes[1].bbox.contains(*text.get_window_extent().min)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FIT.plot("traces"), "Did you mean 'trace'"),
        (lambda: FIT.plot("rank", ax=plt.subplots()[1]), "needs 2 axes"),
        (lambda: FIT.plot("density", prior={"A": stats.norm()}), "Did you mean 'a'"),
        (lambda: FIT.plot("density", prior={"a": stats.norm().logpdf}), "not its log"),
        (lambda: FIT.plot("interval", groups={"z": 1}), "none of the parameters"),
        (lambda: mf.Chain(DRAWS[:1]).plot("gelman"), "only one"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(mf.InputError, match=message):
        call()


def test_a_missing_extra_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        FIT.plot()
