import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def d():
    rng, n = np.random.default_rng(1), 200
    x, z, e, t = rng.normal(size=n), rng.normal(size=n), rng.normal(size=n), rng.uniform(1, 20, n)
    counts, grades = rng.poisson(t * np.exp(-1 + 0.5 * x)), np.digitize(x + e, [-1, 0, 1])
    columns = {"x": x, "z": z, "t": t, "y": 1 + 2 * x + e, "b": 1 * (x + e > 0)}
    return pd.DataFrame(columns | {"k": counts, "o": grades})
