"""What the delivered files look like from outside, and how to read them."""

import re
from collections.abc import Callable, Mapping, Sequence
from string import punctuation
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    model_serializer,
    model_validator,
)

from airflow_provider_healthcheck.formats.types import WIDEST_DECIMAL, check_can_honour, stated_spelling
from airflow_provider_healthcheck.models import Declaration, FieldError
from airflow_provider_healthcheck.names import ConnId
from airflow_provider_healthcheck.stores.patterns import Pattern
from airflow_provider_healthcheck.units import ByteSize

NO_QUOTE = "none"
_FROM_OUTSIDE = {"format", "member", "decrypt_conn_id", "allow_empty", "manifest", "manifest_keys", "refuse_repeat"}
_FROM_OUTSIDE |= {"min_files", "max_files", "min_bytes", "max_bytes", "read_all", "manifest_member"}
_MANIFEST_FACTS = ("file", "rows", "lines", "size", "checksum")
_LONGEST_DELIMITER = 8


def _check_place(given: Any) -> int | str:
    match = re.fullmatch(r"([1-9][0-9]{0,8})(?: ?- ?([1-9][0-9]{0,8}))?", str(given).strip())
    if not match or (match[2] and int(match[2]) < int(match[1])):
        raise ValueError("Give a field's number, counted from 1, or in a fixed file its positions, such as '2-7'.")
    return f"{match[1]}-{match[2]}" if match[2] else int(match[1])


Place = Annotated[int | str, BeforeValidator(_check_place)]


def _check_date_format(layout: str) -> str:
    stated_spelling("date", layout)
    check_can_honour(layout)
    return layout


class HeaderRecord(Declaration):
    """A first line that is not data, and whose date must be the slot's."""

    date_field: Place
    """The field that holds the date, counted from 1. In a fixed file, its positions, such as ``2-9``."""
    format: Annotated[str, AfterValidator(_check_date_format)] = "%Y%m%d"
    """How the date is spelt."""
    date: Annotated[str, BeforeValidator(str)] = "{{ ds }}"
    """A template for the day that the record must state."""

    @property
    def needs_slot(self) -> bool:
        return "{{" in self.date or "{%" in self.date


class Trailer(Declaration):
    """A last line in which the sender states what the file holds. Fields are counted from 1."""

    count_field: Place | None = None
    """The field that holds the number of rows. In a fixed file, its positions, such as ``2-7``."""
    sum_fields: dict[str, Place] = {}  # noqa: RUF012
    """For each column, the field that holds its total."""
    counts: Literal["data", "all"] = "data"
    """Whether the count is of the rows, or of all lines with the headers and the trailer itself."""
    scale: Annotated[int, Field(ge=0, le=WIDEST_DECIMAL)] | None = None
    """How many digits of a total are decimals, with no point before them. By default, as in its column."""

    @model_validator(mode="after")
    def _check_states_something(self) -> Self:
        if self.count_field is None and not self.sum_fields:
            raise FieldError("count_field", problem="Give count_field or sum_fields. To drop a line, use skip_footer.")
        return self


def _check_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(
            f"{encoding!r} is not a text encoding. Use one such as 'utf-8', 'cp1252' or 'utf-16'."
        ) from None
    return encoding


def _check_delimiter(given: str) -> str:
    delimiter = "\t" if given in ("\\t", "tab") else given
    is_word = delimiter.isascii() and delimiter.isalnum()
    is_unusable = re.search('["\r\n\ud800-\udfff]', delimiter) or re.search(".[\x10-\x19]|[\x10-\x19].", delimiter)
    if not 0 < len(delimiter) <= _LONGEST_DELIMITER or is_word or is_unusable:
        raise ValueError(
            f"{given!r} is not a delimiter. Use up to {_LONGEST_DELIMITER} marks, such as ';' or '~|~', or 'tab'."
        )
    return delimiter


def _check_escape(given: str) -> str:
    if len(given) != 1 or given not in punctuation or given in ",;.-+:|":
        raise ValueError(f"{given!r} is not an escape. Use one mark, such as \\.")
    return given


def _check_null(word: str) -> str:
    if not word.strip():
        raise ValueError("An empty cell is null already. Remove it.")
    return word.strip()


def _check_quote(given: str) -> str:
    if given.lower() == NO_QUOTE:
        return NO_QUOTE
    if len(given) != 1 or given not in punctuation or given in ",;.-+:/":
        raise ValueError(f"{given!r} is not a quote mark. Use one such as \" or ', or the word 'none'.")
    return given


def _check_member(pattern: str) -> str:
    if "{{" in pattern:
        raise ValueError("It is not a template. Write * where the date is, as in 'claims_*.csv'.")
    if not pattern.strip() or pattern.startswith("/") or pattern.endswith("/"):
        raise ValueError("Give a pattern for files inside the archive, such as 'claims*.csv' or 'data/*'.")
    Pattern(pattern).matches("")
    return pattern


def _check_fact(fact: str) -> str | None:
    # A form has no null.
    if fact.lower() in ("", "null", "none"):
        return None
    if fact not in _MANIFEST_FACTS and fact.removeprefix("sum_") in ("", fact):
        raise ValueError(
            f"{fact!r} is not a fact. Use {', '.join(_MANIFEST_FACTS)} or sum_<column>, or null to ignore it."
        )
    return fact


class Structure(Declaration):
    """What the delivered files look like from outside, and how to read them."""

    format: (
        Literal["csv", "fixed", "jsonl", "json", "parquet", "xlsx", "avro", "orc", "xml", "x12", "opaque"] | None
    ) = None
    """By default, the one that the file's name gives."""
    member: Annotated[str, AfterValidator(_check_member)] | None = None
    """A pattern for the files to take from a zip or tar archive. By default, all of them."""
    decrypt_conn_id: ConnId | None = None
    """The Airflow connection that holds the OpenPGP private key and its passphrase."""
    min_files: PositiveInt = 1
    """The fewest files that make a delivery."""
    max_files: PositiveInt | None = None
    """The most files that a delivery may have."""
    min_bytes: ByteSize | None = None
    """The least size of each file."""
    max_bytes: ByteSize | None = None
    """The greatest size of each file."""
    allow_empty: bool = False
    """Whether a file with a header and no rows is a good delivery."""
    encoding: Annotated[str, AfterValidator(_check_encoding)] = "utf-8-sig"
    """The encoding of a text file."""
    delimiter: Annotated[str, AfterValidator(_check_delimiter)] | None = None
    """Up to eight characters, or ``tab``. By default it is detected from the header."""
    quote: Annotated[str, AfterValidator(_check_quote)] | None = None
    """The quote mark, or `none` if no value is ever quoted. By default it is ``"``, and quotes that look stray are
    reported."""
    escape: Annotated[str, AfterValidator(_check_escape)] | None = None
    """The mark that escapes a quote, a delimiter or a line end, such as a backslash."""
    nulls: tuple[Annotated[str, AfterValidator(_check_null)], ...] = ()
    """Words that mean null in any column, such as ``N/A``."""
    header: bool = True
    """Whether the first row names the columns. In a fixed file, by default it does not."""
    skip_header: NonNegativeInt = 0
    """How many lines at the top of each file to leave out."""
    header_record: HeaderRecord | None = None
    """A first line that is not data, and whose date must be the slot's."""
    sheet: str | None = None
    """The worksheet to read. By default, the only one that is not empty."""
    records: Annotated[str, Field(min_length=1, max_length=500)] | None = None
    """Where the rows are: a dotted JSON path, an XML element's name, or the X12 segment to count (by default `ST`)."""
    check_envelope: bool = True
    """Whether to fail a delivery whose JSON or XML envelope reports an error, or more records than came."""
    skip_footer: NonNegativeInt = 0
    """How many rows to ignore at the end of each file, not counting blank rows."""
    read_all: bool = True
    """Read every page of a Parquet file. If off, only its footer is read, and damaged pages go unseen."""
    trailer: Trailer | None = None
    """A last line in which the sender states what the file holds."""
    manifest: str | None = None
    """A file beside the data that lists it. The delivery is complete when it appears."""
    manifest_member: Annotated[str, AfterValidator(_check_member)] | None = None
    """A pattern for a manifest that comes inside each archive, in place of one beside it."""
    manifest_keys: dict[str, Annotated[str, AfterValidator(_check_fact)] | None] = {}  # noqa: RUF012
    """For each key of the manifest, what it states: `file`, `rows`, `lines`, `size`, `checksum`, `sum_<column>` or
    `null`."""
    refuse_repeat: bool = False
    """Fail a delivery that has the same bytes as the previous one."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            format: Literal["csv", "fixed", "jsonl", "json", "parquet", "xlsx", "avro", "orc", "xml", "x12", "opaque"]
            | None = None,
            member: str | None = None,
            decrypt_conn_id: str | None = None,
            min_files: int = 1,
            max_files: int | None = None,
            min_bytes: str | int | None = None,
            max_bytes: str | int | None = None,
            allow_empty: bool = False,
            encoding: str = "utf-8-sig",
            delimiter: str | None = None,
            quote: str | None = None,
            escape: str | None = None,
            nulls: Sequence[str] = (),
            header: bool = ...,
            skip_header: int = 0,
            header_record: HeaderRecord | None = None,
            sheet: str | None = None,
            records: str | None = None,
            check_envelope: bool = True,
            skip_footer: int = 0,
            read_all: bool = True,
            trailer: Trailer | None = None,
            manifest: str | None = None,
            manifest_member: str | None = None,
            manifest_keys: Mapping[str, str | None] = ...,
            refuse_repeat: bool = False,
        ) -> None: ...

    @property
    def is_opaque(self) -> bool:
        return self.format == "opaque"

    @model_validator(mode="after")
    def _check_opaque(self) -> Self:
        if self.is_opaque and (unread := self.model_dump(exclude_defaults=True, exclude=_FROM_OUTSIDE)):
            raise FieldError(min(unread), problem="An opaque file is not read, so this would do nothing. Remove it.")
        return self

    @property
    def lines_above(self) -> int:
        """How many lines are declared to stand above the table."""
        return self.skip_header + bool(self.header_record)

    @property
    def lines_below(self) -> int:
        return self.skip_footer + bool(self.trailer)

    @model_validator(mode="before")
    @classmethod
    def _default_header(cls, given: Any) -> Any:
        return {"header": False, **given} if isinstance(given, Mapping) and given.get("format") == "fixed" else given

    @model_serializer(mode="wrap")
    def _keep_header(self, serialize: Callable[[Self], dict[str, Any]]):  # type: ignore[no-untyped-def]
        """In a fixed file true is not the default, so it must not be left out as one."""
        values = serialize(self)
        return values | {"header": self.header} if values.get("format") == "fixed" else values

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        is_fixed, trailer = self.format == "fixed", self.trailer
        places: list[tuple[tuple[str, str], object]] = [
            (("header_record", "date_field"), self.header_record and self.header_record.date_field)
        ]
        places += [(("trailer", "count_field"), trailer and trailer.count_field)]
        places += [(("trailer", "sum_fields"), place) for place in (trailer.sum_fields.values() if trailer else ())]
        for path, place in places:
            if is_fixed and isinstance(place, int):
                raise FieldError(*path, problem="A fixed file has no numbered fields. Give positions, such as '2-7'.")
            if not is_fixed and isinstance(place, str):
                raise FieldError(*path, problem="Only a fixed file has positions. Give the field's number.")
        for key in ("delimiter", "quote", "escape") if is_fixed else ():
            if getattr(self, key):
                raise FieldError(key, problem="A fixed file has none. Remove it.")
        for key in ("quote", "escape"):
            if (
                (mark := getattr(self, key))
                and mark != NO_QUOTE
                and mark in (self.delimiter or "")
                and mark != self.delimiter
            ):
                raise FieldError(key, problem="It is part of delimiter. Change one of them.")
        if self.escape and self.escape == self.delimiter:
            raise FieldError("escape", problem="It is the same as delimiter. Change one of them.")
        return self

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if self.max_files is not None and self.max_files < self.min_files:
            raise FieldError("max_files", problem=f"It is below min_files ({self.min_files}). Raise it.")
        if self.max_bytes is not None and self.max_bytes < (self.min_bytes or 0):
            raise FieldError("max_bytes", problem=f"It is below min_bytes ({self.min_bytes}). Raise it.")
        if self.manifest and self.manifest_member:
            raise FieldError("manifest_member", problem="A manifest is beside the files or inside them. Remove one.")
        if self.quote and self.quote == self.delimiter:
            raise FieldError("quote", problem="It is the same as delimiter. Change one of them.")
        return self
