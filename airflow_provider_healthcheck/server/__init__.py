"""What runs inside Airflow's API server and scheduler: the only code that touches its database."""
