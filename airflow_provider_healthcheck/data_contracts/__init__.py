"""Feeds from and to the Open Data Contract Standard, version 3."""
