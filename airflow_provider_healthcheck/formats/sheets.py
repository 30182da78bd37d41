"""The cells of a workbook's sheets, the same from every version of python-calamine."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.metadata import version
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

from airflow_provider_healthcheck.formats.rows import UnreadableError

Sheet = Callable[[], Iterable[Sequence[Any]]]
"""Gives the rows from the first on. An empty cell is ``None``, and an error such as #N/A is not empty."""
_KEEPS_ERRORS_SINCE = (0, 12)
_PIECE = 1 << 20
_ERROR_CELL = re.compile(rb"""(<(?:\w+:)?c\s(?:[^<>]*?\s)?t\s*=\s*)["']e["']""")


def open_sheets(stream: IO[bytes], width: int = 0) -> tuple[list[str], Callable[[str], Sheet]]:
    """The names of the worksheets, and what loads one.

    :param width: Empty columns on the left are a margin, unless the rest are fewer than this.
    """
    try:
        from python_calamine import CalamineWorkbook, SheetTypeEnum
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("To read workbooks, install airflow-provider-healthcheck[xlsx].") from error
    keeps_errors = tuple(map(int, version("python-calamine").split(".")[:2])) >= _KEEPS_ERRORS_SINCE
    if keeps_errors or not _has_errors(stream):
        stream.seek(0)
        book = CalamineWorkbook.from_filelike(stream)
    else:
        with io.BytesIO() as copy:  # Not on disk, since the file may have come encrypted.
            _copy_with_errors_as_text(stream, copy)
            copy.seek(0)
            book = CalamineWorkbook.from_filelike(copy)

    def load(name: str) -> Sheet:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False) if keeps_errors else book.get_sheet_by_name(name)
        if not sheet.start:
            return tuple

        def rows() -> Iterator[Sequence[Any]]:
            if keeps_errors:
                return _converted(sheet.iter_rows(preserve_errors=True, empty_as_none=True))
            return ([None if value == "" else value for value in row] for row in _converted(sheet.iter_rows()))

        empty = [None] * sheet.start[1] if sheet.width < width else []
        return (lambda: ([*empty, *row] for row in rows())) if empty else rows

    return [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet], load


def _converted(rows: Iterable[Sequence[Any]]) -> Iterator[Sequence[Any]]:
    try:
        yield from rows
    except BaseException as error:  # A panic of the library is no Exception, and its class cannot be imported.
        if type(error).__name__ not in ("OverflowError", "PanicException"):
            raise
        raise UnreadableError(
            "A cell is formatted as a date or a duration, and its number is too large for one. Have its format changed."
        ) from None


def _has_errors(stream: IO[bytes]) -> bool:
    with ZipFile(stream) as archive:
        pieces = (piece for name in archive.namelist() for piece in _pieces(archive, name))
        return any((b'"e"' in piece or b"'e'" in piece) and _ERROR_CELL.search(piece) for piece in pieces)


def _copy_with_errors_as_text(stream: IO[bytes], copy: IO[bytes]) -> None:
    """An older version reads an error as an empty cell, so each is marked as a formula's text instead."""
    with ZipFile(stream) as archive, ZipFile(copy, "w", ZIP_DEFLATED, compresslevel=1) as changed:
        for name in dict.fromkeys(archive.namelist()):
            with changed.open(name, "w", force_zip64=True) as part:
                part.writelines(_ERROR_CELL.sub(rb'\1"str"', piece) for piece in _pieces(archive, name))


def _pieces(archive: ZipFile, name: str) -> Iterator[bytes]:
    """No piece ends within a tag, unless that tag is longer than a piece."""
    rest = b""
    with archive.open(name) as part:
        while more := part.read(_PIECE):
            before, bracket, after = more.rpartition(b"<")
            yield rest + (before if bracket else after)
            rest = bracket + after if bracket else b""
    yield rest
