"""Judging what a pass over a delivery has counted."""
