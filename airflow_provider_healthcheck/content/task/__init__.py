"""What a task runs for the content control."""
