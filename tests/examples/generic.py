import mcmcfit as mf
from generic import posteriors

load = mf.datasets.load
STEPS = {"x": posteriors.draw_x, "y": mf.metropolis_step(posteriors.y_given_x)}
EXAMPLES = {
    "metrop1r": lambda **run: mf.metrop1r(posteriors.murray, 0.5, **run),
    "metrop1r_walk": lambda **run: mf.metrop1r(
        posteriors.normal, [0, 0], tune=1, vectorized=True, **run
    ),
    "tempering": lambda **run: mf.tempering(posteriors.two_hills, 0, vectorized=True, **run),
    "importance": lambda **run: mf.importance(posteriors.linkage, 0.5, size=256, **run),
    "gibbs": lambda **run: mf.gibbs(STEPS, {"y": 0}, **run),
    "gibbs_slice": lambda **run: mf.gibbs(
        STEPS | {"y": mf.slice_step(posteriors.y_given_x)}, {"y": 0}, **run
    ),
    "binomial_beta": lambda **run: mf.binomial_beta(3, 12, **run),
    "poisson_gamma": lambda **run: mf.poisson_gamma([2, 0, 4], 1, 1, **run),
    "normal_normal": lambda **run: mf.normal_normal([1, 3], 4, 0, 10, **run),
    "multinomial_dirichlet": lambda **run: mf.multinomial_dirichlet([3, 0, 5], **run),
    "mvnormal": lambda **run: mf.mvnormal(load("airquality").iloc[:40, :3], **run),
    "latent_class": lambda **run: mf.latent_class(load("carcinoma"), 2, **run),
    "latent_class_slow": lambda **run: mf.latent_class(load("gss82"), 3, **run),
}
