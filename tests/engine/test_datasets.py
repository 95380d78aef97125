import pytest

import mcmcfit as mf


@pytest.mark.parametrize("name", mf.datasets.available().index)
def test_each_loads_with_its_source_and_terms(name):
    frame = mf.datasets.load(name)
    assert len(frame) > 1 and frame.index.is_unique and frame.notna().any(axis=None)
    assert all(frame.attrs[key] for key in ("title", "source", "terms"))


def test_an_unknown_name():
    with pytest.raises(mf.InputError, match="Did you mean 'birthwt'"):
        mf.datasets.load("birthweight")
