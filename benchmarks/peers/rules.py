"""Other tools making ten declared checks: ``python rules.py TOOL PATH SCHEMA_FILE PLANS_FILE KEY...``.

Each runs in its own environment, is told the types, and exits with 0 only if every check holds.
"""

import json
import sys

from checkers import SQL_TYPES, load, polars_types, read_schema

CONDITIONS = [
    "service_date > birth_date",
    "amount > 0 and amount <= units * 5000",
    "status in ('OPEN', 'SETTLED', 'REFUSED')",
    "member_id like 'M%' and length(member_id) = 9",
    "provider_npi is not null",
    "status <> 'SETTLED' or units between 1 and 20",
]
MEASURES = {"avg(amount)": (2000, 3000), "max(units)": (1, 50)}


def _connect(path, columns, plans):
    import duckdb

    types = {name: SQL_TYPES[kind] for name, kind in columns.items()}
    engine = duckdb.connect(config={"autoinstall_known_extensions": False})
    engine.execute(f"CREATE VIEW delivery AS FROM read_csv('{path}', types={types})")
    engine.execute(f"CREATE TABLE plans AS FROM read_csv('{plans}')")
    return engine


def with_duckdb(path, columns, plans, key):
    bad = [f"count_if(not ({text}))" for text in [*CONDITIONS, "plan_code in (select code from plans)"]]
    bad.append(f"count(*) - count(distinct ({', '.join(key)}))")
    bad += [f"{text} not between {least} and {most}" for text, (least, most) in MEASURES.items()]
    return not any(_connect(path, columns, plans).execute(f"SELECT {', '.join(bad)} FROM delivery").fetchone())


def with_soda(path, columns, plans, key):
    from soda_core.common.yaml import ContractYamlSource
    from soda_core.contracts.contract_verification import ContractVerificationSession
    from soda_duckdb import DuckDBDataSource

    checks = [
        {"failed_rows": {"qualifier": str(n), "expression": f"not ({text})"}} for n, text in enumerate(CONDITIONS)
    ]
    checks.append({"duplicate": {"columns": key}})
    for number, (text, (least, most)) in enumerate(MEASURES.items()):
        bounds = {"must_be_between": {"greater_than_or_equal": least, "less_than_or_equal": most}}
        checks.append({"metric": {"qualifier": str(number), "expression": text, "threshold": bounds}})
    known = {"invalid": {"valid_reference_data": {"dataset": "local/main/plans", "column": "code"}}}
    contract = {
        "dataset": "local/main/delivery",
        "checks": checks,
        "columns": [{"name": "plan_code", "checks": [known]}],
    }
    result = ContractVerificationSession.execute(
        contract_yaml_sources=[ContractYamlSource.from_str(json.dumps(contract))],
        data_source_impls=[DuckDBDataSource.from_existing_cursor(_connect(path, columns, plans), "local")],
    )
    return result.is_passed and result.number_of_checks_passed == 10


def with_pandera(path, columns, plans, key):
    import polars
    from pandera.polars import Check, Column, DataFrameSchema

    def holds(text):
        return Check(lambda data: data.lazyframe.select(polars.sql_expr(text)), name=text)

    types = polars_types(columns)
    own = {"plan_code": [Check.isin(polars.read_csv(plans)["code"].to_list())]}
    checks = [*CONDITIONS, *(f"{text} between {least} and {most}" for text, (least, most) in MEASURES.items())]
    model = DataFrameSchema(
        {name: Column(kind, own.get(name)) for name, kind in types.items()}, checks=list(map(holds, checks)), unique=key
    )
    return len(model.validate(load(path, types), lazy=True)) > 0


if __name__ == "__main__":
    tool, delivery, schema, known_plans, *key_columns = sys.argv[1:]
    sys.exit(not globals()[f"with_{tool}"](delivery, read_schema(schema)[0], known_plans, key_columns))
