"""Factor analysis of continuous and ordinal variables."""
