"""Why a whole file is refused, and the limits past which it is."""

LONGEST_RECORD = 16 << 20
MOST_COLUMNS = 10_000
DEEPEST_NESTING = 100
FREE_EXPANSION = 512 << 20
"""Up to this size, a compressed file may expand by any factor."""
GREATEST_EXPANSION = 200
LARGEST_WORKBOOK = 1 << 30
"""Of XML, once unzipped."""
MOST_SHEET_CELLS = 20_000_000


class UnreadableError(Exception):
    """No row of the file can be trusted. The problem is a sentence that quotes none of its values."""

    def __init__(self, problem: str, *, line: int | None = None, code: str = "FILE_FORMAT") -> None:
        super().__init__(problem)
        self.problem = problem
        self.line = line
        self.code = code

    def __str__(self) -> str:
        return f"Line {self.line:,}: {self.problem}" if self.line else self.problem


def empty_file() -> UnreadableError:
    return UnreadableError("The file is empty. Ask the sender to export it again.", code="NON_EMPTY_FILE")


def record_too_long(line: int | None = None) -> UnreadableError:
    return UnreadableError(
        f"A record is longer than the limit of {LONGEST_RECORD >> 20} MiB. Look for a quote or bracket that is never "
        "closed, or for missing line ends.",
        line=line,
    )


def check_column_count(count: int) -> None:
    if count > MOST_COLUMNS:
        raise UnreadableError(f"It has more columns than the limit of {MOST_COLUMNS:,}. Look for missing line ends.")


def too_deep() -> UnreadableError:
    return UnreadableError(f"A value is nested deeper than the limit of {DEEPEST_NESTING} levels.")
