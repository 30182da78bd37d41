"""What running tasks share: reporting events and reading the state that the server publishes."""
