from datetime import UTC, datetime

import pytest

from airflow_provider_healthcheck.config import configured_allowlist
from airflow_provider_healthcheck.wizard.drafts import review_draft

NOW = datetime(2027, 1, 5, 12, tzinfo=UTC)


def review(draft, **changes):
    return review_draft(draft | changes, configured_allowlist(), NOW)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("o_{ds}.csv", "Write {{ ds }}."),
        ("o_${ds_nodash}.csv", "Write {{ ds_nodash }}."),
        ("o_YYYYMMDD.csv", "Write {{ ds_nodash }}."),
        ("ordersyyyymmdd.csv", "Write {{ ds_nodash }}."),
        ("o_dd-mm-yy.csv", "Write {{ slot.format('DD-MM-YY') }}."),
        ("%Y/%m/o.csv", "Write {{ slot.format('YYYY/MM') }}."),
        ("o_<date>.csv", "or * for a part that varies"),
        ("{{ ds }}/o_{region}.csv", "or * for a part that varies"),
        ("orders", "It names a folder"),
        ("orders/", "It names a folder"),
    ],
)
@pytest.mark.parametrize("others", [{}, {"name": "no good"}])
def test_a_source_that_can_never_match_is_refused_whatever_else_is_wrong(draft, root, name, advice, others):
    (root / "orders").mkdir()
    [message] = [p.message for p in review(draft, source=f"{root}/{name}", **others).problems if p.key == "source"]
    assert advice in message


def test_a_root_is_a_folder_and_a_stage_and_a_marker_are_paths_too(draft, root):
    stages = [{"key": "out", "path": f"{root}/out_{{ds}}.csv"}]
    found = review(draft, source="s3://landing/vendors", conn_id="landing", stages=stages)
    assert {problem.key for problem in found.problems} == {"source", "stages.0.path"}
    assert [problem.key for problem in review(draft, arrival={"marker": "YYYY"}).problems] == ["arrival.marker"]


@pytest.mark.parametrize(
    "name",
    [
        "{{ slot.format('YYYY/MM') }}/o_{{ slot.strftime('%Y%m%d') }}.csv",
        "summary_monday_add_mm_dd.csv",
        "hmmdd/sayyid 100%done.csv",
        "orders/*",
        "o_[0-9]?.csv",
        "o_[Y]YY[Y].csv",
    ],
)
def test_ordinary_names_are_left_alone(draft, root, name):
    found = review(draft, source=f"{root}/{name}")
    assert (found.problems, found.cautions) == ([], [])


@pytest.mark.parametrize(
    ("name", "doubt"), [("orders", "Is it a folder?"), ("o_2027-01-04.csv", "own date, write {{ ds }}.")]
)
def test_a_source_that_may_be_a_mistake_is_flagged_and_allowed(draft, name, doubt):
    found = review(draft, source=f"s3://landing/vendors/{name}", conn_id="landing")
    assert (found.problems, [(c.key, doubt in c.message) for c in found.cautions]) == ([], [("source", True)])


def test_every_next_slot_shows_its_path_before_the_feed_has_a_name(draft, root):
    del draft["name"]
    assert [slot.source for slot in review(draft).slots] == [f"{root}/e_2027-01-{day:02}.csv" for day in range(6, 11)]
