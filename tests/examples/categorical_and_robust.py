import pandas as pd

import mcmcfit as mf

load = mf.datasets.load
DISTANCES = {"dist": {party: f"dist{party}" for party in ("CDA", "D66", "PvdA", "VVD")}}
TWO_CAMPS = pd.DataFrame({"y": [-5.2, -5.0, -4.9, -4.7, 4.6, 5.0, 5.1, 5.3]})
EXAMPLES = {
    "oprobit": lambda **run: mf.oprobit("Sat ~ Infl", load("housing"), weights="Freq", **run),
    "mnl": lambda **run: mf.mnl(
        "vote ~ relig", load("nethvote")[:150], choice_vars=DISTANCES, **run
    ),
    "negbin": lambda **run: mf.negbin("Days ~ Eth + Sex", load("quine"), **run),
    "quantreg": lambda **run: mf.quantreg("foodexp ~ income", load("engel"), tau=0.9, **run),
    "tregress": lambda **run: mf.tregress("foodexp ~ income", load("engel"), df=None, **run),
    "tregress with two modes": lambda **run: mf.tregress("y ~ 1", TWO_CAMPS, df=0.7, **run),
}
