"""What the API server runs. It asks the triggerer for each look, and never opens a store."""
