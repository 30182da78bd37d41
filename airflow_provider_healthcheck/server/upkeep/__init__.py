"""Keeping the log small, and the projections true to it."""
