import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mcmcfit as mf

X = np.array([[1.0, 2], [2, 0], [3, 1], [5, 4]])
GOAL = np.array([[0.0, 1], [1, -1], [3, 2], [2, 5]])


def test_it_matches_mcmcpack():
    result = mf.procrustes(X, GOAL, translation=True, dilation=True)
    assert result.R[0] == pytest.approx([0.8457979639, 0.5335033311])
    assert result.tt == pytest.approx([-0.02857142857, -1.48571428571])
    assert result.s == pytest.approx(1.097864346)
    assert result.X_new[3] == pytest.approx([2.2714285714, 5.1571428571])


@given(st.integers(0, 999), st.booleans(), st.booleans())
def test_it_undoes_a_transformation_of_each_table_in_a_stack(seed, translation, dilation):
    rng = np.random.default_rng(seed)
    goal, turns = rng.normal(size=(6, 3)), stats.ortho_group.rvs(3, 4, random_state=rng)
    stack = (1 + dilation) * goal @ turns + translation * rng.normal(size=(4, 1, 3))
    result = mf.procrustes(stack, goal, translation, dilation)
    assert result.X_new == pytest.approx(np.broadcast_to(goal, stack.shape))
    assert result.s[:, None, None] * stack @ result.R + result.tt[:, None] == pytest.approx(
        result.X_new
    )


def test_frames_are_matched_by_index():
    points, goal = (pd.DataFrame(table, list("abcd")) for table in (X, GOAL))
    result = mf.procrustes(points, goal[::-1]).X_new
    assert result.index.equals(points.index)
    assert result.to_numpy() == pytest.approx(mf.procrustes(X, GOAL).X_new)
    with pytest.raises(mf.InputError, match="index of Xstar"):
        mf.procrustes(points, goal.set_axis(list("wxyz")))


@pytest.mark.parametrize("points", [X[:3], X[:, 0], X * np.nan, "text", 0 * X])
def test_bad_tables_are_refused(points):
    with pytest.raises(mf.InputError, match="X "):
        mf.procrustes(points, GOAL, dilation=True)
