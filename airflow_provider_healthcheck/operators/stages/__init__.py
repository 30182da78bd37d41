"""What verify and the completeness and reconciliation operators share."""
