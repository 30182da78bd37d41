"""Rows out of text files, whose types depend on the values that each side happens to hold."""

from collections.abc import Callable, Sequence

from airflow_provider_healthcheck.data.tables.columns import Kind
from airflow_provider_healthcheck.data.tables.rows import Rows


class TextRows(Rows):
    def __init__(self, rows: Rows, read_as_text: Callable[[Sequence[str]], Rows]) -> None:
        super().__init__(rows.database, *rows.name, label=rows.label, blank_is_null=rows.blank_is_null)
        self._read_as_text = read_as_text

    def beside(self, other: Rows) -> Rows:
        """These rows, with a column as written wherever the other side has left it so.

        Otherwise one stray value there would make 25/01/2026 differ from 25/01/2026 in every row.
        """
        pairs = [(column, match) for column in self.columns if (match := other.find(column.name))]
        names = [column.name for column, match in pairs if match.kind is Kind.STRING is not column.kind]
        return self._read_as_text(names) if names else self
