import mcmcfit as mf

load = mf.datasets.load
MARGINS = [60, 5, 0, 400], [40, 20, 30, 100], [55, 4, 12, 310], [45, 21, 18, 190]
FIRM = {"a0": 6, "b0": 1.5, "a1": 6, "b1": 1.5}
EXAMPLES = {
    "hregress": lambda **run: mf.hregress(
        "weight ~ Time",
        load("chickweight")[:96],
        group="Chick",
        random="Time",
        store_effects=True,
        **run,
    ),
    "hlogit": lambda **run: mf.hlogit("y ~ week", load("bacteria"), group="ID", **run),
    "hpoisson": lambda **run: mf.hpoisson(
        "y ~ period", load("epil")[:60], group="subject", overdispersion=True, **run
    ),
    "hnormal": lambda **run: mf.hnormal("effect", "se", load("eight_schools"), **run),
    "hier_ei": lambda **run: mf.hier_ei(*MARGINS, **FIRM, **run),
    "dynamic_ei": lambda **run: mf.dynamic_ei(*MARGINS, **FIRM, **run),
}
