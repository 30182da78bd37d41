"""``airflow healthcheck report`` and ``evidence``."""

from argparse import Namespace

from airflow_provider_healthcheck.board.exports import evidence_page, scorecard_csv, vendor_page
from airflow_provider_healthcheck.cli.output import FINDING, HEALTHY, print_json, print_line, print_table
from airflow_provider_healthcheck.cli.server.commands import (
    ADMINISTRATOR,
    command,
    from_arguments,
    new_file,
    slots_meant,
)
from airflow_provider_healthcheck.events.server.health import monitor_health
from airflow_provider_healthcheck.feeds.schedules.local_time import describe_time
from airflow_provider_healthcheck.feeds.server.slots import find_feed
from airflow_provider_healthcheck.models import suggest
from airflow_provider_healthcheck.reports import wording
from airflow_provider_healthcheck.reports.figures import Figure, Line, Scorecard
from airflow_provider_healthcheck.reports.server.evidence import gather_evidence, slots_on_record
from airflow_provider_healthcheck.reports.server.report import (
    ReportQuery,
    SlotsQuery,
    find_scored_slots,
    make_scorecard,
)
from airflow_provider_healthcheck.server.actions import Acting, RefusedError
from airflow_provider_healthcheck.server.db.tables import score_table, slot_table

_HEADERS = (
    *("Due", "On time", "Late", "Missing", "Not judged", "On time %", "Change"),
    *("Right first time", "Not checked", "Corrections", "Time to recover", "Not put right"),
)
_MOST_LISTED = 20


@command
def report(args: Namespace, acting: Acting) -> int:
    if args.slots:
        return _list_slots(args, acting)
    query, stale = from_arguments(ReportQuery, args), not monitor_health(acting.session, acting.now).running
    card = make_scorecard(acting.session, ADMINISTRATOR, query, acting.now, stale)
    if args.html:
        _write("--html", args.html, vendor_page(acting.session, ADMINISTRATOR, query, acting.now, stale))
    if args.csv:
        _write("--csv", args.csv, scorecard_csv(card))
    if args.output:
        print_json(card.model_dump(mode="json"))
    else:
        _print(card)
    return FINDING if card.caveats else HEALTHY


def _print(card: Scorecard) -> None:
    for line in [f"From {card.total.start} to {card.total.end}.", *card.caveats, ""]:
        print_line(line)
    if not card.lines:
        return print_line("No delivery was due.")
    rows = [[line.name or "(none)", *_cells(line)] for line in card.lines]
    print_table([card.by.replace("_", " ").capitalize(), *_HEADERS], [*rows, ["Total", *_cells(card.total)]])
    return print_line(f"For the trend, add --by {card.step}. For the slots of a figure, add --slots late, or another.")


def _cells(line: Line) -> list[object]:
    it = line.figures
    checked = it.right_first_time + it.not_right_first_time
    return [
        *(it.due, it.on_time, it.late, it.missing, it.not_judged),
        *(wording.percent(it.on_time_percent), wording.points(line.change), f"{it.right_first_time} of {checked}"),
        *(it.not_checked, it.corrections, wording.lasting(it.mean_recovery_seconds), it.not_put_right),
    ]


def _list_slots(args: Namespace, acting: Acting) -> int:
    if args.csv or args.html:
        raise RefusedError("--slots: It prints a list, and cannot go with --csv or --html.")
    if args.slots not in set(Figure):
        raise RefusedError(f"--slots: There is no such figure. {suggest(args.slots, Figure)}")
    query = from_arguments(SlotsQuery, args, figure=args.slots).model_copy(update={"limit": 10**9})
    found = find_scored_slots(acting.session, ADMINISTRATOR, query, acting.now)
    if args.output:
        print_json(found.model_dump(mode="json"))
        return HEALTHY
    words = (wording.arrival_words, wording.quality_words, wording.recovery_words)
    rows = ([one.feed, describe_time(one.slot, one.timezone), *(say(one) for say in words)] for one in found.slots)
    print_table(["Feed", "Slot", "Arrival", "Right first time", "Put right"], rows)
    return HEALTHY


@command
def evidence(args: Namespace, acting: Acting) -> int:
    session = acting.session
    feed = find_feed(session, ADMINISTRATOR, args.feed)
    meant = (slots_meant(args.slot, feed.timezone, table) for table in (slot_table, score_table))
    slots = slots_on_record(session, feed, *meant)
    if not slots:
        raise RefusedError(f"--slot: The log has no slot of {feed.name} at {args.slot}, in {feed.timezone}.")
    if len(slots) > 1:
        options = [f"  --slot {at.isoformat()}    {describe_time(at, feed.timezone)}" for at in slots[:_MOST_LISTED]]
        raise RefusedError("\n".join([f"{feed.name} has {len(slots)} such slots. Choose one, such as:", *options]))
    stale = not monitor_health(session, acting.now).running
    proof = gather_evidence(session, ADMINISTRATOR, feed, slots[0], made_by=acting.actor, now=acting.now, stale=stale)
    if args.html:
        _write("--html", args.html, evidence_page(proof))
    if args.output:
        print_json(proof.model_dump(mode="json"))
    elif args.html:
        print_line(f"The evidence is in {args.html}.")
    else:
        _print_document(wording.EvidenceDocument(proof))
    return HEALTHY


def _print_document(document: wording.EvidenceDocument) -> None:
    print_line(document.title)
    for section in document.sections():
        for line in ["", section.title, "=" * len(section.title), *section.lines, *section.code.splitlines()]:
            print_line(line)
        if section.rows:
            print_table(section.headers, section.rows)


def _write(option: str, path: str, text: str) -> None:
    with new_file(option, path) as file:
        file.write(text)
