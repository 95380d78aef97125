"""The bundled data sets."""

import tomllib
from importlib import resources
from typing import Any

import pandas as pd

from mcmcfit._errors import choice

__all__ = ["available", "load"]


def _catalogue() -> dict[str, dict[str, Any]]:
    files = sorted(resources.files("mcmcfit._data").iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8"))
        for file in files
        if file.name.endswith(".toml")
    }


def available() -> pd.DataFrame:
    """Every data set's title, source and terms, by name."""
    return pd.DataFrame.from_dict(_catalogue(), orient="index")[["title", "source", "terms"]]


def load(name: str) -> pd.DataFrame:
    """A fresh copy of a data set. Its `attrs` describe its columns, source and terms."""
    catalogue = _catalogue()
    about = catalogue[choice("data set", name, catalogue)]
    levels = {
        column: pd.CategoricalDtype(values, ordered=kind == "ordered")
        for kind in ("categories", "ordered")
        for column, values in about.pop(kind, {}).items()
    }
    with resources.files("mcmcfit._data").joinpath(f"{name}.csv").open("rb") as file:
        frame = pd.read_csv(
            file, index_col=about.pop("index", None), keep_default_na=False, na_values=[""]
        ).astype(levels)
    frame.attrs = about
    return frame
