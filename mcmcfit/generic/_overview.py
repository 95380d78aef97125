from mcmcfit.generic._proposal import approximate, walk_root
from mcmcfit.generic._search import surveyed

__all__ = ["approximate", "surveyed", "walk_root"]
