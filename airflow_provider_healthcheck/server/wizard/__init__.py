"""Publishing feeds from the board."""
