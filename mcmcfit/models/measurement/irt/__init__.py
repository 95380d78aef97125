"""Item response and ideal point models."""
