"""The pages of the board, drawn from the same queries as the REST API."""
