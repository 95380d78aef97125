"""What a hidden Potts fit gives beyond its draws: labels, their probabilities and a picture."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from mcmcfit._engine.settings import Settings
from mcmcfit._errors import InputError
from mcmcfit._types import Array
from mcmcfit.models.spatial.lattices._field import Field
from mcmcfit.models.spatial.lattices._grids import Layout
from mcmcfit.results.chain import Chain

# The last is cold enough to leave every pixel at its conditional mode.
TEMPERATURES = np.append(np.geomspace(1.2, 0.1, 40), 1e-4)
SWEEPS_A_TEMPERATURE = 20


class Segmentation(Chain):
    """A fit of `hidden_potts`. Label k, counted from 0, is the class whose mean is `mu[k + 1]`."""

    @property
    def _layout(self) -> Layout:
        return Layout(self._details["present"])

    @functools.cached_property
    def probabilities(self) -> Array:
        """Each pixel's posterior probability of each class, as (row, column, class).

        They are NaN outside the mask, and count every sweep after burn-in, however it was thinned.
        """
        shares = self._details.get("chances")
        if shares is None:
            if self._run is None or self._run.iterations == 0:
                raise InputError("No labels have been drawn after burn-in; extend the fit.")
            shares = self._run.total("counts")
        shares = np.moveaxis(self._layout.unpack(shares), 0, -1).astype(float)
        totals = np.where(self._layout.present, shares.sum(-1), np.nan)
        shares /= totals[..., None]
        return shares

    @functools.cached_property
    def labels(self) -> Array:
        """Each pixel's most probable class, or -1 outside the mask.

        After method="anneal", they are the most probable image as a whole, as annealing finds it.
        """
        labels = np.where(self._layout.present, self.probabilities.argmax(-1), -1)
        return self._annealed(labels) if self.info["method"] == "anneal" else labels

    def _annealed(self, labels: Array) -> Array:
        """Geman and Geman's (1984) restoration, at the posterior means of the parameters."""
        estimates, layout = self.draws.mean((0, 1)), self._layout
        means, variances = estimates[:-1].reshape(2, -1, 1, 1)
        errors = (self._details["image"] - means) ** 2 + self._details["rounding"]
        energies = np.nan_to_num(-0.5 * (np.log(variances) + errors / variances))
        field, rng = Field(layout, len(means)), Settings(seed=self.info["seed"]).rng
        state = {"labels": layout.pack_labels(labels)}
        for temperature in TEMPERATURES:
            cooled = replace(field, values=energies / temperature).simulator("gibbs", 1)
            cooled.build(state).sample(rng, estimates[-1] / temperature, SWEEPS_A_TEMPERATURE)
        return layout.unpack_labels(state["labels"])

    def plot(self, kind: str = "segmentation", parameters: Any = None, **options: Any) -> Any:
        """The image, its labels and their certainty side by side; or any kind of `Chain.plot`."""
        if kind != "segmentation":
            return super().plot(kind, parameters, **options)
        from mcmcfit.results.plots.style import BLUE, pyplot

        (rows, columns), classes = self.labels.shape, self.probabilities.shape[-1]
        size = 10.5, float(np.clip(3.4 * rows / columns, 0.8, 6)) + 1
        figure, axes = pyplot().subplots(1, 3, layout="constrained", **{"figsize": size} | options)
        panels = (
            (
                "Image",
                self._details["image"],
                pyplot().get_cmap("gray").with_extremes(bad=BLUE),
                (None, None),
            ),
            (
                "Labels",
                np.ma.masked_less(self.labels, 0),
                pyplot().get_cmap("cividis", classes),
                (-0.5, classes - 0.5),
            ),
            (
                "Probability of the label",
                np.take_along_axis(self.probabilities, self.labels[..., None], -1)[..., 0],
                "magma",
                (0, 1),
            ),
        )
        for ax, (title, values, colours, (low, high)) in zip(axes, panels, strict=True):
            shown = ax.imshow(values, colours, vmin=low, vmax=high, interpolation="nearest")
            ax.set(title=title, xticks=[], yticks=[])
            ticks = range(0, classes, 1 + classes // 12) if title == "Labels" else None
            figure.colorbar(shown, ax=ax, location="bottom", shrink=0.8, ticks=ticks)
        return figure
