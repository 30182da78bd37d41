"""Reading delivered files in one streaming pass."""
