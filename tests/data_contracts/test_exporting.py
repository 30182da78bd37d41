import copy
import random
from typing import get_args

import pytest
import yaml

from airflow_provider_healthcheck.data_contracts.document import Remark, read_contract
from airflow_provider_healthcheck.data_contracts.exporting import export_contract
from airflow_provider_healthcheck.data_contracts.importing import Choices, import_contract
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.json_schema import feed_json_schema
from airflow_provider_healthcheck.feeds.declarations.yaml_files import read_document, write_document
from airflow_provider_healthcheck.models import Declaration

FILES = """
name: claims
source: s3://landing/claims_{{ ds_nodash }}*.csv
schedule: daily at 6am
holidays: [US]
arrival: {by: "10:15"}
structure: {trailer: {count_field: 2}, header_record: {date_field: 2}, manifest: list.json}
schema:
  columns: {id: int, code: string, amount: "decimal(12,2)", at: timestamp, day: date, "no": null, rate: float}
error_view: {path: "s3://clean/claims"}
stages:
  bronze: {name: bronze, conn_id: warehouse, date_column: day}
  copy: {path: "/copies/{{ ds }}.csv"}
completeness: [{min_rows: 2}, {stage: bronze}]
reconciliation: [{target: bronze, key: [id]}, {source: bronze, target: copy}]
checks:
  - {name: paid, expect: amount > 0}
  - {name: once, unique: [id, code]}
  - {name: usual, measure: avg(amount), min: 1}
  - {name: known, columns: [id], references: {name: members, conn_id: warehouse, whole_table: true}}
  - {name: orphans, stage: bronze, sql: "select 1 from bronze where day = '{{ ds }}'"}
wait_for: [{feed: members}]
anomalies: {severity: warn}
alerts: {default: mail}
"""
STARTS = [
    FILES,
    "{name: a, source: {name: 's.t_{{ ds_nodash }}', conn_id: db, whole_table: true}, schedule: '@hourly', schema: {}}",
    "{name: b, source: {name: t, conn_id: db, where: \"day = '{{ ds }}'\"}, schedule: Mondays at 9am}",
    "{name: c, source: /in/c.dat, schedule: '*/15 * * * *', structure: {format: fixed}, "
    "schema: {columns: {id: {width: 3}}}}",
    "{name: e, source: e.csv, schedule: '@daily', schema: {columns: {id: int}}, checks: [{name: k, unique: [ID]}]}",
    "{name: f, source: f.csv, schedule: '@daily', schema: {columns: {day: {type: date, format: '%Y%m%d %H:%M'}}}}",
    "{name: d, source: 'gs://in/d/*', schedule: ['2027-02-01 06:00'], arrival: {within: 90m}}",
]
ROUNDS = 4
VALUES = [
    *(True, False, None, 0, 1, 3, 40, 10**20, 0.5, 1e-7, {}, ["id"], ["null", "no", "1.50"], [1, 2], ["NA"]),
    *("id", "010", "null", "5%", "7 rows", "45m", "3d", "1.5s", "09:30", ";", "'", "\\", "cp1252", "é: #x", "a|b"),
    *("%d/%m/%Y", "%Y-%m-%dT%H:%M:%S%z", "1.234,56", "2027-01-04", "Asia/Kolkata", "https://example.com/help?page=1"),
    *("sftp:///in/{{ ds }}.json", "abfs://in/x.jsonl.gz", "in/*.parquet", "in/", "s3://in", "weekdays at 6:30"),
    *({"id": 3}, {"id": "key"}, {"amount": "0.01"}, {"total": None}, {"path": "/rejects/*.csv"}, "sum(id)", "id < 9"),
]


def sections(value, path=()):
    """Each declaration within a feed, with its place."""
    if isinstance(value, Declaration):
        yield path, type(value)
        value = {key: getattr(value, key) for key in type(value).model_fields}
    if isinstance(value, dict | tuple):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from sections(inner, (*path, key))


def words(annotation):
    return [word for part in get_args(annotation) for word in ([part] if isinstance(part, str) else words(part))]


def dump(feed):
    return feed.model_dump(mode="json", exclude_defaults=True)


def at(values, path):
    for step in path:
        values = values.setdefault(step, {}) if isinstance(values, dict) else values[step]
    return values


def changed(feed, path, model, key, rng):
    """The feed with another value for the key, if one of those above will do."""
    before, values = dump(feed), [*VALUES, *words(model.model_fields[key].annotation)]
    original = dump(feed)
    for value in rng.sample(values, len(values)):
        try:
            model.model_validate(at(before, path) | {key: value})
            at(after := copy.deepcopy(before), path)[key] = value
            if dump(other := Feed.model_validate(after)) != original:
                return other
        except (ValueError, TypeError):
            pass
    return feed


@pytest.fixture(scope="module")
def feeds():
    rng, starts = random.Random(20), [Feed.model_validate(yaml.safe_load(text)) for text in STARTS]
    made, seen = list(starts), set()
    for start in starts:
        keys = [(path, model, key) for path, model in sections(start) for key in model.model_fields]
        # Each key is changed by itself once, and then among others.
        for path, model, key in rng.sample(keys, len(keys)):
            if (model, key) not in seen and (feed := changed(start, path, model, key, rng)) is not start:
                seen.add((model, key))
                made.append(feed)
        for _ in range(ROUNDS):
            feed = start
            for path, model, key in rng.sample(keys, 12):
                feed = changed(feed, path, model, key, rng) if (path, model) in set(sections(feed)) else feed
            made.append(feed)
    return made


def back(text):
    values, notes = import_contract(read_contract(text.encode(), "contract"), Choices())
    return read_document(write_document(values).encode(), "feed").build(Feed), notes


def test_the_sample_feeds_use_every_key_of_a_declaration(feeds):
    schema = feed_json_schema()
    keys = {
        (name, key) for name, each in {"Feed": schema, **schema["$defs"]}.items() for key in each.get("properties", ())
    }
    used = {(model.__name__, key) for feed in feeds for path, model in sections(feed) for key in at(dump(feed), path)}
    assert keys - used == set(), "Add a value that suits each to VALUES."


def test_an_export_imports_back_as_the_same_feed(feeds):
    for feed in feeds:
        contract, masked = export_contract(feed)
        again, notes = back(write_document(contract))
        assert (again.to_json(), masked) == (feed.to_json(), [])
        assert [note for note in notes if note.remark is not Remark.REVIEW and "line" in note.about] == []


def test_an_export_is_valid_against_the_standards_schema(feeds, standard):
    for feed in feeds[: len(STARTS)] + feeds[::12]:
        standard.validate(yaml.safe_load(write_document(export_contract(feed)[0])))


def test_other_tools_find_the_rules_in_the_standards_own_keys():
    values = yaml.safe_load(FILES)
    values["schema"]["columns"] |= {
        "code": {"type": "string", "required": True, "pattern": "[A-Z]+", "allowed": ["A"]},
        "day": {"type": "date", "format": "%d/%m/%Y", "min": "2020-01-01"},
    }
    contract, _ = export_contract(Feed.model_validate(values))
    del contract["customProperties"]
    [claims] = contract["schema"]
    assert [rule["type"] for rule in claims["quality"]] == ["library", "sql", "library", "sql", "custom", "custom"]
    assert not any("customProperties" in prop for prop in claims["properties"])
    feed, _ = back(write_document({**contract, "schema": [claims | {"quality": claims["quality"][:4]}]}))
    assert (feed.source, str(feed.arrival.by)) == ("s3://landing/claims_*.csv", "10:15:00")
    assert feed.schema == Feed.model_validate(values).schema


def test_an_edit_to_an_exports_standard_keys_is_taken():
    contract, _ = export_contract(Feed.model_validate(yaml.safe_load(FILES)))
    contract["servers"][0]["location"] = "s3://moved/*.csv"
    contract["schema"][0]["properties"][0]["required"] = True
    contract["slaProperties"] = [
        {"property": "frequency", "value": 1, "unit": "h"},
        {"property": "timeOfAvailability", "value": "08:00Z"},
    ]
    feed, notes = back(write_document(contract))
    assert (feed.source, feed.schema.columns["id"].required, feed.arrival.by.hour) == ("s3://moved/*.csv", True, 8)
    assert "source does not agree" in str(notes)
    assert "frequency is not that of the schedule" in str(notes)


@pytest.mark.parametrize(
    "keys",
    [
        {"source": "abfss://in@acct.dfs.core.windows.net/a.csv?sv=2024&sig=hunter2"},
        {"source": {"name": "t", "conn_id": "db", "where": "d = '{{ ds }}' and password = 'hunter2'"}},
        {"checks": [{"name": "a", "stage": "t", "sql": "select * from dblink('host=h password=hunter2', 'q')"}]},
        {"checks": [{"name": "a", "stage": "t", "sql": "select * from postgres_scan('postgres://u:hunter2@h/d')"}]},
        {"checks": [{"name": "a", "stage": "t", "sql": "select 1 where pgp_sym_decrypt(c, 'hunter2') = ''"}]},
        {"source_system": "https://example.com/wiki?token=hunter2"},
    ],
)
def test_an_export_masks_a_secret_and_says_so(run, tmp_path, monkeypatch, keys):
    monkeypatch.setenv("AIRFLOW_CONN_DB", "postgres://user:hunter2@localhost/db")
    stages = {"t": {"name": "t", "conn_id": "db", "whole_table": True}}
    values = {"name": "a", "source": "/in/a.csv", "schedule": "@daily", "stages": stages} | keys
    (path := tmp_path / "a.yaml").write_text(yaml.safe_dump(values))
    code, out, err = run("contract", "export", path)
    assert (code, "hunter2" in out + err, "is masked" in err) == (0, False, True)
