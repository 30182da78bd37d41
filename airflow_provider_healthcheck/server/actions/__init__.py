"""What a person can do about a status. Each action appends an event."""
