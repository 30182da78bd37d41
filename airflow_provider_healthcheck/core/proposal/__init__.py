"""Proposing a feed from the files that are already in a place."""
