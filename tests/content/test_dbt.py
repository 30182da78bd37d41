import json
from datetime import UTC, datetime

import pytest

from airflow_provider_healthcheck.content.dbt import DbtResultsError, read_dbt_tests

BEGAN = datetime(2027, 1, 4, 11, 49, tzinfo=UTC)
# As dbt 1.10 writes them.
NODES = [
    ("unit_test.shop.claims.has_rows", "fail", 1),
    ("model.shop.claims", "success", None),
    ("test.shop.no_future_claims", "error", None),
    ("test.shop.not_null_claims_id.cc28f037b2", "pass", 0),
    ("test.shop.not_null_claims_npi.8b5d4843cd", "warn", 2),
    ("test.shop.unique_claims_id.3e3c6e6d3d", "fail", 3),
    ("test.shop.later.v2", "skipped", None),
]


def results(nodes=NODES, at="2027-01-04T11:49:06.999796Z"):
    listed = [{"unique_id": name, "status": status, "failures": n, "message": "Ann Lee"} for name, status, n in nodes]
    return json.dumps({"metadata": {"generated_at": at}, "results": listed})


def read(tmp_path, text, severity="fail"):
    (tmp_path / "run_results.json").write_text(text)
    return read_dbt_tests(str(tmp_path / "run_results.json"), BEGAN, severity)


def test_each_test_is_a_check_and_no_message_is_kept(tmp_path):
    tests = read(tmp_path, results())
    assert [(test.name, test.outcome, [finding.bad_rows for finding in test.findings]) for test in tests] == [
        ("claims.has_rows", "failed", [None]),
        ("no_future_claims", "unchecked", []),
        ("not_null_claims_id", "passed", []),
        ("not_null_claims_npi", "warning", [2]),
        ("unique_claims_id", "failed", [3]),
        ("later.v2", "unchecked", []),
    ]
    assert "Ann" not in repr(tests)
    assert "failed" not in {test.outcome for test in read(tmp_path, results(), "warn")}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (results(at="2027-01-03T11:49:06Z"), "from before this task began"),
        (results(NODES[1:2]), "ran no tests"),
        (results()[:-9], "is not dbt's"),
        ("", "is not dbt's"),
        ('{"nodes": {}}', "is not dbt's"),
    ],
    ids=["stale", "no tests", "cut off", "empty", "a manifest"],
)
def test_a_file_that_proves_nothing_is_refused(tmp_path, text, said):
    with pytest.raises(DbtResultsError, match=said):
        read(tmp_path, text)
