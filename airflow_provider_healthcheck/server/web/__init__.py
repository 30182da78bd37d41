"""The board and its REST API."""
