"""Write data/version1/: a small saved fit of every example that has none yet.

Every later release must open these files, so a released one is never written again.
"""

import importlib
import sys
import warnings
from pathlib import Path

import numpy as np

import mcmcfit as mf

TESTS = Path(__file__).parents[1]
FOLDER = TESTS / "results" / "data" / "version1"


def birth_weights():
    """A fit whose formula has a factor and a transform with state."""
    formula = "bwt ~ race + center(age) + np.log(lwt)"
    return mf.regress(formula, mf.datasets.load("birthwt"), chains=2, mcmc=40, seed=1)


def examples():
    sys.path.insert(0, str(TESTS))
    for path in sorted(TESTS.glob("examples/*.py")):
        yield from importlib.import_module(f"examples.{path.stem}").EXAMPLES.items()


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    warnings.simplefilter("ignore", mf.ConvergenceWarning)
    if not (FOLDER / "birth_weights.npz").exists():
        fit = birth_weights()
        fit.save(FOLDER / "birth_weights.npz")
        longer, rows = fit.extend(10), mf.datasets.load("birthwt").head(3)
        expected = {"draws": longer.draws, "predictions": fit.predict(rows)}
        np.savez(FOLDER.with_name("birth_weights_expected.npz"), **expected)
    for name, example in examples():
        path = FOLDER / f"{name.replace(' ', '_')}.npz"
        if not path.exists():
            example(chains=1, mcmc=4, seed=1).save(path)
