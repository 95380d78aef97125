"""Files of format version 1 stay readable.

A failure here means that a change would break users' saved fits: a stored class, field, kernel
argument or state array has been renamed, added or removed.
"""

import contextlib
import json

import numpy as np
import pytest

import mcmcfit as mf
from mcmcfit.results.storage import classes
from results.make_saved_fits import FOLDER

pytestmark = pytest.mark.filterwarnings("ignore::mcmcfit.ConvergenceWarning")
every_file = pytest.mark.parametrize("path", sorted(FOLDER.glob("*.npz")), ids=lambda p: p.stem)


def test_a_regression_predicts_and_extends_as_it_did():
    fit = mf.load(FOLDER / "birth_weights.npz")
    rows = mf.datasets.load("birthwt").head(3)
    with np.load(FOLDER.with_name("birth_weights_expected.npz")) as expected:
        np.testing.assert_allclose(fit.predict(rows), expected["predictions"], rtol=1e-9)
        np.testing.assert_allclose(fit.extend(10).draws, expected["draws"], rtol=1e-9)
    assert type(fit) is mf.RegressionFit and "bwt ~ race" in repr(fit)


@every_file
def test_stored_records_have_the_same_fields(path):
    def check(node):
        if list(node) == ["record"]:
            name, fields = node["record"]
            assert set(fields) == set(classes.field_names(classes.find("record", name))), name
        return node

    with np.load(path) as arrays:
        assert json.loads(arrays["metadata"].tobytes(), object_hook=check)["version"] == 1


@every_file
def test_stored_kernels_take_the_same_arguments_and_state(path):
    fit = mf.load(path)
    assert np.isfinite(fit.summary()["mean"]).all()
    if fit._run is None:
        return
    with contextlib.ExitStack() as stack:
        if b'{"unsaved"' in path.read_bytes():
            stack.enter_context(pytest.raises(mf.InputError, match="supply="))
        longer = fit.extend(2)
        assert np.isfinite(longer.draws).all()
        assert longer._run.checkpoints[0].state.keys() == fit._run.checkpoints[0].state.keys()


@every_file
def test_any_models_draws_can_be_cut_printed_and_exported(path):
    fit = mf.load(path)
    part = fit.window(fit.iterations[1])
    assert type(part) is type(fit) and fit.names[0] in repr(part)
    exported = part.to_arviz().posterior.data_vars.values()
    assert sum(variable.size for variable in exported) == fit.draws[:, 1:].size


def test_every_storable_class_can_be_found_by_its_stored_name():
    for (kind, _), namesakes in classes.catalogue().items():
        assert {classes.find(kind, classes.stored_name(cls)) for cls in namesakes} == namesakes
