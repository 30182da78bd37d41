"""Other tools checking columns, types and row count: ``python checkers.py TOOL PATH SCHEMA_FILE ROWS``.

Each runs in its own environment, is told the types, and exits with 0 only if the delivery passes.
"""

import json
import sys

SQL_TYPES = {"int": "BIGINT", "string": "VARCHAR", "date": "DATE", "decimal(12,2)": "DECIMAL(12,2)"}


def polars_types(columns):
    import polars

    known = {"int": polars.Int64, "string": polars.String, "date": polars.Date, "decimal(12,2)": polars.Decimal(12, 2)}
    return {name: known[kind] for name, kind in columns.items()}


def load(path, types):
    import polars

    return polars.read_parquet(path) if path.endswith(".parquet") else polars.read_csv(path, schema_overrides=types)


def with_pandera(path, columns, rows):
    from pandera.polars import Column, DataFrameSchema

    types = polars_types(columns)
    model = DataFrameSchema({name: Column(kind) for name, kind in types.items()}, strict=True)
    return len(model.validate(load(path, types), lazy=True)) >= rows


def with_pointblank(path, columns, rows):
    from pointblank import Schema, Validate

    types = polars_types(columns)
    plan = Validate(load(path, types)).row_count_match(rows)
    plan = plan.col_schema_match(Schema(columns=[(name, str(kind)) for name, kind in types.items()]))
    return plan.interrogate().all_passed()


def with_soda(path, columns, rows):
    import duckdb
    from soda_core.common.yaml import ContractYamlSource
    from soda_core.contracts.contract_verification import ContractVerificationSession
    from soda_duckdb import DuckDBDataSource

    types = {name: SQL_TYPES[kind] for name, kind in columns.items()}
    engine = duckdb.connect(config={"autoinstall_known_extensions": False})
    scan = f"read_parquet('{path}')" if path.endswith(".parquet") else f"read_csv('{path}', types={types})"
    engine.execute(f"CREATE VIEW delivery AS FROM {scan}")
    contract = {
        "dataset": "local/main/delivery",
        "checks": [{"schema": None}, {"row_count": {"threshold": {"must_be_greater_than_or_equal": rows}}}],
        # DuckDB converts only the columns that some check reads.
        "columns": [
            {"name": name, "data_type": kind.partition("(")[0].lower()}
            | ({} if kind == "VARCHAR" else {"checks": [{"missing": None}]})
            for name, kind in types.items()
        ],
    }
    return ContractVerificationSession.execute(
        contract_yaml_sources=[ContractYamlSource.from_str(json.dumps(contract))],
        data_source_impls=[DuckDBDataSource.from_existing_cursor(engine, "local")],
    ).is_passed


if __name__ == "__main__":
    tool, delivery, schema, least = sys.argv[1:]
    with open(schema) as file:
        declared = json.load(file)["columns"]
    sys.exit(not globals()[f"with_{tool}"](delivery, declared, int(least)))
