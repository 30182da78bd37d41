"""Waiting for the matching slots of other feeds."""
