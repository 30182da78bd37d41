"""Telling errors apart."""
