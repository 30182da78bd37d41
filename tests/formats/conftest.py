import pytest

from airflow_provider_healthcheck.formats import blocks, streams
from airflow_provider_healthcheck.formats.json import envelopes, reader


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(streams, "HEAD", 8)
    monkeypatch.setattr(blocks, "FIRST_BLOCK", 3000)
    monkeypatch.setattr(blocks, "BLOCK", 4001)
    monkeypatch.setattr(blocks, "_FEW_LOOKS", 4)
    monkeypatch.setattr(blocks, "_LOOKS_TO_LOAD_ARROW", 10)
    monkeypatch.setattr(reader, "_SAMPLE_BYTES", 3000)
    monkeypatch.setattr(envelopes, "_TOP", 3000)
