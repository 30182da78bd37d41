"""What the checks tell OpenLineage: their datasets, schemas, row counts and assertions."""
