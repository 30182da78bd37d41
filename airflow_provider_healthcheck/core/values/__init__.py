"""How text spells the values of each column type."""
