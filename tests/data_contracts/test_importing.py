import sqlite3

import pytest

from airflow_provider_healthcheck.cli.inputs import read_feed

DAILY = "[{property: frequency, value: 1, unit: d}]"
OPEN = ("--source", "/in/*.csv", "--schedule", "@daily")
HEAD = "apiVersion: v3.0.2\nkind: DataContract\n"


@pytest.fixture
def imported(run):
    def command(path, *options):
        code, out, err = run("contract", "import", path, "--json", *options)
        assert code == 0, err
        return out["feed"], err

    return command


@pytest.mark.parametrize(
    ("server", "source", "structure"),
    [
        ("type: s3, location: 's3://b/{model}/*.csv', format: CSV", "s3://b/claims/*.csv", None),
        ("type: s3, location: 's3://b/in', format: json, delimiter: new_line", "s3://b/in/*", {"format": "jsonl"}),
        ("type: sftp, location: 'sftp://h/a.txt', delimiter: ';'", "sftp://h/a.txt", {"delimiter": ";"}),
        ("type: azure, location: 'az://in', format: csv", "abfs://in/*", {"format": "csv"}),
        ("type: gcs, location: 'gs://b/in/*.csv'", "gs://b/in/*.csv", None),
        ("type: DB2, schema: S", {"name": "S.claims", "conn_id": "prod", "whole_table": True}, None),
        ("type: local, path: /in/, format: parquet", "/in/*", {"format": "parquet"}),
        (
            "type: azure, location: 'az://acct.blob.core.windows.net/in/*.csv'",
            "abfss://in@acct.dfs.core.windows.net/*.csv",
            None,
        ),
        (
            "type: snowflake, database: D, schema: S",
            {"name": "D.S.claims", "conn_id": "prod", "whole_table": True},
            None,
        ),
    ],
)
def test_the_server_in_production_becomes_the_source(contract, imported, server, source, structure):
    servers = f"[{{server: dev, type: local, path: /dev/a.csv}}, {{server: prod, {server}}}]"
    feed, notes = imported(contract(servers=servers, slaProperties=DAILY))
    assert (feed["source"], feed.get("structure") or None) == (source, structure)
    assert "To take 'dev', give --server." in notes
    assert "Review: source" in notes


@pytest.mark.parametrize(
    ("levels", "wanted"),
    [
        (
            "{property: fy, value: 6, unit: h}, {property: latency, value: PT90M}",
            {"schedule": "0 */6 * * *", "arrival": {"within": "1h 30m"}},
        ),
        (
            "{property: frequency, value: daily}, {property: timeOfAvailability, value: '09:00-08:00'}, "
            "{property: timeOfAvailability, value: '08:00-08:00'}",
            {"schedule": "0 0 * * *", "timezone": "Etc/GMT+8", "arrival": {"by": "08:00"}},
        ),
        (
            "{property: frequency, value: 1, unit: d}, {property: timeOfAvailability, value: '09:00+05:30'}",
            {"timezone": "UTC", "arrival": {"by": "03:30"}},
        ),
    ],
)
def test_service_levels_become_the_schedule_and_the_due_time(contract, imported, levels, wanted):
    feed, notes = imported(contract(slaProperties=f"[{levels}]"), *OPEN[:2])
    assert {key: feed[key] for key in wanted} == wanted
    assert "Assumed: slaProperties" in notes


@pytest.mark.parametrize(
    ("team", "owner"),
    [
        ("{name: Claims, members: [{username: a}]}", "Claims"),
        ("[{username: a, role: Owner, dateOut: '2020-01-01'}, {username: b, role: data owner}, {username: c}]", "b"),
    ],
)
def test_the_team_and_its_support_link_become_the_owner_and_the_runbook(contract, imported, team, owner):
    support = "[{channel: a, url: 'mailto:a@example.com'}, {channel: b, url: 'https://example.com/b'}]"
    feed, notes = imported(contract(team=team, support=support), *OPEN)
    assert (feed["owner"], feed["runbook"]) == (owner, "https://example.com/b")
    assert "Review: runbook: https://example.com/b" in notes


def test_a_due_time_is_not_moved_to_another_day(contract, imported):
    feed, notes = imported(contract(slaProperties="[{property: timeOfAvailability, value: '02:00+05:30'}]"), *OPEN)
    assert "arrival" not in feed
    assert "on another day" in notes


def test_a_variable_takes_its_default_and_never_the_environments_value(contract, imported, monkeypatch):
    monkeypatch.setenv("AREA", "private")
    path = contract(
        "[{name: id, relationships: [{to: claims.id}]}]", servers="[{type: postgres, schema: '${AREA:-public}'}]"
    )
    feed, notes = imported(path, *OPEN[2:])
    assert (feed["source"]["name"], notes.count("Assumed: servers.0.schema")) == ("public.claims", 1)


def test_another_objects_relationship_is_not_taken_for_this_ones(contract, imported):
    path = contract(relationships="[{from: lines.id, to: members.id}]", others="[{name: lines}, {name: members}]")
    feed, notes = imported(path, *OPEN, "--reference", "members=/in/members.csv")
    assert "checks" not in feed
    assert "It leads from another object." in notes


def test_the_contracts_name_becomes_a_usable_one(contract, imported):
    assert imported(contract(name="Données / ventes"), *OPEN)[0]["name"] == "Donnees_ventes"


def test_what_is_not_carried_over_is_named_in_comments_that_stay_comments(contract, run, tmp_path):
    path = contract(
        quality='[{type: text, description: "Fine.\\nactive: false\\u2028\\e[2J"}]',
        others="[{name: members}]",
        slaProperties="[{property: retention, value: 3, unit: y}]",
        price="{priceAmount: 1}",
    )
    code, out, err = run("contract", "import", path, *OPEN)
    (saved := tmp_path / "feed.yaml").write_text(out)
    assert (code, read_feed(saved).active, "\x1b" in out + err) == (0, True, False)
    for named in ("Rule not carried over: schema.0.quality.0 (line ", "'members'", "'retention'", "price"):
        assert named in out
        assert named in err


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM {object}",
        "SELECT 1; DROP TABLE claims",
        "SELECT 1) AS a; DROP TABLE claims; SELECT (1",
        "SELECT 1) UNION (SELECT 2",
        "WITH gone AS (DELETE FROM claims RETURNING 1) SELECT count(*) FROM gone",
        "SELECT 1 INTO other FROM claims",
        "SELECT {{ ds }}",
    ],
)
def test_only_one_plain_select_becomes_a_check(contract, imported, query):
    quality = f"[{{type: sql, query: '{query}', mustBe: 0}}]"
    feed, notes = imported(contract(quality=quality, servers="[{server: db, type: postgres}]", slaProperties=DAILY))
    assert "checks" not in feed
    assert "Rule not carried over: schema.0.quality.0" in notes


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        ("", OPEN, "Expected keys with values"),
        ("dataContractSpecification: 1.1.0", OPEN, "not the Open Data Contract Standard, version 3"),
        (HEAD, OPEN, "describes no object"),
        (HEAD + "schema: {name: a}", OPEN, "line 3: schema: Give a list."),
        (HEAD + "schema: [{name: a, properties: [id]}]", OPEN, "schema.0.properties.0: Give keys"),
        (HEAD + "schema: [{name: a, properties: [{name: b, required: maybe}]}]", OPEN, "required: Give true or false"),
        (HEAD + "schema: [{name: a, properties: [{name: b}, {name: B}]}]", OPEN, "also called 'B'"),
        (HEAD + "schema: [{name: a}]", (*OPEN, "--object", "b"), "There is no object 'b'. It has 'a'."),
        (HEAD + "schema: [{name: a}]", OPEN[2:], "--source"),
        (HEAD + "schema: [{name: a}]\nslaProperties: [{property: fy, value: 7, unit: d}]", OPEN[:2], "--schedule"),
        (HEAD + "schema: [{name: a}]", (*OPEN[:3], "now and then"), "schedule cannot be made"),
        (HEAD + "schema: [{name: a}]\nservers: [{type: s3, location: 's3://b/{{ ds }}'}]", OPEN[2:], "a template"),
        (HEAD + "schema: [{name: a}]\nservers: [{type: mysql, database: '${DB}'}]", OPEN[2:], "variable 'DB'"),
        (HEAD + "schema: [{name: ../a}]\nservers: [{type: local, path: '/in/{object}'}]", OPEN[2:], "not a plain name"),
        (HEAD + "schema: [{name: 'a; drop'}]\nservers: [{type: mysql}]", OPEN[2:], "not a plain name"),
        (HEAD + "a: " + "[" * 50_000, OPEN, "nest"),
        (HEAD + "#" * 1_000_000, OPEN, "too large"),
        (HEAD + f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 50}]", OPEN, "aliases expand"),
    ],
    ids=lambda given: str(given)[-40:],
)
def test_a_bad_contract_is_a_wrong_call(run, tmp_path, text, options, said):
    (path := tmp_path / "contract.yaml").write_text(text)
    code, out, err = run("contract", "import", path, *options)
    assert (code, out) == (2, "")
    assert said in err


def test_an_imported_feed_of_files_works(contract, run, tmp_path, healthcheck):
    path = contract(
        "[{name: id, logicalType: integer, primaryKey: true}, "
        "{name: amount, logicalType: number, logicalTypeOptions: {exclusiveMinimum: 0}}]",
        "[{metric: rowCount, mustBeGreaterThan: 1}]",
        servers="[{server: prod, type: local, path: '/in/*.csv', format: csv}]",
        slaProperties="[{property: frequency, value: 1, unit: d}, {property: latency, value: 1, unit: d}]",
    )
    (saved := tmp_path / "feed.yaml").write_text(run("contract", "import", path)[1])
    healthcheck.deploy(saved)
    healthcheck.deliver("claims", "2026-03-02", "id,amount\n1,5\n2,0\n")
    assert [finding.check for finding in healthcheck.run("claims", "2026-03-02").findings] == [
        "amount_exclusiveMinimum"
    ]
    healthcheck.deliver("claims", "2026-03-02", "id,amount\n1,5\n2,1\n")
    assert healthcheck.run("claims", "2026-03-02").status == "recovered"


def test_an_imported_feed_of_a_table_runs_the_query_that_was_shown(contract, run, tmp_path, connection):
    query = 'SELECT count(*) = 0 FROM "{object}" c JOIN closed USING (id)'
    path = contract(
        "[{name: id, logicalType: integer, relationships: [{to: members.id}]}]",
        f"[{{name: open, type: sql, query: '{query}', mustBe: true}}]",
        others="[{name: members}]",
        servers="[{server: prod, type: postgres, schema: main}]",
        slaProperties=DAILY,
    )
    conn_id = connection("db", {"conn_type": "sqlite", "host": str(tmp_path / "a.db")})
    _, out, err = run("contract", "import", path, "--conn-id", conn_id)
    assert "Review: checks.1.sql: " in err
    (saved := tmp_path / "feed.yaml").write_text(out)

    def failed_after(script):
        database = sqlite3.connect(tmp_path / "a.db")
        database.executescript(script)
        database.close()
        return [finding.get("check", finding) for finding in run("feed", "check", saved, "--json")[1]["findings"]]

    tables = "".join(f"create table {name} (id integer);" for name in ("claims", "members", "closed"))
    assert failed_after(f"{tables} insert into claims values (1); insert into members values (1)") == []
    assert failed_after("insert into closed values (1); delete from members") == ["id_in_members", "open"]
