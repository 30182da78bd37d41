"""The wizard's routes."""
