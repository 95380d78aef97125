"""The reference and `make sweep` leave out nothing that users can reach."""

import importlib
import inspect
from pathlib import Path

import mcmcfit as mf

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
# The sweep of a result's methods reads back what `save` and `to_coda` write.
TIMED_WITH_METHODS = {"load", "read_coda"}


def public_functions():
    for name in mf.__all__:
        member = getattr(mf, name)
        if inspect.ismodule(member):
            yield from (f"{name}.{inner}" for inner in member.__all__)
        elif inspect.isfunction(member) and name not in mf.distributions.__all__:
            yield name


def test_every_public_function_is_a_subject(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    families = [f"sweeps.{path.stem}" for path in BENCHMARKS.glob("sweeps/*.py")]
    subjects = [each for name in families for each in importlib.import_module(name).SUBJECTS]
    swept = {subject.name.partition(",")[0] for subject in subjects}
    assert set(public_functions()) - swept - TIMED_WITH_METHODS == set()


def test_every_result_is_public_and_so_in_the_reference():
    functions = [getattr(mf, name) for name in mf.__all__ if not name.endswith("_step")]
    results = {inspect.signature(f).return_annotation for f in functions if inspect.isfunction(f)}
    ours = {r.__name__ for r in results if inspect.isclass(r) and "mcmcfit" in r.__module__}
    assert len(ours) > 15 and ours <= set(mf.__all__)
