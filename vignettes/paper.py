# %% [markdown]
# # From the birth-weight data to a paper
#
# Hosmer and Lemeshow's data record 189 births in Springfield, Massachusetts, in 1986. Does smoking
# raise the risk of a low birth weight? Here are three logistic regressions, side by side. For a
# manuscript, ask for `format="latex"`.

# %%
import matplotlib.pyplot as plt

import mcmcfit as mf

births = mf.datasets.load("birthwt")
formulas = {
    "Smoking": "low ~ smoke",
    "Mother": "low ~ smoke + age + log(lwt) + race",
    "Medical": "low ~ smoke + age + log(lwt) + race + ht + ui",
}
fits = {name: mf.logit(text, births, prior="weak", seed=1) for name, text in formulas.items()}
print(mf.table(fits, format="markdown"))

# %% [markdown]
# Log odds are hard to read. Averaged over these mothers, smoking adds about 19 percentage points to
# the risk. The effect of `lwt` is for one more pound of the mother's weight, through the log.

# %%
fit = fits["Medical"]
print(fit.marginal_effects().round(3))
fit.plot_effect("lwt", by="smoke")

# %% [markdown]
# The model ignores earlier premature labour, `ptl`. Can it still reproduce the share of low weights
# among the mothers who had one? Only rarely, so that variable belongs in the model.

# %%
premature = births["ptl"].to_numpy() > 0
check = fit.predictive_check(lambda low: low[premature].mean(), seed=1)
print(check)
check.plot()

# %% [markdown]
# Leave-one-out cross-validation (which needs ArviZ) agrees, though its differences are within
# about two standard errors.

# %%
fits["History"] = mf.logit(formulas["Medical"] + " + I(ptl > 0)", births, prior="weak", seed=1)
print(mf.compare(fits, draws=2000).round(2))
plt.show()
