"""A schedule in words."""

from cron_descriptor import get_description


def describe(cron: str) -> str:
    return str(get_description(cron))
