"""The content control: declared checks, learned checks, and other tasks' outcomes."""
