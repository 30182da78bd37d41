import subprocess
import sys
from datetime import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def column(kind, more):
    return f"[{{name: id}}, {{name: v, logicalType: {kind}, {more}}}]"


def options(kind, text):
    return column(kind, f"logicalTypeOptions: {{{text}}}")


def rule(kind, text):
    return column(kind, f"quality: [{{{text}}}]")


def sql(query, operator):
    return rule("integer", f'type: sql, query: "{query}", {operator}')


@pytest.fixture
def check(run, tmp_path):
    def command(contract, values, *more):
        rows = "".join(f"{number}|{value}\n" for number, value in enumerate(values.split(",")))
        (path := tmp_path / "claims.csv").write_text(f"id|v\n{rows}")
        return run("check", path, "--contract", contract, "--json", *more)[:2]

    return command


@pytest.mark.parametrize(
    ("properties", "good", "bad"),
    [
        (column("integer", "required: true"), "1,2", "1,"),
        (column("string", "primaryKey: true"), "a,b", "a,a"),
        (column("number", "physicalType: 'NUMERIC(4, 2)'"), "12.25", "1.255"),
        (column("string", "physicalType: varchar(2)"), "ab", "abc"),
        (column("string", "enum: [{value: a}, {value: 'no'}]"), "a,no", "b"),
        (column("time", "required: false"), "23:59:01", "24:00"),
        (column("date", "physicalType: time"), "07:00:00,15:30", "2027-01-04"),
        (options("time", "format: 'HH:mm:ss'"), "07:00:09", "07:00"),
        (options("time", "format: 'HH:mm'"), "07:00", "07:00:09"),
        (column("number", "physicalType: serial"), "1", "1.5"),
        (column("string", "physicalType: 'varchar[2]'"), "ab", "abc"),
        (column("string", "physicalType: bpchar(1)"), "a", "ab"),
        (column("date", "physicalType: timestamp"), "2027-01-04 10:00", "noon"),
        (options("string", "pattern: '[0-9]{2}'"), "a12b", "a1b"),
        (options("string", "pattern: '^a|b$'"), "ax,xb", "xa"),
        (options("string", "pattern: '^(?:a)|(?:b)$'"), "ax,xb", "bx"),
        (options("string", "minLength: 2, format: email"), "a@b", "ab"),
        (options("string", "pattern: '^a', format: ipv4"), "", "1.2.3.4"),
        (options("integer", "minimum: 1, exclusiveMaximum: 5"), "1,4", "5"),
        (options("integer", "minimum: 1, exclusiveMinimum: true"), "2", "1"),
        (options("integer", "format: u8, maximum: 900"), "0,255", "256"),
        (options("integer", "multipleOf: 5"), "10,-5", "11"),
        (options("number", "multipleOf: 0.1"), "0.3,7.1", "0.35"),
        (options("date", "format: dd/MM/yyyy, exclusiveMinimum: '2027-01-02'"), "03/01/2027", "02/01/2027"),
        (options("timestamp", "format: \"yyyy-MM-dd'T'HH:mm:ss.SSSXXX\""), "2027-01-04T10:00:00.123Z", "2027-01-04"),
        (
            options("timestamp", "defaultTimezone: Asia/Tokyo, exclusiveMinimum: '2027-01-04 09:00'"),
            "2027-01-04 09:01",
            "2027-01-04 09:00",
        ),
        (column("number", "physicalType: int"), "1", "1.5"),
        (rule("string", "metric: nullValues, mustBeLessThan: 2"), "a,", "a,,"),
        (rule("string", "metric: nullValues, mustBeLessThan: 50, unit: percent"), "a,b,", "a,"),
        (rule("string", "metric: nullValues, mustBeLessOrEqualTo: 50, unit: percent"), "a,", "a,,"),
        (rule("string", "metric: nullValues, mustBeGreaterThan: 0"), "a,", "a"),
        (rule("string", "metric: nullValues, mustNotBeBetween: [40, 60], unit: percent"), "a,,", "a,"),
        (rule("string", "metric: missingValues, arguments: {missingValues: [null, N/A]}, mustBe: 0"), "null", "N/A"),
        (rule("integer", "metric: missingValues, arguments: {missingValues: [N/A, -1]}, mustBe: 0"), "1", "-1"),
        (rule("string", 'metric: invalidValues, arguments: {validValues: [a, "o\'k"]}, mustBe: 1'), "o'k,x", "a"),
        (rule("string", "metric: invalidValues, arguments: {pattern: '^a+$'}, mustBeBetween: [0, 1]"), "a,b", "b,c"),
        (rule("string", "metric: duplicateValues, mustBeLessOrEqualTo: 1"), "a,a", "a,a,a"),
        (rule("string", "metric: rowCount, mustBeBetween: [2, 3]"), "a,b,c", "a,b,c,d"),
        (rule("string", "metric: rowCount, mustBeGreaterThan: 1"), "a,b", "a"),
        (rule("string", "metric: rowCount, mustNotBe: 1"), "a,b", "a"),
        (rule("string", "rule: nullCheck"), "a", "a,"),
        (rule("string", "rule: validValues, validValues: [a]"), "a", "b"),
        (rule("string", "rule: duplicateCount, mustBe: 0"), "a,b", "a,a"),
        (sql("SELECT COUNT(*) FROM {object} WHERE {property} < 0", "mustBe: 0"), "0,", "-1"),
        (sql("select count(*) n from claims c where c.v is not null;", "mustBeLessThan: 2"), "1,", "1,2"),
        (sql("SELECT sum(${column}) FROM ${table} WHERE id > 0", "mustBeGreaterThan: 5"), "0,6", "9,5"),
        (sql("SELECT count(*) FROM {object} WHERE v > 0", "mustBeGreaterThan: 1, mustBeLessThan: 3"), "1,2,0", "1,2,3"),
        (sql("SELECT count(*) = 0 FROM {object} WHERE v < 0", "mustBe: true"), "1", "1,-1"),
        (sql("SELECT min(v) < 0 FROM {object}", "mustBe: false"), "1", "1,-1"),
        (sql("SELECT count(*) FROM ${schema}.${table} WHERE {field} < 0", "mustBe: 0"), "1", "-1"),
        (rule("Integer", "type: SQL, query: select max(V) from CLAIMS, mustBe: 2"), "1,2", "1"),
        (rule("string", "type: Library, rule: NullCount, mustBe: 0"), "a", "a,"),
        (rule("string", "metric: DuplicateValues, arguments: {properties: [V]}, mustBe: 0"), "a,b", "a,a"),
        (column("string", "enum: [a, 'no']"), "a,no", "b"),
        (column("string", "physicalType: VARCHAR2(2 CHAR)"), "ab", "abc"),
        (column("decimal", "physicalType: 'DECIMAL(4,2)'"), "12.25", "1.255"),
        (options("string", r"format: Email, pattern: '^\u0041'"), "A@b", "a@b"),
        (options("date", "format: yyyy-mm-dd"), "2027-12-31", "2027-13-01"),
        (options("date", "format: 'YYYY-MM-DD HH:MM:SS'"), "2027-12-31 23:59:59", "2027-12-31 23:60:00"),
        (options("timestamp", "format: yyyy-MM-ddTHH:mmZ, timezone: true"), "2027-01-04T10:00Z", "2027-01-04T10:00"),
        (sql("SELECT max(v) - min(v) FROM {object}", "mustBeBetween: [1, 2]"), "1,3", "1,4"),
    ],
)
def test_a_rule_passes_what_meets_it_and_fails_what_does_not(contract, check, properties, good, bad):
    path = contract(properties)
    results = [check(path, values) for values in (good, bad)]
    assert [(code, out["status"], out["unchecked"]) for code, out in results] == [(0, "passed", []), (1, "failed", [])]


@pytest.mark.parametrize(
    "properties",
    [
        column("string", "requierd: true"),
        column("array", "items: {logicalType: string}"),
        options("string", "pattern: '(?=a)a'"),
        options("string", "format: iban"),
        options("string", "pattern: '${CODES}'"),
        column("string", "enum: ['${REGION:-eu}']"),
        rule("string", "metric: missingValues, arguments: {missingValues: ['${NONE}']}, mustBe: 0"),
        rule("string", "type: sql, query: \"SELECT count(*) FROM ${table} WHERE v = '${BAD}'\", mustBe: 0"),
        options("string", "minimum: 3"),
        rule("string", "metric: nullValues, mustBe: true"),
        options("integer", "minimum: many"),
        rule("string", "type: text, description: It was verified."),
        rule("string", "type: custom, engine: soda, implementation: x"),
        rule("string", "metric: entropy, mustBe: 0"),
        rule("string", "metric: nullValues"),
        rule("string", "metric: nullValues, mustBe: 0, unit: bytes"),
        rule("string", "metric: nullValues, mustBe: 0, arguments: {where: x}"),
        rule("string", "metric: duplicateValues, mustBeGreaterThan: 0"),
        rule("string", "type: custom, engine: healthcheck, implementation: {sql: select 1}"),
        rule("string", "type: custom, engine: healthcheck, implementation: {expect: slot_date is not null or v = ''}"),
        rule("string", "type: custom, engine: healthcheck, implementation: {columns: v, references: {path: k.csv}}"),
        column("string", "relationships: [{to: members.id}]"),
        column("string", "relationships: [{to: 'other.yaml#/schema/members/properties/id'}]"),
        sql("SELECT count(*) FROM read_csv('k.csv')", "mustBe: 0"),
        sql("SELECT count(*) FROM {object} WHERE v IN (SELECT 1)", "mustBe: 0"),
        sql("SELECT count(*) FROM {object} GROUP BY v", "mustBe: 0"),
        sql("SELECT count(*) FROM {object} WHERE v = {{ 1 }}", "mustBe: 0"),
        sql("SELECT count(*) FROM {object} WHERE gone = 1", "mustBe: 0"),
        sql("SELECT " + "(" * 1500 + "1" + ")" * 1500, "mustBe: 0"),
    ],
    ids=lambda text: text[34:120],
)
def test_a_rule_that_was_not_run_is_named_and_is_no_pass(contract, check, properties):
    code, out = check(contract(properties), "1")
    assert (code, out["status"], bool(out["unchecked"])) == (1, "unchecked", True)


def test_rules_that_were_not_run_can_be_allowed_but_still_show(contract, check):
    path = contract(column("integer", "quality: [{type: text, description: Verified.}]"))
    code, out = check(path, "1", "--allow-unchecked")
    assert (code, out["status"], check(path, "x", "--allow-unchecked")[0]) == (0, "unchecked", 1)


@pytest.mark.parametrize(
    ("name", "code"), [("Claims_2027.csv", 0), ("claims_lines_2027.csv", 1), ("claims_lines/a.csv", 1), ("a.csv", 2)]
)
def test_a_file_is_held_to_the_object_that_it_is_named_after(contract, run, tmp_path, name, code):
    path = contract(others="[{name: claims_lines, properties: [{name: id, unique: true}]}]")
    (file := tmp_path / "out" / name).parent.mkdir(parents=True)
    file.write_text("id\n1\n1\n")
    assert run("check", file, "--contract", path)[0] == code
    assert run("check", file, "--contract", path, "--object", "CLAIMS")[0] == 0


def test_a_query_that_cannot_be_a_check_is_named_with_its_fault(contract, check):
    _, out = check(contract(sql("SELECT count(*) FROM {object} WHERE gone = 1", "mustBe: 0")), "1")
    assert "no column 'gone'" in out["unchecked"][0]["text"]


def test_a_mild_rule_only_warns(contract, check):
    code, out = check(contract(rule("string", "metric: nullValues, mustBe: 0, severity: warning")), "a,")
    assert (code, out["status"], out["findings"][0]["check"]) == (0, "warning", "v_nullValues")


def test_keys_are_looked_up_in_the_files_that_the_user_names(contract, check, tmp_path):
    (members := tmp_path / "members.csv").write_text("member_no,x\na,1\n")
    path = contract(
        "[{name: id, primaryKey: true}, {name: member, physicalName: v, primaryKey: true}]",
        relationships="[{from: [claims.member], to: [/schema/m/properties/number]}]",
        others="[{id: m, name: members, properties: [{name: number, physicalName: member_no}]}]",
    )
    assert [check(path, values, "--reference", f"m={members}")[0] for values in ("a,a", "a,b")] == [0, 1]
    assert check(path, "a", "--reference", f"m={tmp_path}/gone.csv")[1]["status"] == "unchecked"


def test_a_vendor_checks_a_file_against_an_export_with_the_real_command(run, tmp_path):
    (tmp_path / "feed.yaml").write_text("""
        name: claims
        source: s3://landing/{{ ds }}.dat
        schedule: daily at 6am
        structure: {format: fixed, refuse_repeat: true, header_record: {date_field: 1-8}}
        schema: {columns: {id: {type: int, width: 2}, amount: {type: "decimal(4,2)", width: 4, scale: 2}}}
        checks: [{name: small, expect: amount < 50}]
    """)
    (tmp_path / "contract.yaml").write_text(run("contract", "export", tmp_path / "feed.yaml")[1])
    (tmp_path / "out.dat").write_text("20270104\n011250\n029900\n")
    command = [Path(sys.executable).with_name("healthcheck"), "check", "out.dat", "--contract", "contract.yaml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    for said in ("small: 1 of 2 rows is bad", "Not run: structure.refuse_repeat", "Not run: structure.header_record"):
        assert said in done.stdout


@pytest.mark.parametrize("layout", ["", "format: 'HH:mm'", "format: 'HH:mm:ss'"])
def test_a_time_may_be_kept_as_a_time(contract, run, tmp_path, layout):
    pq.write_table(pa.table({"id": [1], "v": [time(7, 30)]}), path := tmp_path / "claims.parquet")
    assert run("check", path, "--contract", contract(options("time", layout)), "--json")[1]["status"] == "passed"


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ("semanticType: measure", "passed"),
        ("semanticType: dimension, transformLogic: upper(v)", "passed"),
        ("semanticType: dimension", "failed"),
        ("semanticType: measure, required: true", "failed"),
    ],
)
def test_a_file_may_lack_what_is_worked_out_from_its_columns(contract, check, keys, status):
    assert check(contract(f"[{{name: id}}, {{name: v}}, {{name: w, {keys}}}]"), "a")[1]["status"] == status
