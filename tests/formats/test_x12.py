import random

import pytest

from airflow_provider_healthcheck.formats import blocks
from tests.support.deliveries import check, clean_rows, codes, findings, split_into
from tests.support.wrapping import damaged

ISA = "ISA*00*          *00*          *ZZ*CLINIC         *ZZ*PLAN           *270104*0600*^*00501*000000007*0*P*:~"
GROUP = "GS*BE*CLINIC*PLAN*20270104*0600*3*X*005010X220A1~"
FIRST, SECOND = "ST*834*0001~INS*Y*18~NM1*IL*1*SECRET~INS*N*19~SE*5*0001~", "ST*834*0002~INS*Y*18~SE*3*0002~"
WHOLE = f"{ISA}{GROUP}{FIRST}{SECOND}GE*2*3~IEA*1*000000007~"
AS_SENT = {
    "one line": WHOLE,
    "a segment a line": "\ufeff" + WHOLE.replace("~", "~\r\n") + "\x1a",
    "line feeds alone": WHOLE.replace("~", "\n").rstrip(),
    "line ends of Windows alone": WHOLE.replace("~", "\r\n"),
    "other marks": WHOLE.replace("*", "|").replace("~", "]"),
    "control characters": WHOLE.replace("*", "\x1d").replace("~", "\x1c").replace(":", "\x1f"),
    "a byte that is not UTF-8": WHOLE.encode().replace(b"~", b"\x85"),
    **{f"wrapped at {n}": "\r\n".join(WHOLE[at : at + n] for at in range(0, len(WHOLE), n)) for n in (80, 105, 7)},
}


@pytest.mark.parametrize("content", AS_SENT.values(), ids=AS_SENT)
def test_any_separators_are_read(tmp_path, content):
    report = check(tmp_path, content, name="a.txt")
    assert (report.rows, codes(report)) == (2, [])


@pytest.mark.parametrize("piece", [1, 13, 1 << 20])
def test_each_interchange_has_its_own_separators(tmp_path, monkeypatch, piece):
    monkeypatch.setattr(blocks, "BLOCK", piece)
    monkeypatch.setattr(blocks, "FIRST_BLOCK", piece)
    content = (WHOLE + "\n" + AS_SENT["other marks"] + AS_SENT["line ends of Windows alone"]) * 10
    report = check(tmp_path, content, name="a.edi", structure={"records": "INS"}, split=split_into(tmp_path))
    assert (report.rows, codes(report)) == (90, [])
    assert clean_rows(report)[5] == {
        "interchange": "000000007",
        "group": "3",
        "transaction": "0002",
        "segment": "INS*Y*18",
    }


def test_a_file_with_nothing_in_it_is_empty(tmp_path):
    assert codes(check(tmp_path, "", name="a.x12")) == ["NON_EMPTY_FILE"]


def test_ebcdic_is_read(tmp_path):
    assert check(tmp_path, WHOLE.encode("cp037"), name="a", structure={"format": "x12", "encoding": "cp037"}).rows == 2


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("INS*N*19~", "", "SE states 5 segments, and there are 4"),
        (SECOND, "", "GE states 2 transactions, and there are 1"),
        ("IEA*1", "IEA*2", "IEA states 2 groups"),
        ("SE*5*0001", "SE*5*0009", "control number of the SE"),
        ("GE*2*3", "GE*2*4", "control number of the GE"),
        ("IEA*1*000000007", "IEA*1*000000008", "control number of the IEA"),
        ("SE*5*0001~", "", "ST before this ST has no SE"),
        (GROUP, "", "ST has no GS"),
        ("GE*2*3~", "GE*2*3~NM1*IL~", "outside any transaction"),
        ("IEA*1*000000007~", "IEA*1*000000007~SECRET", "ISA segment was expected"),
    ],
)
def test_a_broken_envelope_fails(tmp_path, old, new, problem):
    [finding] = findings(check(tmp_path, WHOLE.replace(old, new), name="a.edi"))
    assert (finding.code, problem in finding.message) == ("X12_ENVELOPE", True)


def test_every_cut_fails(tmp_path):
    for end in range(1, len(WHOLE)):
        assert not check(tmp_path, WHOLE[:end], name="a.edi", structure={"format": "x12", "allow_empty": True}).passed


def test_any_damage_gives_the_rows_or_a_finding(tmp_path):
    for content in damaged(WHOLE.encode(), random.Random(1), 300):
        report = check(tmp_path, content, name="a.edi", structure={"format": "x12"})
        assert report.rows == 2 or not report.passed
        assert "SECRET" not in str(findings(report))
