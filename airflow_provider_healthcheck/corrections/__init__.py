"""Watching the files of a slot that has landed, and loading them again when they are corrected."""
