"""What the board, the REST API and the commands read."""
