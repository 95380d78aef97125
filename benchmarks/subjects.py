"""A public function as the sweep times it: at three sizes, with every method of its result."""

import inspect
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import mcmcfit as mf

Method = Callable[[Any, Any], Any]  # of the result and the data


def save_and_load(fit: mf.Chain, _: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder, "fit.npz"))
        mf.load(Path(folder, "fit.npz"))


def write_and_read_coda(fit: mf.Chain, _: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        fit.select(fit.names[:20]).to_coda(Path(folder, "fit"))
        mf.read_coda(Path(folder, "fit"))


# The methods of every Chain that take arguments.
CHAIN_METHODS: dict[str, Method] = {
    "derive": lambda fit, _: fit.derive(twice=lambda chain: 2 * chain[fit.names[0]]),
    "extend": lambda fit, _: fit.extend(100),
    "save": save_and_load,
    "select": lambda fit, _: fit.select(fit.names[::2]),
    "to_coda": write_and_read_coda,
    "window": lambda fit, _: fit.window(fit.iterations[len(fit.iterations) // 2]),
}


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """A call's result and wall seconds, which include drawing a figure that it returns."""
    began = time.perf_counter()
    result = call(*arguments)
    if isinstance(result, Figure):
        result.canvas.draw()
        plt.close(result)
    return result, time.perf_counter() - began


@dataclass(frozen=True)
class Subject:
    """`call(data(rng, size))` for a small size, a large one and ten times the large one.

    `name` starts with the public name, and may go on after a comma. `shape` says what a size
    counts, as in "{:,} rows". Each public method and property of the result is timed too: as
    `methods` gives it, or else without arguments.
    """

    name: str
    shape: str
    small: int
    large: int
    data: Callable[[np.random.Generator, int], Any]
    call: Callable[[Any], Any]
    methods: dict[str, Method] = field(default_factory=dict)

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.small, self.large, 10 * self.large

    def measure(self, size: int, seed: int, wanted: str) -> dict[str, Any]:
        """The seconds of the call, and of each method whose name holds `wanted`.

        A method that refuses this result has None.
        """
        data = self.data(np.random.default_rng([seed, size]), size)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            result, seconds = timed(self.call, data)
            if seconds < 1:  # without what the first call loads
                result, seconds = timed(self.call, data)
            methods = {
                name: self.seconds(method, result, data)
                for name, method in self.every_method(result)
                if wanted in name
            }
        converged = getattr(result, "info", {}).get("converged") if methods else None
        shape = self.shape.format(size)
        return {"shape": shape, "seconds": seconds, "converged": converged, "methods": methods}

    def every_method(self, result: Any) -> Iterator[tuple[str, Method]]:
        if not type(result).__module__.startswith("mcmcfit"):
            return
        given = (CHAIN_METHODS if isinstance(result, mf.Chain) else {}) | self.methods
        plain = {
            name: lambda result, _, name=name: use(getattr(result, name))
            for name in dir(type(result))
            if not name.startswith("_")
        }
        yield "print", lambda result, _: repr(result)
        yield from (plain | given).items()

    @staticmethod
    def seconds(method: Method, result: Any, data: Any) -> float | None:
        try:
            return timed(method, result, data)[1]
        except mf.InputError:
            return None


def use(member: Any) -> Any:
    return member() if inspect.ismethod(member) else member
