"""Each proposal reads the deliveries that it came from, and shows nothing of their rows."""

import io
import json
import os
import zipfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import fastavro
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import orc

from airflow_provider_healthcheck import Structure
from airflow_provider_healthcheck.cli.main import main
from airflow_provider_healthcheck.feeds.declarations.yaml_files import write_document
from airflow_provider_healthcheck.feeds.proposal.controls import UnreadableSamplesError
from airflow_provider_healthcheck.wizard.samples import read_sample

DAYS = [datetime(2026, 11, 2 + n, 7, 20, tzinfo=UTC) for n in range(3)]
DETAIL = "".join(f"DTL|SECRET{n}|19800115|{100 + n}.50\n" for n in range(4))
FIXED = "M00001SECRET    0010050\nM00002SAMPLES   0000925\nM00003ANY       0000001\n"
ISA = "ISA*00*          *00*          *ZZ*SECRET         *ZZ*PAYER          *261221*0600*^*00501*000000001*0*P*:~"
X12 = ISA + "GS*BE*A*B*20261221*0600*1*X*005010X220A1~ST*834*0001~BGN*00*1*20261221~SE*3*0001~GE*1*1~IEA*1*000000001~"
AS_FIXED = {"format": "fixed", "header": False}
RECORD = {"date_field": 3}


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def as_orc():
    orc.write_table(pa.table({"id": [1], "name": ["SECRET"]}), buffer := io.BytesIO())
    return buffer.getvalue()


def as_avro():
    layout = {"type": "record", "name": "row", "fields": [{"name": "name", "type": "string"}]}
    fastavro.writer(buffer := io.BytesIO(), layout, [{"name": "SECRET"}])
    return buffer.getvalue()


# The suffix, the content with the day in it, and the keys to propose.
CASES = {
    "plain": ("csv", 'id,name\n1,"SECRET, ""A"""\n2,NA\n', {"format": "csv"}),
    "never quoted": ("tsv", 'id\ttitle\n1\t"SECRET" mug\n2\t"Open\n3\tRuler\n', {"format": "csv", "quote": "none"}),
    "single quotes": ("txt", "'id','name'\n'1','SECRET, A'\n'2','B'\n", {"quote": "'"}),
    "escapes": ("txt", 'id,note\n1,"say \\"SECRET\\", then go"\n2,x\n', {"escape": "\\"}),
    "long delimiter": ("txt", "id~|~name\n1~|~SECRET\n2~|~\n3~|~B\n", {"delimiter": "~|~"}),
    "rare delimiter": ("txt", "id^name\n1^SECRET\n2^B\n", {"delimiter": "^"}),
    "empty fields": ("txt", "id|a|b\n1||SECRET\n2||B\n", {}),
    "nulls": ("txt", "id,ended,paid\n1,20260131,N/A\n2,00000000,5\n", {"nulls": ["00000000", "N/A"]}),
    "a word that text has too": ("txt", "id,country,paid\n1,NA,NA\n2,ZA,5\n", {}),
    "Windows": ("txt", lambda day: "id;name\r\n1;SECRET é\r\n".encode("cp1252"), {"encoding": "cp1252"}),
    "UTF-16": ("txt", lambda day: "id\tname\r\n1\tSECRET\r\n".encode("utf-16"), {"encoding": "utf-16"}),
    "header and trailer": (
        "txt",
        lambda day: f"HDR|SECRET|{day:%Y%m%d}\n{DETAIL}TRL|6|000040800\n",
        {
            "header": False,
            "header_record": RECORD,
            "trailer": {"count_field": 2, "counts": "all", "sum_fields": {"column_4": 3}, "scale": 2},
        },
    ),
    "dated the day before": (
        "txt",
        lambda day: f"H|SECRET|{day - timedelta(days=1):%Y%m%d}\nid|name\n1|SECRET\n2|B\nT|2\n",
        {
            "header_record": RECORD | {"date": "{{ slot.subtract(days=1).strftime('%Y-%m-%d') }}"},
            "trailer": {"count_field": 2},
        },
    ),
    "a date that stands still": ("txt", f"HDR|SECRET|20200101\n{DETAIL}", {"header": False, "skip_header": 1}),
    "fixed": (
        "dat",
        lambda day: f"HSECRET{day:%Y%m%d}\n{FIXED}T0000030010976\n",
        AS_FIXED | {"header_record": RECORD | {"date_field": "8-15"}, "trailer": {"count_field": "2-7"}},
    ),
    "EBCDIC": (
        "dat",
        lambda day: (FIXED * 3).replace("\n", "").encode("cp037"),
        AS_FIXED | {"encoding": "cp037"},
    ),
    "nested list": (
        "json",
        '{"reply":{"tags":[{"a":1}],"data":[{"id":1,"name":"SECRET"},{"id":2,"name":"B"}]}}',
        {"format": "json", "records": "reply.data"},
    ),
    "XML": (
        "xml",
        '<?xml version="1.0"?><a><head><by>x</by></head><order id="1"><name>SECRET</name></order><order id="2"/></a>',
        {"format": "xml", "records": "order"},
    ),
    "X12": ("txt", X12, {"format": "x12"}),
    "ORC": ("dat", lambda day: as_orc(), {"format": "orc"}),
    "Avro": ("dat", lambda day: as_avro(), {"format": "avro"}),
    "PDF": ("pdf", "%PDF-1.7\n\0SECRET", {"format": "opaque"}),
    "archive": (
        "zip",
        lambda day: zipped({f"claims_{day:%Y%m%d}.csv": "id,name\n1,SECRET\n2,B\n", "lines.csv": "no\n1\n"}),
        {"format": "csv", "member": "claims_*.csv"},
    ),
    "an archive with its manifest": (
        "zip",
        zipped({"claims.csv": "id,name\n1,SECRET\n2,B\n", "manifest_1.json": '[{"file": "claims.csv", "rows": 2}]'}),
        {"format": "csv", "manifest_member": "manifest_*.json"},
    ),
}


def content_of(case, day):
    content = case(day) if callable(case) else case
    return content.encode() if isinstance(content, str) else content


@pytest.fixture
def init(tmp_path, capsys):
    def run(suffix, content, *options):
        for day in DAYS:
            (path := tmp_path / f"drop_{day:%Y%m%d}.{suffix}").write_bytes(content_of(content, day))
            os.utime(path, (day.timestamp(),) * 2)
        code = main(["feed", "init", str(tmp_path), "--json", *options])
        printed = capsys.readouterr()
        assert "SECRET" not in printed.out + printed.err
        return json.loads(printed.out) if code == 0 else printed.err

    return run


@pytest.mark.parametrize("case", CASES)
def test_the_layout_is_proposed(tmp_path, init, capsys, case):
    suffix, content, keys = CASES[case]
    proposal = init(suffix, content)
    assert proposal["feed"]["structure"] == keys | {"min_files": 1, "max_files": 1}
    (tmp_path / "feed.yaml").write_text(write_document(proposal["feed"]))
    assert main(["feed", "check", str(tmp_path / "feed.yaml"), "--date", "2026-11-03"]) == 0, capsys.readouterr()
    if keys.keys() & {"quote", "escape", "nulls", "header_record", "skip_header", "trailer", "records", "member"}:
        assert proposal["doubts"]


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("csv", "id,name,amount\n1,SECRET,5\n2,B,6\n3,2\n"),
        ("txt", "id|name|amount\n1|SECRET|5\n2|B|6\nTRL|9\n"),
        ("csv", "name,town\nSECRET,a,b\nB,c,d\nC,e,f\nD,g,h\n"),
        ("csv", "%PDF-1.7\n"),
        ("xml", "<html><body><p>SECRET<b>a</b></p><p><b>b</b></p></body></html>"),
    ],
    ids=["cut short", "a wrong count", "a name short", "a PDF for data", "a web page"],
)
def test_no_key_is_proposed_that_would_hide_a_fault(init, suffix, content):
    assert "None of the latest deliveries can be read" in init(suffix, content)


def test_one_bad_delivery_does_not_choose_the_layout(init):
    proposal = init("csv", lambda day: 'id,name\n1,"SECRET"\n2,"B' + ("\n" if day == DAYS[-1] else '"\n'))
    assert "quote" not in proposal["feed"]["structure"]
    assert proposal["doubts"] == ["1 of the latest 3 deliveries fail their checks."]


def test_encrypted_files_are_said_to_be_unread(init):
    proposal = init("csv.pgp", "-----BEGIN PGP MESSAGE-----\n\nSECRET\n-----END PGP MESSAGE-----\n")
    assert ("schema" in proposal["feed"], "decrypt_conn_id" in proposal["feed"]["structure"]) == (False, True)
    assert "nothing in them was read" in proposal["doubts"][0]


PIECES = ["H", "TRL", "|", ",", "~|~", "\n", "\r\n", '"', "\\", "20261102", "2", "0", "id", " ", "<a>", "{", "é", "\0"]


@given(st.lists(st.sampled_from(PIECES), max_size=40), st.sampled_from(["utf-8", "cp037", "utf-16"]))
@settings(max_examples=150)
def test_any_text_gets_a_proposal_or_a_refusal(pieces, encoding):
    with suppress(UnreadableSamplesError):
        assert read_sample("a.txt", "".join(pieces).encode(encoding), Structure()).columns


def test_the_wizards_sample_gets_the_same_keys():
    _, content, keys = CASES["header and trailer"]
    assert read_sample("a.txt", content_of(content, DAYS[0]), Structure()).structure == keys
    fixed = read_sample("a.dat", FIXED.encode(), Structure())
    assert (fixed.format, [column["width"] for column in fixed.columns]) == ("fixed", [6, 10, 7])
    again = Structure(format="fixed", trailer={"count_field": "2-7"})
    assert read_sample("a.dat", f"{FIXED}T000003\n".encode(), again).columns == fixed.columns
    assert read_sample("a.pdf", b"%PDF-1.7", Structure()).format == "opaque"
