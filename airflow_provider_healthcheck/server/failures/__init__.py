"""Logging the failures that no task reported."""
