"""Names that end up in Airflow ids, URLs and Variable keys."""

import hashlib
import re
from typing import Annotated

from pydantic import AfterValidator

LANDING = "landing"
FEED_DAG_TAG = "feed"
LONGEST_NAME = 200
TEAM_MARK = "@"
# A key holds 250 characters, of which a team's name may take 50.
_LONGEST_OF_A_TEAM = 199
# Airflow takes 250, but keeps the logs in a folder named for the id, and a file system allows that name 255 bytes.
_LONGEST_TASK_ID = 255 - len("task_id=")
# It must fit whole in one line of an alert.
_LONGEST_LINK = 600
_LINK = re.compile(r'(?ai:https?)://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?([/?#][^\s<>"\\]*)?')


def check_name(name: str) -> str:
    if not re.fullmatch(rf"[A-Za-z0-9][\w.-]{{0,{LONGEST_NAME - 1}}}", name, re.ASCII) or ".." in name:
        raise ValueError(
            f"{name!r} is not a usable name. Use up to {LONGEST_NAME} letters, digits, dashes, dots and underscores, "
            "starting with a letter or digit."
        )
    return name


def check_conn_id(conn_id: str) -> str:
    if not re.fullmatch(r"[\w#!().:/\\-]{1,250}", conn_id) or "://" in conn_id:
        # The text is not repeated, as it may be a URL with a password in it.
        raise ValueError("This is not a connection id. Give the id of an Airflow connection, such as 'aws_default'.")
    return conn_id


def check_link(link: str) -> str:
    """The text is not repeated, as it may have a password in it."""
    if len(link) > _LONGEST_LINK or not link.isprintable() or not _LINK.fullmatch(link):
        raise ValueError(
            f"This is not a link. Give up to {_LONGEST_LINK:,} characters that start with https:// or http://, "
            "with no user name, password or spaces."
        )
    return link


def for_team(name: str, team: str | None) -> str:
    """A connection's id or a Variable's key as one team's own. Teams may mean different things by one name."""
    if team is None:
        return name
    if len(name) > _LONGEST_OF_A_TEAM:
        name = f"{name[: _LONGEST_OF_A_TEAM - 9]}.{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return f"{name}{TEAM_MARK}{team}"


def land_task_id(feed: str) -> str:
    return f"land_{feed}"


def wait_task_id(feed: str) -> str:
    return f"wait_before_{feed}"


def arrival_task_id(feed: str) -> str:
    return f"arrival_of_{feed}"


def verify_task_id(feed: str, stage: str) -> str:
    """Two long names do not fit in a task's id, so a digest then stands for its end."""
    whole = f"verify_{feed}_{stage}"
    if len(whole) <= _LONGEST_TASK_ID:
        return whole
    return f"{whole[: _LONGEST_TASK_ID - 9]}_{hashlib.sha256(whole.encode()).hexdigest()[:8]}"


Name = Annotated[str, AfterValidator(check_name)]
ConnId = Annotated[str, AfterValidator(check_conn_id)]
Link = Annotated[str, AfterValidator(check_link)]
