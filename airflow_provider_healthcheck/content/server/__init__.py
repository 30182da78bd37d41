"""What the server keeps and does for the content control."""
