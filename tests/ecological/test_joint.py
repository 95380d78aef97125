"""The joint-distribution test, with a control whose simulator has a wrong prior."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

from joint import keeps_joint_distribution, sweep
from mcmcfit.models.ecological import _fields
from mcmcfit.models.ecological._margins import Margins
from mcmcfit.models.ecological._neighbours import checked_weights, network, star

# A triangle with a tail, and a separate pair.
W = np.zeros((6, 6))
W[[0, 0, 1, 2, 4], [1, 2, 2, 3, 5]] = [1, 0.5, 2, 1, 1.5]
ROWS = np.array([[30, 0, 2, 400, 150, 0], [200, 5, 3, 90, 160, 0]], float)
# These confound the two variances, which brings in their own coordinates and move.
ALIKE = np.array([[30, 20, 2, 400, 150, 0], [35, 20, 3, 380, 160, 0]], float)


@pytest.mark.parametrize("wrong", [False, True])
@pytest.mark.parametrize(
    ("hub", "rows"), [(True, ROWS), (True, ALIKE), (False, ROWS)], ids=["star", "alike", "network"]
)
def test_ecological(hub, rows, wrong):
    priors = np.array([[-0.5, 0.8, 5, 2], [0.7, 1.3, 6, 1]])
    graph = star(6) if hub else network(checked_weights(W + W.T, pd.RangeIndex(6)))
    values, vectors = np.linalg.eigh(np.diag((W + W.T).sum(1)) - W - W.T)
    steps = vectors[:, 2:] / np.sqrt(values[2:])

    def simulate(rng):
        variances = priors[:, 3] / rng.chisquare(priors[:, 2]) * (2 if wrong else 1)
        levels = rng.normal(priors[:, :1], np.sqrt(priors[:, 1:2]), (2, 2))
        if hub:
            logits = rng.normal(levels[:, :1], np.sqrt(variances[:, None]), (2, 6))
        else:
            noise = np.sqrt(variances[:, None]) * rng.standard_normal((2, 4))
            logits = levels[:, [0, 0, 0, 0, 1, 1]] + noise @ steps.T
        rates = special.expit(logits)
        row = np.r_[rates.ravel(), levels[:, 0] if hub else logits.mean(1), variances]
        return row, rng.binomial(rows.astype(int), rates).sum(0).astype(float)

    def transition(row, c0, rng):
        margins = Margins(rows, c0, pd.RangeIndex(6))
        target = _fields.posterior(margins, graph, priors)
        state = _fields.start(target, margins, graph, np.full(16, np.nan), rng)
        logits = np.column_stack([special.logit(row[:12]).reshape(2, 6), row[12:14]])
        nodes = np.append(graph.places, np.array(6))[: 6 + hub]
        state["position"] = target.build(state).point_of(logits[:, nodes], row[14:])
        return sweep(_fields.trajectories(target, graph), state, rng, 8)

    def measures(row, c0):
        expected = (rows * row[:12].reshape(2, 6)).sum(0)
        roughness = np.diff(special.logit(row[:12]).reshape(2, 6)[:, :4]).var(1) / row[14:]
        return np.r_[row, (c0 - expected)[[0, 3]], roughness]

    assert keeps_joint_distribution(simulate, transition, measures, replicates=400) != wrong
