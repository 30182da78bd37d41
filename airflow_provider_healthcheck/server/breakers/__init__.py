"""Opening, probing and closing circuit breakers."""
