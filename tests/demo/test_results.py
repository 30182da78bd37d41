from pathlib import Path

from airflow_provider_healthcheck.demo.results import Results


def test_the_demo_names_a_missing_file_without_its_folder():
    cells = {
        "arrival": {"control": "arrival", "status": "missing", "cause": "No delivery matches /tmp/demo/in/a.csv."},
        "structure": {"control": "structure", "status": "pending"},
    }
    rows = Results({"orders": cells}, {}).feed_rows(Path("/tmp/demo/in"))
    assert rows == [("orders", "At Risk: Missing", "Pending", "No delivery matches a.csv.")]
