import mcmcfit as mf

load = mf.datasets.load
EXAMPLES = {
    "regress": lambda **run: mf.regress("Fertility ~ Education", load("swiss"), B0=0.01, **run),
    "logit": lambda **run: mf.logit("low ~ age + race", load("birthwt"), **run),
    "logit, tall": lambda **run: mf.logit("I(relig > 0) ~ distCDA", load("nethvote"), **run),
    "logit, by level": lambda **run: mf.logit(
        "low ~ age + C(ftv)", load("birthwt"), B0=1e-6, **run
    ),
    "logit, separated": lambda **run: mf.logit("low ~ bwt", load("birthwt"), B0=1e-6, **run),
    "probit": lambda **run: mf.probit("low ~ age + smoke", load("birthwt"), **run),
    "poisson": lambda **run: mf.poisson("breaks ~ wool * tension", load("warpbreaks"), **run),
    "tobit": lambda **run: mf.tobit("durable ~ age + quant", load("tobin"), **run),
}
