"""The frozen models that describe a feed, shared by Python, YAML and the board."""
