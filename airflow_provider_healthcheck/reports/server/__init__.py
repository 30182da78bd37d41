"""Keeping scores, and answering for a period or a slot."""
