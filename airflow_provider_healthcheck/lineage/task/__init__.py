"""What a task notes as it runs, and the datasets that Airflow's OpenLineage provider then asks it for."""
