"""Telling from the operation that failed whether it was reading or writing."""

import re

from airflow_provider_healthcheck.core.errors.diagnosis import Side

_SIGNS = {
    Side.DESTINATION: re.compile(
        r"calling the (?:put|upload|create multipart|complete multipart|batch write|send|publish)"
        r"|objects\.create|tables\.update ?data|insert (?:into|command|statement)|copy into|merge into|load into table"
        r"|(?:failed|unable|not) (?:to )?(?:write|upload|insert)|(?:while|error) (?:writing|uploading|inserting)"
        r"|table update operations"
    ),
    Side.SOURCE: re.compile(
        r"calling the (?:get object|head object|list objects|get records|receive message|scan|query)"
        r"|objects\.(?:get|list)|select (?:command|permission)|(?:failed|unable|not) (?:to )?(?:download|fetch|extract)"
        r"|(?:while|error) (?:downloading|fetching|extracting)|selling ?(?:partner|api)|advertising.api|sp api"
        r"|shopify|graph\.facebook|fbtrace|google ?ads|youtube"
    ),
}


def find_side(words: str) -> Side | None:
    sides = [side for side, signs in _SIGNS.items() if signs.search(words)]
    return sides[0] if len(sides) == 1 else None
