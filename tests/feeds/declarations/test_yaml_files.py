from datetime import date

import pytest

from airflow_provider_healthcheck import Feed
from airflow_provider_healthcheck.feeds.declarations.yaml_files import DeclarationFileError, read_document

NEEDED = {"name": "claims", "source": "claims.csv", "schedule": "daily"}


def read(text, defaults="name: claims\nsource: claims.csv\nschedule: daily\n"):
    return read_document(text.encode(), "feed.yaml").over(read_document(defaults.encode(), "defaults")).build(Feed)


def columns(**declared):
    return {"schema": {"columns": declared}}


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("schema: {columns: {a: decimal(12,2), b: DECIMAL(9, 2)}}", columns(a="decimal(12,2)", b="decimal(9,2)")),
        (
            "schema: {columns: {a: {type: decimal(12,2), required: True}}}",
            columns(a={"type": "decimal(12,2)", "required": True}),
        ),
        ("schema: {columns: {a: {allowed: [TRUE, False, NULL]}}}", columns(a={"allowed": ["TRUE", "False", "NULL"]})),
        ("schema: {columns: {a: {type: float, format: 1234.56}}}", columns(a={"type": "float", "format": "1234.56"})),
        ("domain: 2026\nstructure: {sheet: 2026}", {"domain": "2026", "structure": {"sheet": "2026"}}),
        ("holidays: 2027-01-18", {"holidays": [date(2027, 1, 18)]}),
        ("start: 20270118", {"start": date(2027, 1, 18)}),
        ("active: FALSE", {"active": False}),
        ("arrival: null", {"arrival": None}),
        ("arrival:\n  # by: 10:15\nstructure:\nschema:\n", {"schema": {}}),
    ],
)
def test_values_mean_what_they_look_like(text, meant):
    assert read(text) == Feed(**NEEDED, **meant)


def test_an_empty_section_keeps_its_shared_defaults():
    defaults = "name: claims\nsource: a.csv\nschedule: daily\narrival: {by: 10:15}\nalerts: {default: teams}\n"
    assert read("arrival:\nalerts:\n", defaults) == read("active: true", defaults)


@pytest.mark.parametrize(
    ("text", "problem"),
    [("domain: a\n---\ndomain: b", "line 2: A second document"), ("completeness: {min_rows: 1,000}", "no key '000'")],
)
def test_what_yaml_would_cut_in_two_is_refused(text, problem):
    with pytest.raises(DeclarationFileError, match=problem):
        read(text)


def test_one_file_is_read_over_its_folders_defaults(tmp_path):
    (tmp_path / "_defaults.yaml").write_text("owner: Claims team\nschedule: 0 6 * * *")
    (tmp_path / "claims.yaml").write_text("name: claims\nsource: /in/*.csv\nrunbook: https://wiki.example/a?b=c#d")
    feed = Feed.from_yaml(str(tmp_path / "claims.yaml"), defaults={"owner": "Nobody", "domain": "Claims"})
    assert (feed.owner, feed.domain, feed.runbook) == ("Claims team", "Claims", "https://wiki.example/a?b=c#d")


@pytest.mark.parametrize(
    "link",
    ["javascript:alert(1)", "//wiki.example", "wiki", "https://", "https://me:pw@wiki.example", "http://a/b c"],
)
def test_a_runbook_is_a_web_link_and_nothing_else(tmp_path, link):
    (tmp_path / "claims.yaml").write_text(f"name: claims\nsource: /in/*.csv\nschedule: 0 6 * * *\nrunbook: {link}")
    with pytest.raises(ValueError, match="line 4: runbook: This is not a link"):
        Feed.from_yaml(tmp_path / "claims.yaml")
