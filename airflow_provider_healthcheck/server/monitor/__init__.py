"""Turning declarations, events and the clock into each slot's status."""
