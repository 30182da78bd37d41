"""What the server tells tasks, through Variables."""
