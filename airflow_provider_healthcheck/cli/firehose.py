"""``healthcheck firehose triage`` and ``replay``."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import Any

import click

from airflow_provider_healthcheck.cli.output import (
    FINDING,
    HEALTHY,
    UsageError,
    json_flag,
    print_json,
    print_line,
    print_table,
    progress,
)
from airflow_provider_healthcheck.firehose.error_files import Stream, describe_stream, read_window
from airflow_provider_healthcheck.firehose.records import ADVICE, RecordFault, advise_on_code
from airflow_provider_healthcheck.firehose.replay import StreamRecovery
from airflow_provider_healthcheck.firehose.triage import Failures
from airflow_provider_healthcheck.stores.base import StoredFile
from airflow_provider_healthcheck.stores.open import open_store

OLDER_DAYS = 30
"""How far a replay with the default window looks for failures that it would leave behind."""
_GROUPS_SHOWN = 20
_STREAM_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)
_FILE_ENDINGS = (".json", ".jsonl", ".gz", ".txt")
_since = click.option(
    "--since", help="A time (UTC unless it says otherwise) or a duration such as 6h. For a stream, 26h by default."
)
_until = click.option("--until", help="A time, or a duration before now.")


def print_triage(result: dict[str, Any]) -> None:
    if not result["records"] and not result["undecodable"]:
        print_line("No failed records. Firehose writes none while it cannot write to the bucket itself.")
        return
    print_line(
        f"Files: {result['files']:,}   Failed records: {result['records']:,}   "
        f"Log events: {result['log_events']:,}   Undecodable lines: {result['undecodable']:,}"
    )
    diagnoses = [(name, f"{count:,}", ADVICE[RecordFault(name)]) for name, count in result["by_diagnosis"].items()]
    _print_section(["Diagnosis", "Records", "What to do"], diagnoses)
    codes = [(code, f"{count:,}", advise_on_code(code)) for code, count in result["by_error_code"].items()]
    _print_section(["Error code", "Records", "What to do"], codes)
    groups = result["groups"]
    _print_section(
        ["Error code", "Diagnosis", "Log group", "Hour", "Records"], [[*g.values()] for g in groups[:_GROUPS_SHOWN]]
    )
    if len(groups) > _GROUPS_SHOWN:
        print_line(f"These are the {_GROUPS_SHOWN} largest groups; --json has more.")
    lines = [(f"{line['file']}:{line['line']}", line["reason"]) for line in result["first_undecodable"]]
    _print_section(["First undecodable lines", "Reason"], lines)
    print_line()
    print_line(f"The decoded files are in {result['out']}." if result["out"] else "--out FOLDER writes the payloads.")


def print_replay(result: dict[str, Any]) -> None:
    if result["refusal"]:
        print_line(result["refusal"])
        return
    counts = [
        ("Failed records read", result["records"]),
        ("Collections to split", result["split"]),
        ("Records sent before", result["already_sent"]),
        ("Records to send", result["to_send"]) if result["preview"] else ("Records sent", result["sent"]),
        ("Log events in them", result["log_events"]),
        ("Control messages, which hold no data", result["control_messages"]),
        *((f"Left out: {reason}", count) for reason, count in result["left_out"].items()),
    ]
    print_table([f"Replay into {result['stream'] or 'a stream'}", "Count"], [(name, f"{n:,}") for name, n in counts])
    if outside := result.get("outside_window"):
        print_line()
        print_line(
            f"Older than this window, and not replayed: {outside:,}. Add --since {OLDER_DAYS}d to take them too."
        )
    if result["preview"]:
        print_line()
        print_line(f"Nothing was sent. Add --send{'' if result['stream'] else ' --stream NAME'} to send.")


def _print_section(headers: list[str], rows: list[Any]) -> None:
    if rows:
        print_line()
        print_table(headers, rows)


@click.command()
@click.argument("stream_or_path")
@_since
@_until
@click.option("--out", help="A folder for decoded.jsonl and undecodable.jsonl.")
@json_flag
def triage(stream_or_path: str, since: str | None, until: str | None, out: str | None, as_json: bool) -> int:
    """Decode, group and diagnose failed records. Exits with 1 if there are any.

    STREAM_OR_PATH is a stream's name, or a file, folder, pattern or URL of error files.
    """
    with _explaining(stream_or_path):
        failures, _ = _find(stream_or_path, since, until)
        with _showing_progress(failures) as failures:
            result = failures.triage(out).to_json()
    (print_json if as_json else print_triage)(result | {"out": out})
    return FINDING if result["records"] or result["undecodable"] else HEALTHY


@click.command()
@click.argument("stream_or_path")
@click.option("--stream", help="The stream to send to, if it is not the one named first.")
@click.option("--send", is_flag=True, help="Send the records, instead of previewing.")
@_since
@_until
@click.option("--include-malformed", is_flag=True, help="Send malformed payloads too, as they are.")
@click.option(
    "--state",
    help="A folder for the ledger of what was sent. By default .healthcheck/ in the bucket, or beside local files.",
)
@click.option(
    "--out", help="A folder for decoded files, if the stream takes no direct writes. By default the ledger's."
)
@json_flag
def replay(
    stream_or_path: str,
    stream: str | None,
    send: bool,
    since: str | None,
    until: str | None,
    include_malformed: bool,
    state: str | None,
    out: str | None,
    as_json: bool,
) -> int:
    """Send failed records again, at least once. Only previews without --send. Exits with 1 if any are left out.

    STREAM_OR_PATH is a stream's name, or a file, folder, pattern or URL of error files.
    """
    if send and not stream and not _is_stream(stream_or_path):
        raise UsageError(f"{stream_or_path} is a path, so name the stream to send to with --stream.")
    with _explaining(stream_or_path):
        found, target = _find(stream_or_path, since, until)
        target = describe_stream(_client(), stream) if stream else target
        with _showing_progress(found) as failures:
            recovery = StreamRecovery(failures, target, state=state, out=out, include_malformed=include_malformed)
            result = recovery.send(_client()) if send else recovery.preview()
        if not (since or until or result["refusal"]) and _is_stream(stream_or_path):
            older, _ = _find(stream_or_path, f"{OLDER_DAYS}d", None)
            older = replace(older, files=sorted(set(older.files) - set(found.files)))
            result["outside_window"] = StreamRecovery(older, target, state=state).preview()["to_send"]
    (print_json if as_json else print_replay)(result)
    return FINDING if result["left_out"] or result["refusal"] or result.get("outside_window") else HEALTHY


def _is_stream(text: str) -> bool:
    return bool(_STREAM_NAME.fullmatch(text)) and not os.path.exists(text) and not text.endswith(_FILE_ENDINGS)


def _find(stream_or_path: str, since: str | None, until: str | None) -> tuple[Failures, Stream | None]:
    connect, now = cache(open_store), datetime.now(UTC)
    if not _is_stream(stream_or_path):
        return Failures.under(connect, stream_or_path, since, until, now), None
    window = read_window(since, until, now)
    stream = describe_stream(_client(), stream_or_path)
    return Failures.of_stream(connect, stream, window), stream


def _client() -> Any:
    import boto3

    return boto3.Session().client("firehose")


@contextmanager
def _showing_progress(failures: Failures) -> Iterator[Failures]:
    def counted(files: Iterable[StoredFile], advance: Callable[[int], None]) -> Iterator[StoredFile]:
        for file in files:
            yield file
            advance(file.size)

    with progress("Reading error files", sum(file.size for file in failures.files)) as advance:
        yield replace(failures, files=counted(failures.files, advance))


@contextmanager
def _explaining(stream_or_path: str) -> Iterator[None]:
    """Turn a wrong option, or a place that we cannot reach, into a sentence."""
    try:
        yield
    except (ValueError, OSError) as error:
        raise UsageError(str(error)) from error
    except Exception as error:
        from airflow_provider_healthcheck.errors.classify import classify
        from airflow_provider_healthcheck.errors.diagnosis import ErrorKind

        diagnosis = classify(error)
        if diagnosis.kind is ErrorKind.UNKNOWN and not type(error).__module__.startswith("boto"):
            raise
        taken_as = " (not a local path, so taken as a stream)" if _is_stream(stream_or_path) else ""
        raise UsageError(f"{stream_or_path}{taken_as}: {str(error).rstrip('.')}. {diagnosis.advice}") from error
