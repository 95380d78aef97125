"""Hidden Potts segmentation."""

import functools
import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import special

import mcmcfit as mf
from reference import assert_moments
from spatial.enumeration import all_lattices

short_run = pytest.mark.filterwarnings("ignore::mcmcfit.ConvergenceWarning")


@functools.cache
def scene(side=128):
    truth = mf.lattice.simulate((side, side), 1.0, 3, method="swendsen_wang", sweeps=500, seed=1)
    return truth, truth - 1 + np.random.default_rng(1).normal(0, 0.5, truth.shape)


def test_the_posterior_of_a_tiny_image_against_enumeration():
    image = np.array([[0.13, 0.4, 2.1], [-0.3, np.nan, 1.8], [0.9, 2.6, 2.231]])
    m0, k0, c0, d0, seen = 1.0, 0.3, 8, 2.0, ~np.isnan(image)
    grids, pairs = all_lattices(np.ones((3, 3), bool), 2)
    members = grids[:, seen][:, None] == np.arange(2)[:, None]
    y, count = image[seen], members.sum(-1)
    weight, shape = k0 + count, (c0 + count) / 2
    mean = (k0 * m0 + members @ y) / weight
    rounding = np.diff(np.sort(y)).min() ** 2 / 12
    rate = (d0 + members @ (y**2 + rounding) + k0 * m0**2 - weight * mean**2) / 2
    evidence = (special.gammaln(shape) - shape * np.log(rate) - np.log(weight) / 2).sum(1)
    betas = np.linspace(0.005, 1.995, 200)
    joint = special.softmax(special.log_softmax(betas[:, None] * pairs, 1) + evidence)
    beta = joint.sum(1) @ betas
    # Given the labels, the classes are conjugate, and are put in order draw by draw.
    rng, size = np.random.default_rng(2), 200_000
    chosen = rng.choice(len(grids), size, p=joint.sum(0))
    variances = rate[chosen] / rng.gamma(shape[chosen])
    means = rng.normal(mean[chosen], np.sqrt(variances / weight[chosen]))
    order = means.argsort(1)
    columns = np.hstack([np.take_along_axis(part, order, 1) for part in (means, variances)]).T

    fit = mf.hidden_potts(image, 2, m0=m0, k0=k0, c0=c0, d0=d0, seed=2, mcmc=25_000)
    assert fit.info["exact"]
    assert_moments(fit, {"beta": (beta, np.sqrt(joint.sum(1) @ (betas - beta) ** 2))})
    expected = {name: (c.mean(), c.std()) for name, c in zip(fit.names, columns, strict=False)}
    assert_moments(fit, expected, size)
    upper = (grids[chosen] == order[:, 1, None, None]).mean(0)
    assert fit.probabilities[..., 1] == pytest.approx(upper, abs=0.015)


@pytest.mark.parametrize("method", ["mcmc", "vb", "anneal"])
def test_a_noisy_image_is_restored(method):
    truth, image = scene()
    fit = mf.hidden_potts(image, 3, method=method, seed=3)
    thresholded = (np.digitize(image, [-0.5, 0.5]) != truth).mean()
    assert (fit.labels != truth).mean() < thresholded / 2
    means = fit.summary()["mean"]
    assert means.to_numpy() == pytest.approx([-1, 0, 1, 0.25, 0.25, 0.25, 1], abs=0.05)
    assert fit.probabilities.sum(-1) == pytest.approx(1, abs=1e-5)
    assert "Approximate" in repr(fit)
    if method == "mcmc":
        assert fit.probabilities.max(-1).mean() == pytest.approx((fit.labels == truth).mean(), 0.01)
    if method == "anneal":
        mu, sigma2 = means.to_numpy()[:-1].reshape(2, 3)

        def log_posterior(labels):
            misfit = np.log(sigma2[labels]) + (image - mu[labels]) ** 2 / sigma2[labels]
            return means["beta"] * mf.lattice.equal_pairs(labels) - misfit.sum() / 2

        assert log_posterior(fit.labels) > log_posterior(fit.probabilities.argmax(-1))


@pytest.mark.parametrize(("classes", "noise"), [(2, 1), (3, 0.2), (6, 0.3)])
def test_variational_beta_is_near_the_sampled_one_in_an_image_of_large_regions(classes, noise):
    rows, columns = np.indices((64, 64))
    truth = (rows + columns / 2) * classes // 96
    image = np.random.default_rng(8).normal(truth, noise)
    quick, sampled = (mf.hidden_potts(image, classes, method=m, seed=8) for m in ("vb", "mcmc"))
    assert quick["beta"].mean() == pytest.approx(sampled["beta"].mean(), abs=0.07)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (-3e4, 1e9)])
def test_units_change_nothing_else(scale, shift):
    image = scene(48)[1]
    base, fit = (mf.hidden_potts(x, 3, method="vb", seed=4) for x in (image, scale * image + shift))
    assert (fit.labels == (base.labels if scale > 0 else 2 - base.labels)).mean() > 0.998
    assert (fit["mu[2]"].mean() - shift) / scale == pytest.approx(base["mu[2]"].mean(), abs=3e-3)


def test_integers_saturation_gaps_and_a_mask():
    truth, image = scene(48)
    rng, (rows, columns) = np.random.default_rng(5), np.indices(truth.shape)
    mask, gaps = np.hypot(rows - 24, columns - 24) < 23, rng.random(truth.shape) < 0.1
    coarse = np.rint(4 * image + 8).clip(0, 15).astype(np.uint8)
    fit = mf.hidden_potts(np.ma.array(coarse, mask=gaps), 3, mask=mask, seed=5)
    assert (fit.labels[~mask] == -1).all() and np.isnan(fit.probabilities[~mask]).all()
    assert (fit.labels == truth)[mask & ~gaps].mean() > 0.85
    assert (fit.labels == truth)[mask & gaps].mean() > 0.6
    assert "missing pixels" in repr(fit)
    figure = fit.plot()
    assert [ax.get_title() for ax in figure.axes[:2]] == ["Image", "Labels"]
    plt.close(figure)


@pytest.mark.parametrize("method", ["mcmc", "vb"])
def test_a_small_bright_object_is_found(method):
    truth = np.zeros((60, 60), int)
    truth[:, 30:], truth[10:15, 10:15] = 1, 2
    image = np.array([0, 1, 5])[truth] + np.random.default_rng(6).normal(0, 0.5, truth.shape)
    assert (mf.hidden_potts(image, 3, method=method, seed=6).labels == truth).mean() > 0.99


@short_run
def test_memory_does_not_grow_with_the_run_and_probabilities_follow_it():
    image = scene(48)[1]
    fit = mf.hidden_potts(image, 3, seed=7, mcmc=10, chains=1)
    early = fit.probabilities
    tracemalloc.start()
    longer = fit.extend(5000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < image.size * 5000 / 5
    assert len(np.unique(early)) <= 11 < len(np.unique(longer.probabilities))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([[0.1, 0.2], [0.3]], 2), "ragged"),
        ((np.ones((4, 4)), 2), "1 different value"),
        ((np.full((4, 4), np.nan), 2), "0 different value"),
        ((np.eye(4), 1), "single label"),
        ((np.eye(4), 2.5), "whole number"),
        ((np.zeros((4, 4, 3)), 2), "colour image"),
        (([[0, 1], [2, np.inf]], 2), "infinite"),
        (([["a", "b"], ["a", "a"]], 2), "real numbers"),
    ],
)
def test_refusals(arguments, words):
    with pytest.raises(mf.InputError, match=words):
        mf.hidden_potts(*arguments)
