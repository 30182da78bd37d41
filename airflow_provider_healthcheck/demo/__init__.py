"""A throwaway Airflow that shows the provider at work."""
