import pytest

from airflow_provider_healthcheck.lineage.names import fixed_location, name_files, table_parts, undated_folder


@pytest.mark.parametrize(
    ("template", "server", "name"),
    [
        ("s3a://landing/claims/c_{{ ds }}.csv", "", ("s3://landing", "claims")),
        ("s3://landing/claims/day={{ slot.strftime('%Y/%m') }}/*.csv", "", ("s3://landing", "claims")),
        ("s3://landing/{{ ds }}.csv", "", ("s3://landing", "/")),
        ("gcs://landing/a/*/{{ ds }}/x.csv", "", ("gs://landing", "a")),
        ("gs://landing/a/all[[]1].csv", "", ("gs://landing", "a/all[1].csv")),
        ("abfs://box/in/*.csv", "acme", ("abfss://box@acme.dfs.core.windows.net", "in")),
        ("sftp:///out/{% if 1 %}a{% endif %}.csv", "files:22", ("file://files:22", "/out")),
        ("file:///data/in/*.csv", "", ("file", "/data/in")),
    ],
)
def test_files_are_named_by_what_every_slot_shares(template, server, name):
    assert name_files(fixed_location(template), server) == name


@pytest.mark.parametrize("template", ["{{ x }}/a.csv", "s3://b-{{ x }}/a.csv", "s3://b/{{ var.value.env }}/a/*.csv"])
def test_some_templates_must_be_rendered_first(template):
    assert fixed_location(template) is None


def test_files_chosen_in_the_run_are_named_above_their_date():
    assert undated_folder(["s3://b2020/in/day=2026-03-02/a.csv"]) == "s3://b2020/in/"
    assert undated_folder(["s3://a/x.csv", "s3://b/x.csv"]) is undated_folder([]) is None


def test_a_table_is_spelt_as_its_catalog_does():
    assert table_parts('raw."Odd.one"', "snowflake", upper_case=True) == ["RAW", "Odd.one"]
    assert table_parts("raw.t_{{ slot.year }}{{ slot.month }}", "oracle") == ["RAW", "T_*"]
    assert table_parts("Raw.Claims", "awsathena") == ["raw", "claims"]
    assert table_parts("Raw.Claims", "postgres") == ["Raw", "Claims"]
