# %% [markdown]
# # Ideal points of the Supreme Court
#
# Martin and Quinn's example places the nine justices on one scale from their votes in the
# 43 divided cases of the 2000 term. A 1 is a liberal vote.

# %%
import matplotlib.pyplot as plt

import mcmcfit as mf

court = mf.datasets.load("supreme_court")
print(court.iloc[:, :8])

# %% [markdown]
# ## One term
#
# The votes cannot tell left from right, so two constraints name the sides.

# %%
fit = mf.irt1d(court, theta_constraints={"Stevens": "-", "Scalia": "+"}, seed=1)
print(fit)
fit.plot("interval")

# %% [markdown]
# Stevens is furthest left, with Breyer, Ginsburg and Souter close by. O'Connor is in the middle,
# then come Kennedy and Rehnquist, and Thomas and Scalia at the far right.
#
# The intervals share their uncertainty about the scale, so their overlap understates what is known
# about the order. Ranks ask that directly, draw by draw.

# %%
print(fit.ranks().join(fit.median_probability()).sort_values("mean").round(2))
print("P(Scalia right of Thomas):", (fit["theta[Scalia]"] > fit["theta[Thomas]"]).mean())

# %% [markdown]
# ## What one dimension misses
#
# These are the votes to which the model gives the least probability.

# %%
votes = fit.fitted_votes()
votes["miss"] = abs(votes["vote"] - votes["fitted"])
print(f"{(votes['miss'] < 0.5).mean():.0%} of the votes are on the likelier side")
print(votes.nlargest(5, "miss").round(2))

# %% [markdown]
# ## Eleven terms
#
# The same nine sat together from 1994 to 2004. In the dynamic model each follows a random walk.

# %%
cases = mf.datasets.load("rehnquist")
walks = mf.dynamic_irt1d(
    cases[court.index].T,
    cases["term"],
    theta_constraints={"Stevens": "-", "Thomas": "+"},
    tau2=0.1,
    seed=1,
)
print(walks.median_probability().unstack().loc[["O'Connor", "Kennedy"]].round(2))

figure, ax = plt.subplots(layout="constrained")
for justice, path in walks.ideal_points(level=0.5).groupby("subject"):
    terms = path.index.get_level_values("period")
    (line,) = ax.plot(terms, path["50%"], label=justice)
    ax.fill_between(terms, path["25%"], path["75%"], color=line.get_color(), alpha=0.2, lw=0)
ax.set(xlabel="Term", ylabel="Ideal point: median and 50% interval")
lines = sorted(ax.lines, key=lambda line: -line.get_ydata()[-1])
figure.legend(handles=lines, loc="outside right upper", frameon=False)
