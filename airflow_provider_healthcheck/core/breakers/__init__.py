"""What circuit breakers are, and when they open."""
