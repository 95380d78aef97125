"""What every sampler promises, checked on the calls in tests/examples."""

import pickle

import pytest

import mcmcfit as mf
from every import EXAMPLES, LOCAL_ONLY, RUN, same
from mcmcfit._engine import crews

pytestmark = pytest.mark.filterwarnings("ignore::mcmcfit.ConvergenceWarning")


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_run_can_be_broken_anywhere(name, monkeypatch, tmp_path):
    whole = EXAMPLES[name](mcmc=150, **RUN)
    monkeypatch.setattr(crews, "cores", lambda: 1)
    part = EXAMPLES[name](mcmc=50, **RUN)
    assert same(part.extend(31).extend(69), whole)
    assert type(part.extend(1)) is type(whole)
    part.save(tmp_path / "fit.npz")
    loaded = mf.load(tmp_path / "fit.npz")
    assert same(loaded, part) and repr(loaded) == repr(part)
    if name not in LOCAL_ONLY:
        assert same(pickle.loads(pickle.dumps(part)).extend(100), whole)


@pytest.mark.parametrize("name", EXAMPLES)
def test_unknown_arguments_and_starts_are_refused(name):
    with pytest.raises(TypeError):
        EXAMPLES[name](mcmcs=10)
    with pytest.raises(mf.InputError):
        EXAMPLES[name](start={"no such parameter": 1})
