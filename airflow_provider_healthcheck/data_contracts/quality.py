"""One object of a contract as a feed's columns, checks and row counts."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unicodedata import combining, normalize

from pydantic import ValidationError

from airflow_provider_healthcheck.content.check import Check
from airflow_provider_healthcheck.content.results import LEARNED
from airflow_provider_healthcheck.data_contracts.bounds import Bounds
from airflow_provider_healthcheck.data_contracts.columns import (
    column_type,
    is_computed,
    name_in_data,
    options_of,
    sql_name,
    sql_value,
    whole_match,
)
from airflow_provider_healthcheck.data_contracts.document import (
    OWN,
    ContractPart,
    NotCarriedError,
    Remark,
    as_number,
    find_part,
    refuse_variables,
)
from airflow_provider_healthcheck.feeds.declarations.schema import Column, Schema, check_pattern, column_key
from airflow_provider_healthcheck.feeds.declarations.stages import Completeness
from airflow_provider_healthcheck.models import FieldError, list_problems
from airflow_provider_healthcheck.names import LANDING, LONGEST_NAME
from airflow_provider_healthcheck.text import quote_name

MOST_COLUMNS = 5000
MOST_CHECKS = 2000
_METRICS = {
    **{name.lower(): name for name in ("nullValues", "missingValues", "invalidValues", "duplicateValues", "rowCount")},
    # As contracts of version 3.0 have them.
    "nullcheck": "nullValues",
    "nullcount": "nullValues",
    "missingcount": "missingValues",
    "invalidcount": "invalidValues",
    "validvalues": "invalidValues",
    "duplicatecount": "duplicateValues",
}
_MILD = ("info", "warn", "warning", "low", "minor")

Place = str | dict[str, Any]


def usable_name(text: str) -> str:
    plain = "".join(char for char in normalize("NFKD", text[:1000]) if not combining(char))
    return re.sub(r"[^\w.-]+|\.\.+", "_", plain, flags=re.ASCII).lstrip("_.-")[:LONGEST_NAME]


def problem_of(error: ValueError) -> str:
    if isinstance(error, ValidationError):
        return " ".join(text for _, text in list_problems(error)[:1])
    return error.problem if isinstance(error, FieldError) else str(error)


class ObjectRules:
    """Reads the object. A rule that a feed cannot hold becomes a note.

    :param locate: Gives the place of another object, for a relationship.
    :param table: The source's name, if it is a table.
    """

    def __init__(
        self,
        own: ContractPart,
        objects: list[ContractPart],
        locate: Callable[[str], Place],
        dialect: str,
        table: str | None,
    ) -> None:
        self._own, self._objects, self._locate, self._dialect, self._table = own, objects, locate, dialect, table
        self.columns: dict[str, dict[str, Any]] = {}
        self.checks: dict[str, dict[str, Any]] = {}
        self.rows: dict[str, Any] = {}
        self._by_key: dict[str, str] = {}
        if len(properties := own.parts("properties")) > MOST_COLUMNS:
            raise own.wrong("properties", f"There are more than {MOST_COLUMNS:,}.")
        self._tries = 0
        for prop in properties:
            self._declare(prop)
        for prop in properties:
            self._read_property(prop, name_in_data(prop))
        self._read_key([prop for prop in properties if prop.flag("primaryKey")])
        self._read_rules(own, None)
        own.get("logicalType")

    @contextmanager
    def _or_named(self, part: ContractPart, *keys: str) -> Iterator[None]:
        try:
            yield
        except (NotCarriedError, ValidationError, FieldError) as error:
            (part if keys else part.close()).note(Remark.RULE, problem_of(error), *keys)

    def _declare(self, prop: ContractPart) -> None:
        if column_key(name := name_in_data(prop)) in self._by_key:
            raise prop.wrong("name", f"Another property is also called {quote_name(name)}. Remove one.")
        self._by_key[column_key(name)] = name
        self.columns[name] = {"type": kind} if (kind := column_type(prop)) else {}

    def _read_property(self, prop: ContractPart, name: str) -> None:
        column, options = self.columns[name], prop.part("logicalTypeOptions")
        column |= {key: True for key in ("required", "unique") if prop.flag(key)}
        if is_computed(prop) and not (column.get("required") or prop.flag("primaryKey")):
            column["optional"] = True
            prop.note(Remark.ASSUMED, "It is worked out from other columns, so the data may lack it.", "semanticType")
        with self._or_named(prop, "customProperties"):
            Column.model_validate(both := (own := prop.own()) | column)
            if any(both[key] != value for key, value in own.items()):
                prop.note(Remark.LEFT, "Where they differ, the standard's keys are taken.", "customProperties")
            column |= both
        for key, rule in options_of(prop, name, column.get("type")):
            with self._or_named(options, key):
                self._hold(name, rule, f"{name}_{key}")
        if allowed := _enum_of(prop):
            with self._or_named(prop, "enum"):
                self._hold(name, {"allowed": [value for value in allowed if value is not None]}, f"{name}_enum")
        self._read_rules(prop, name)

    def _hold(self, name: str, rule: dict[str, Any], label: str) -> None:
        """As a key of the column or, if another rule has that key, as a check."""
        refuse_variables(rule)
        column = self.columns[name]
        if "expect" in rule:
            self._add(label, rule)
        elif all(column.get(key, value) == value for key, value in rule.items()):
            Column.model_validate(column | rule)
            column |= rule
        else:
            self._add(label, {"expect": self._condition(name, rule)})

    def _condition(self, name: str, rule: dict[str, Any]) -> str:
        refuse_variables(rule)
        column, conditions = sql_name(name), []
        literal = partial(sql_value, kind=self.columns[name].get("type"), zone=self.columns[name].get("timezone"))
        for key, value in rule.items():
            if key == "required":
                conditions.append(f"{column} is not null")
            elif key == "allowed":
                conditions.append(f"{column} in ({', '.join(map(literal, value))})")
            elif key == "pattern":
                conditions.append(f"regexp_full_match({column}, {sql_value(value)})")
            elif key in ("min", "max"):
                conditions.append(f"{column} {'>=' if key == 'min' else '<='} {literal(value)}")
            else:
                raise NotCarriedError(f"The column has another {key}.")
        return " and ".join(conditions)

    def _add(self, label: str, keys: dict[str, Any]) -> None:
        self._tries += 1
        if self._tries > MOST_CHECKS:
            raise self._own.wrong((), f"Its rules come to more than {MOST_CHECKS:,} checks.")
        name = stem = usable_name(label) or "rule"
        number = 1
        while name in self.checks or name == LEARNED:
            name = f"{stem[: LONGEST_NAME - 5]}_{(number := number + 1)}"
        check = Check.model_validate(values := {"name": name} | {k: v for k, v in keys.items() if k != "name"})
        if check.stage == LANDING and self.columns and not check.sql:
            used = {self._declared(each) for each in check.column_names}
            check.check_fits(Schema(columns={each: self.columns[each].get("type") for each in used}), is_table=False)
        self.checks[name] = values

    def _declared(self, name: str) -> str:
        if column_key(name) not in self._by_key:
            raise NotCarriedError(f"The object has no column {quote_name(name)}.")
        return self._by_key[column_key(name)]

    def _column(self, name: str) -> str:
        """Rules call a property by its name, which the data may spell in another way."""
        found = find_part(self._own.parts("properties"), name)
        return name_in_data(found) if found else self._declared(name) if self.columns else name

    def _read_key(self, key: list[ContractPart]) -> None:
        names = [name_in_data(prop) for prop in sorted(key, key=lambda prop: prop.number("primaryKeyPosition") or 0)]
        for name in names:
            self.columns[name] |= {"required": True} if names[1:] else {"required": True, "unique": True}
        if names[1:]:
            with self._or_named(self._own, "properties"):
                self._add("primary_key", {"unique": names})

    def _read_rules(self, element: ContractPart, column: str | None) -> None:
        for rule in element.parts("quality"):
            with self._or_named(rule):
                self._read_quality(rule, column)
        for relationship in element.parts("relationships"):
            with self._or_named(relationship):
                self._read_relationship(relationship, column)

    def _read_quality(self, rule: ContractPart, column: str | None) -> None:
        old = rule.text("rule")
        stated = rule.text("metric") or old
        metric = _METRICS.get(stated.lower(), stated)
        kind = rule.text("type").lower() or ("sql" if "query" in rule.values and not metric else "library")
        label = rule.text("id") or rule.text("name") or "_".join(filter(None, (column, metric or kind)))
        severity = {"severity": "warn"} if rule.text("severity").lower() in _MILD else {}
        if kind == "custom" and rule.text("engine") == OWN:
            keys = rule.part("implementation").close().values
            self._add(str(keys.get("name", label)), keys | severity)
        elif kind == "custom":
            raise NotCarriedError(f"It is for {quote_name(rule.text('engine'))}. Run it there, and see as_check.")
        elif kind == "sql":
            self._read_sql(rule, column, label, severity)
        elif kind == "library" and metric:
            if metric.lower() not in _METRICS:
                raise NotCarriedError(f"The standard has no metric {quote_name(metric)}.")
            bounds = Bounds.of(rule, none_by_default=stated.lower() in ("nullcheck", "validvalues"))
            if not bounds.is_percent and rule.text("unit").lower() not in ("", "row", "rows"):
                raise NotCarriedError("Its unit is neither rows nor percent.")
            self._read_metric(rule, metric, bounds, column, label, severity)
        elif kind in ("library", "text"):
            raise NotCarriedError(f"It is only words: {quote_name(rule.text('description') or label)}.")
        else:
            raise NotCarriedError(f"The standard has no rule of the type {quote_name(kind)}.")

    def _read_sql(self, rule: ContractPart, column: str | None, label: str, severity: dict[str, str]) -> None:
        from airflow_provider_healthcheck.data_contracts.sql import checks_for

        names = {self._own.text("name"), name_in_data(self._own).rpartition(".")[2]}
        query, bounds = rule.text("query"), Bounds.of(rule, takes_truths=True)
        problem = "It is more than one total of the object's own rows."
        for keys in checks_for(query, bounds, dialect=self._dialect, names=names, column=column, table=self._table):
            try:
                self._add(label, keys | severity)
                return
            except (NotCarriedError, ValidationError, FieldError) as error:
                if "sql" in keys:
                    raise
                problem = problem_of(error)
        raise NotCarriedError(f"The query cannot be run on files. {problem}")

    def _read_metric(
        self, rule: ContractPart, metric: str, bounds: Bounds, column: str | None, label: str, severity: dict[str, str]
    ) -> None:
        def argument(key: str) -> list[Any]:
            return rule.part("arguments").scalars(key) or rule.scalars(key)

        allowance = bounds.allowance()
        is_strict = allowance == {} and not severity
        if metric == "rowCount":
            return self._read_row_count(rule, bounds, label, severity)
        if metric == "duplicateValues":
            key = [self._column(str(name)) for name in argument("properties")] or ([column] if column else [])
            if not key or allowance is None:
                raise NotCarriedError("A check can only limit the duplicates of named columns from above.")
            if is_strict and key == [column]:
                return self._hold(key[0], {"unique": True}, label)
            return self._add(label, {"unique": key, **allowance, **severity})
        if column is None:
            raise NotCarriedError(f"{metric} belongs to a property.")
        keys: dict[str, Any] = {"required": True}
        if metric == "invalidValues":
            valid = [value for value in argument("validValues") if value not in (None, "")]
            keys = {"allowed": valid} if valid else {}
            if pattern := rule.part("arguments").text("pattern") or rule.text("pattern"):
                keys["pattern"] = _pattern(pattern)
            if not keys:
                raise NotCarriedError("It has neither validValues nor a pattern.")
        good, kind = self._condition(column, keys), self.columns[column].get("type")
        if metric == "missingValues":
            # In a column of another type, a word such as N/A fails that type already.
            words = [w for w in argument(metric) if w not in (None, "") and _could_be(w, kind)]
            if words:
                good, is_strict = f"{good} and not {self._condition(column, {'allowed': words})}", False
        if is_strict:
            return self._hold(column, keys, label)
        return self._add(label, bounds.on_rows(good) | severity)

    def _read_row_count(self, rule: ContractPart, bounds: Bounds, label: str, severity: dict[str, str]) -> None:
        if bounds.is_percent:
            raise NotCarriedError("A number of rows is not a percentage.")
        if severity or not (counts := bounds.counts()):
            return self._add(label, bounds.count("count(*)") | severity)
        rows, (least, most) = rule.own() | self.rows, counts
        if least is not None or most == 0:
            rows["min_rows"] = max(least or 0, rows.get("min_rows", 0))
        if most is not None:
            rows["max_rows"] = min(most, rows.get("max_rows", most))
        if Completeness.model_validate(rows).stage != LANDING:
            raise NotCarriedError("A number of rows is that of the source.")
        self.rows = rows
        return None

    def _read_relationship(self, relationship: ContractPart, column: str | None) -> None:
        if relationship.text("type").lower() not in ("", "foreignkey"):
            raise NotCarriedError("It is not a foreign key.")
        starts = [] if column else [_ends(each) for each in relationship.scalars("from")]
        if any(find_part(self._objects, name) not in (self._own, None) for name, _ in starts):
            raise NotCarriedError("It leads from another object.")
        ours = [column] if column else [self._column(key) for _, key in starts]
        targets = [_ends(each) for each in relationship.scalars("to")]
        if not ours or len(set(ours)) != len(targets) or len({name for name, _ in targets}) != 1:
            raise NotCarriedError("It must lead from some properties to as many of one object.")
        other = find_part(self._objects, name := targets[0][0])
        theirs = []
        for _, key in targets:
            found = other and find_part(other.parts("properties"), key)
            if other and other.parts("properties") and not found:
                raise NotCarriedError(f"The object {quote_name(name)} has no property {quote_name(key)}.")
            theirs.append(name_in_data(found) if found else key)
        place = self._locate(name)
        keys = {"columns": dict(zip(ours, theirs, strict=True))}
        references = {"references": {"path": place} if isinstance(place, str) else place}
        self._add(relationship.text("id") or f"{'_'.join(ours)}_in_{name}", keys | references)


def _enum_of(prop: ContractPart) -> list[Any]:
    """The standard gives each value keys of its own, and many contracts list the values alone."""
    if isinstance(listed := prop.get("enum"), list) and any(isinstance(value, dict) for value in listed):
        return [value.get("value") for value in prop.parts("enum")]
    return prop.scalars("enum")


def _pattern(given: Any) -> str:
    try:
        return check_pattern(whole_match(str(given)))
    except ValueError as error:
        raise NotCarriedError(str(error)) from None


def _could_be(word: Any, kind: str | None) -> bool:
    if kind in ("date", "timestamp"):
        return str(word)[:1].isdigit()
    return kind in (None, "string") or isinstance(word, bool) or as_number(word) is not None


def _ends(reference: Any) -> tuple[str, str]:
    """The object and the property of ``orders.id`` or ``/schema/orders/properties/id``."""
    found = re.fullmatch(r"([^./#]+)\.([^./#]+)|#?/?schema/([^/]+)/properties/([^/]+)", str(reference))
    if not found:
        raise NotCarriedError(f"{quote_name(str(reference))} is nested or in another contract, which is not opened.")
    return found[1] or found[3], found[2] or found[4]
