"""Lattices of labels, observed or seen through noise."""
