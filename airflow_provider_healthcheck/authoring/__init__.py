"""What a DAG author calls."""
