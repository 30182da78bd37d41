"""Checks that need no rules: what is usual is learned from a feed's own good deliveries."""
