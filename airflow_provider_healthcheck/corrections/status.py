"""What a correction that was not loaded, or a look that failed, makes of a slot's arrival."""

from airflow_provider_healthcheck.corrections.model import MOST_RERUNS, FileChanges, SlotCorrections
from airflow_provider_healthcheck.events.model import Event
from airflow_provider_healthcheck.feeds.declarations.arrival import Arrival
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.status.model import ControlStatus, Note, Shortfall, SlotEvents, Status

_LOAD = "To check the files as they are now and load them, use Load the correction."


def with_corrections(status: ControlStatus, slot: Slot, arrival: Arrival, events: SlotEvents) -> ControlStatus:
    corrections = events.corrections
    fault = corrections.fault
    if notice := corrections.waiting:
        cause = f"{_cause(slot, notice, events)} {fault.message if fault else ''}".strip()
        said: dict[str, object] = {"status": Status.UNLOADED, "cause": cause, "shortfall": None, "note": None}
        if mark := corrections.dismissal:
            said |= {"status": Status.RECOVERED, "shortfall": Shortfall.NOT_CORRECTED, "note": Note.of(mark)}
        return status.model_copy(update=said | {"next_step": _next_step(corrections, arrival)})
    if fault is None or not status.status.healthy or status.shortfall:
        return status
    return status.model_copy(
        update={
            "shortfall": Shortfall.NOT_WATCHED,
            "cause": f"{status.cause} Since {slot.describe(fault.at.replace(second=0))}: {fault.message}".strip(),
            "next_step": f"{Shortfall.NOT_WATCHED.sentence} {fault.details['advice']}",
            "diagnosis": fault.diagnosis,
        }
    )


def _cause(slot: Slot, notice: Event, events: SlotEvents) -> str:
    noticed, now = FileChanges.model_validate(notice.details), events.corrections.changes
    names = noticed.files[0].url + (" and others" if noticed.new + noticed.changed > 1 else "")
    cause = f"It has a delivery that was not loaded, noticed {slot.describe(notice.at.replace(second=0))}: {names}."
    cause += f" {now.describe()}." if now and now.content else " That has since been taken away."
    if cleared := events.corrections.cleared:
        cause += f" Its tasks were cleared {slot.describe(cleared.at.replace(second=0))}, and have not yet checked it."
        cause += "".join(f" {poll.report.cause}" for poll in events.polls[-1:] if poll.event.at > cleared.at)
    return cause.strip()


def _next_step(corrections: SlotCorrections, arrival: Arrival) -> str:
    changes, by_itself = corrections.changes, arrival.on_resend == "rerun"
    if by_itself and corrections.may_rerun:
        return (
            "Nothing: it is loaded by itself, once the slot's tasks have ended. If they cannot be found, run this slot."
        )
    warning = ""
    if changes and not changes.complete:
        warning = "The delivery lacks files, its marker or its manifest, so ask the sender for the rest. "
    elif changes and changes.is_partial:
        warning = (
            "Some of the files that were loaded are gone, so a load that replaces the slot would lose their rows. "
        )
    elif by_itself and corrections.reruns >= MOST_RERUNS and not corrections.cleared:
        warning = f"This slot has been loaded again {MOST_RERUNS} times by itself, so find out what keeps changing it. "
    keep = "" if corrections.dismissal else " To keep what was loaded, use Mark as Recovered."
    return f"{warning}{_LOAD}{keep}"
