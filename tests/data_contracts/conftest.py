import json
from importlib.resources import files

import pytest
import yaml

from airflow_provider_healthcheck.cli.main import main


@pytest.fixture(scope="session")
def standard():
    """A validator of the standard's own JSON Schema."""
    pytest.importorskip("open_data_contract_standard")
    from jsonschema import Draft201909Validator

    return Draft201909Validator(json.loads((files("open_data_contract_standard") / "schema.json").read_text()))


@pytest.fixture
def contract(tmp_path):
    """``contract(properties, quality, relationships, **keys)`` writes one about ``claims``, and gives its path."""

    def write(properties="[{name: id}]", quality="[]", relationships="[]", others="[]", **keys):
        given = {"properties": properties, "quality": quality, "relationships": relationships}
        claims = {"name": "claims"} | {key: yaml.safe_load(text) for key, text in given.items()}
        values = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": "c1", "version": "1.0.0", "status": "active"}
        values |= {"schema": [claims, *yaml.safe_load(others)]} | {k: yaml.safe_load(v) for k, v in keys.items()}
        (path := tmp_path / "claims.odcs.yaml").write_text(yaml.safe_dump(values, sort_keys=False))
        return path

    return write


@pytest.fixture
def run(capsys):
    def command(*arguments):
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return code, json.loads(out) if "--json" in arguments and out else out, err

    return command
