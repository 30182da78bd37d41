"""Keeping incidents and the outbox, and sending what is due."""
