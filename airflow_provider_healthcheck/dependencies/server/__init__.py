"""What the API server does for dependencies."""
