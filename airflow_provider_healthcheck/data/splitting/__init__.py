"""Splitting a delivery into clean rows and a quarantine."""
