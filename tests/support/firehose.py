"""Error records as Firehose writes them, and streams on moto's server."""

import base64
import gzip
import json
import secrets
import uuid
from datetime import UTC, datetime

ARRIVED = datetime(2026, 3, 1, 10, 15, tzinfo=UTC)
ROLE = "arn:aws:iam::123456789012:role/firehose"
ERROR_PREFIX = "errors/!{firehose:error-output-type}/!{timestamp:yyyy/MM/dd/HH}/"


def log_events(count, size=20, first=0):
    return [{"id": str(i), "timestamp": i, "message": f"{i} ".ljust(size, "x")} for i in range(first, first + count)]


def collection(events, group="/app/api", message_type="DATA_MESSAGE"):
    envelope = {"messageType": message_type, "owner": "123456789012", "logGroup": group, "logStream": "web-1"}
    return gzip.compress(json.dumps(envelope | {"logEvents": events}).encode(), compresslevel=1, mtime=0)


def error_line(data, code="Lambda.FunctionError", arrived=ARRIVED, **fields):
    record = {
        "attemptsMade": 4,
        "arrivalTimestamp": int(arrived.timestamp() * 1000),
        "errorCode": code,
        "errorMessage": "It failed.",
        "rawData": base64.b64encode(data).decode(),
    }
    return json.dumps(record | fields).encode() + b"\n"


def file_name(stream, at):
    return f"{stream}-1-{at:%Y-%m-%d-%H-%M-%S}-{uuid.uuid4()}"


def events_in(data):
    """The log events of records that were written end to end, as Firehose does."""
    text, position, events = gzip.decompress(data).decode(), 0, []
    while position < len(text):
        envelope, position = json.JSONDecoder().raw_decode(text, position)
        events += envelope["logEvents"]
    return events


class MotoStream:
    def __init__(self, moto, name=None, **settings):
        self.name, self.bucket, self.s3 = name or f"logs-{secrets.token_hex(4)}", moto.create_bucket(), moto.client()
        destination = {"RoleARN": ROLE, "BucketARN": f"arn:aws:s3:::{self.bucket}", "Prefix": "data/"}
        moto.client("firehose").create_delivery_stream(
            DeliveryStreamName=self.name,
            ExtendedS3DestinationConfiguration=destination | {"ErrorOutputPrefix": ERROR_PREFIX},
            **{"DeliveryStreamType": "DirectPut", **settings},
        )

    def park(self, *lines, at=None):
        at = at or datetime.now(UTC)
        key = f"errors/processing-failed/{at:%Y/%m/%d/%H}/{file_name(self.name, at)}"
        self.s3.put_object(Bucket=self.bucket, Key=key, Body=b"".join(lines))
        return key

    def keys(self, prefix=""):
        return [item["Key"] for item in self.s3.list_objects_v2(Bucket=self.bucket, Prefix=prefix).get("Contents", ())]

    def read(self, key):
        return self.s3.get_object(Bucket=self.bucket, Key=key)["Body"].read()

    def delivered_events(self):
        return [event for key in self.keys("data/") for event in events_in(self.read(key))]
