import pytest

from airflow_provider_healthcheck import classify
from airflow_provider_healthcheck.core.errors.rules.rule import builtin

STATEMENTS = """
blocker auth | The passphrase you sent was rejected
blocker auth | Wrong consumer key
blocker auth | This integration is suspended
blocker permission | Exporting takes a role that you lack
blocker billing | An upgrade of your plan is needed for exports
blocker not_found | The folder is gone
blocker config | The marketplace is retired
blocker capacity | The batch is too big
transient throttled | Too many exports for one seller
transient connection | The tunnel was severed
transient unavailable | No healthy shard
transient unavailable | The warehouse is still resuming
transient timeout | The copy did not finish within the allotted time
transient conflict | Another writer holds the ledger
transient conflict | The index cannot be changed while it is rebuilt
data bad_data | Unescaped delimiter in the third record
data bad_data | That value cannot be represented exactly
data bad_data | Unable to open the Avro file
unknown bug | The callable takes two keywords
unknown bug | ValueError: ambiguous axis
unknown other | The token is fine. The colour is wrong.
unknown other | 400 Bad Request for url: https://example.com/a
blocker config | 400 Bad Request: grain must divide an hour
unknown other | ValueError: grain must divide an hour
"""
PASSING_DESPITE_THEIR_WORDS = """
unavailable | 404 Not found: Job shop:EU.load_17
unavailable | 404 The gateway is not ready
unavailable | 403 This export is temporarily off limits
unavailable | (450, b'4.7.1 Relay access denied for now')
unavailable | (451, b'4.3.0 That domain does not exist')
throttled | 429 Upgrade your plan to go faster
timeout | The request has taken too long to arrive
connection | Failed to authenticate: connection reset
connection | Unknown MySQL server host 'db.example.com'
conflict | An error occurred (NoSuchUpload) when calling the UploadPart operation: it does not exist
conflict | cursor "c_17" does not exist
conflict | relation 40211 does not exist
"""
CODES = """
transient throttled | An error occurred (TooManyUpdates) when calling the PutParameter operation
transient unavailable | AADSTS90033: x
transient unavailable | ORA-12500: x
transient unavailable | DRIVER_UNREACHABLE
transient conflict | ErrorCode:LeaseLost
transient conflict | ProducerFencedException
blocker auth | reason: API_KEY_INVALID
blocker permission | {"error": {"type": "OAuthException", "code": 283}}
blocker capacity | [{'errorCode': 'QUERY_TOO_COMPLICATED'}]
blocker billing | code: testmode_charges_only
blocker config | INIT_SCRIPT_FAILURE
data bad_data | 550 5.1.1 x
data bad_data | (1264, 'x')
data bad_data | SQLSTATE[01000]: Warning: 1262 x
blocker permission | orders api: 403 x
transient unavailable | [503] x
unknown other | varchar(503) x
unknown other | finished with 403 rows
"""


def cases(table):
    return [tuple(line.split(" | ")) for line in table.strip().splitlines()]


def verdict(message):
    diagnosis = classify(message)
    return f"{diagnosis.kind} {diagnosis.cause}"


@pytest.mark.parametrize(("expected", "message"), cases(STATEMENTS))
def test_a_subject_and_a_complaint_in_one_sentence_give_the_cause(expected, message):
    assert verdict(message) == expected


@pytest.mark.parametrize(("cause", "message"), cases(PASSING_DESPITE_THEIR_WORDS))
def test_what_the_next_try_can_heal_is_no_blocker(cause, message):
    assert verdict(message) == f"transient {cause}"


@pytest.mark.parametrize(("expected", "message"), cases(CODES))
def test_a_vendors_code_needs_no_wording(expected, message):
    assert verdict(message) == expected


def test_a_rate_limit_header_on_another_error_is_no_throttling():
    assert verdict("404 Not Found {'X-RateLimit-Remaining': '4999'}") == "blocker not_found"


def test_a_range_of_codes_holds_its_ends_and_a_negative_code_is_no_range():
    assert builtin("x", "other", codes="mysql:7,10-12 exit:-9").codes == {
        *("mysql:7", "mysql:10", "mysql:11", "mysql:12"),
        "exit:-9",
    }
