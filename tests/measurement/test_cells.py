import numpy as np
import pytest
from scipy import special, stats

from mcmcfit.models.measurement._cells import pack


def random_table(rng):
    """Any shape, with a dense corner on a background of any sparseness."""
    shape = rng.choice([1, 3, 16, 17, 40, 257, 600], 2)
    seen = rng.random(shape) < rng.choice([0, 0.02, 0.1, 0.6, 1])
    seen[: rng.integers(shape[0]), : rng.integers(shape[1])] |= rng.random() < 0.5
    return rng.choice([-1, 1], shape) * seen


@pytest.mark.parametrize("seed", range(60))
def test_likelihood_and_force_match_scipy(seed):
    rng = np.random.default_rng(seed)
    signs, factors = random_table(rng), rng.integers(1, 6)
    groups = np.sort(rng.integers(3, size=signs.shape[1])) if seed % 3 == 0 else None
    scores = rng.normal(size=(len(signs), factors))
    loadings = rng.normal(0, 0.5, (signs.shape[1], factors + 1))
    terms = np.column_stack([np.ones(len(signs)), scores])
    eta = signs * (terms @ loadings.T)
    slopes = signs * np.exp(stats.norm.logpdf(eta) - special.log_ndtr(eta))
    cells = pack(signs, factors, groups).build()
    expected = special.log_ndtr(eta)[signs != 0].sum()
    assert cells.log_likelihood_at(scores, loadings) == pytest.approx(expected, abs=1e-8, rel=1e-12)
    by_score, by_loading = cells.force_at(scores, loadings)
    errors = 2e-4 * abs(signs) * (1 + eta.clip(max=0) ** 2)
    assert (abs(by_score - slopes @ loadings[:, 1:]) <= errors @ abs(loadings[:, 1:])).all()
    assert (abs(by_loading - slopes.T @ terms) <= errors.T @ abs(terms)).all()


def test_far_tails_and_recovery_from_infinities():
    cells = pack(np.array([[1, -1, 0]] * 20), 1).build()
    loadings = np.array([[-300.0, 0], [-300, 0], [5, 5]])
    cells.force_at(np.full(20, np.inf), loadings + np.inf)
    cells.log_likelihood_at(np.full(20, np.nan), loadings + np.inf)
    assert cells.log_likelihood_at(np.ones(20), loadings) == pytest.approx(
        20 * special.log_ndtr(-300)
    )
    assert cells.force_at(np.ones(20), loadings)[1][:, 0] == pytest.approx([6000, 0, 0], rel=0.03)


def test_a_sparse_table_stores_only_its_cells():
    rng = np.random.default_rng(0)
    signs = (rng.random((2000, 2000)) < 0.02).astype(np.int8)
    stored = sum(np.asarray(value).nbytes for value in pack(signs, 1).arguments.values())
    assert stored < 6 * signs.sum(dtype=int)
