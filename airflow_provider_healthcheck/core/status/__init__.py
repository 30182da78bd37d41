"""A slot's status, computed from its declaration, its events and the clock."""
