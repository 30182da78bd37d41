"""Measuring tables inside their own engine."""
