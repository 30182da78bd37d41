"""What tasks left in Airflow's XComs and task state, as the server reads it."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from airflow.models.task_state_store import TaskStateStoreModel
from airflow.models.taskinstance import TaskInstance
from sqlalchemy import and_, case, delete, select, tuple_
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.server import KeyTest, among_ids, pages
from airflow_provider_healthcheck._airflow.versions import for_servers
from airflow_provider_healthcheck.batches import batches


class TaskValue(NamedTuple):
    id: Any
    key: str
    value: Any
    dag_id: str
    run_id: str


def xcom_pages(session: Session, wanted: KeyTest, since: datetime | None, size: int) -> Iterator[list[TaskValue]]:
    """The recent ones among those that are filed under a try."""
    if recent := for_servers.recent_xcoms(wanted, since):
        for rows in pages(session, *recent, size):
            yield [TaskValue(*row) for row in rows]


def keyed_xcom_pages(session: Session, prefix: str, wanted: KeyTest, size: int) -> Iterator[list[TaskValue]]:
    """
    Those that are filed under a task, as all were before Airflow 3.4.

    Only their keys have an index, so reading stays cheap only if what has been read is deleted.
    """
    xcom = for_servers.KEYED_XCOMS.c
    query = select(xcom.key.label("id"), xcom.value, xcom.dag_id, xcom.run_id, xcom.task_id, xcom.map_index)
    # A range can use the index where LIKE cannot. Its ends differ in a letter, as collations may ignore punctuation.
    first = prefix.rstrip("._")
    query = query.where(xcom.key < first[:-1] + chr(ord(first[-1]) + 1), wanted(xcom.key))
    for rows in pages(session, query, xcom.key, first, size):
        yield [TaskValue((row.task_id, row.map_index), row.id, row.value, row.dag_id, row.run_id) for row in rows]


def delete_keyed_xcoms(session: Session, entries: Collection[TaskValue]) -> None:
    xcom = for_servers.KEYED_XCOMS.c
    for some in batches(entries, 500):
        places = [(one.key, one.dag_id, one.run_id, *one.id) for one in some]
        these = tuple_(xcom.key, xcom.dag_id, xcom.run_id, xcom.task_id, xcom.map_index).in_(places)
        session.execute(delete(for_servers.KEYED_XCOMS).where(xcom.key.in_([one.key for one in some]), these))


def xcoms_of_failed_tasks(session: Session, dag_id: str, run_ids: Sequence[str], key: str) -> list[TaskValue]:
    """One for each failed task, with that try's id. The value is ``None`` if it pushed none."""
    xcom = for_servers.XCOM
    pushed = and_(for_servers.is_xcom_of_task(), xcom.key == key)
    query = select(TaskInstance.id, TaskInstance.run_id, xcom.value).select_from(TaskInstance).outerjoin(xcom, pushed)
    failed = (TaskInstance.dag_id == dag_id, TaskInstance.run_id.in_(run_ids), TaskInstance.state == "failed")
    return [TaskValue(row.id, key, row.value, dag_id, row.run_id) for row in session.execute(query.where(*failed))]


def task_state_pages(session: Session, wanted: KeyTest, unread: KeyTest, size: int) -> Iterator[list[TaskValue]]:
    """Entries that hold a text, as JSON. The value is fetched only for the ``unread``."""
    state = TaskStateStoreModel
    query = select(state.id, state.key, case((unread(state.key), state.value)), state.dag_id, state.run_id)
    # A custom state backend leaves a reference here instead of the text.
    for rows in pages(session, query.where(wanted(state.key), state.value.startswith('"')), state.id, -1, size):
        yield [TaskValue(*row) for row in rows]


def delete_task_state(session: Session, entries: Collection[TaskValue]) -> None:
    state = TaskStateStoreModel.__table__
    session.execute(delete(state).where(among_ids(state.c.id, (entry.id for entry in entries))))
