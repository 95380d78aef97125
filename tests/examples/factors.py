import mcmcfit as mf

swiss, risk = mf.datasets.load("swiss"), mf.datasets.load("perisk")
EXAMPLES = {
    "factanal": lambda **run: mf.factanal(swiss, factors=2, **run),
    "factanal with holes and scores": lambda **run: mf.factanal(
        swiss.iloc[:15, :4].mask(swiss > 90), factors=1, store_scores=True, **run
    ),
    "ordfactanal": lambda **run: mf.ordfactanal(swiss > swiss.median(), factors=1, **run),
    "mixfactanal with a weak factor": lambda **run: mf.mixfactanal(risk, factors=2, **run),
    "mixfactanal": lambda **run: mf.mixfactanal(risk, factors=1, **run),
}
