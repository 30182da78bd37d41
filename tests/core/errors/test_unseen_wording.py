import psycopg2.errors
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
transient unavailable | The warehouse was stopped under the query
transient unavailable | The upload failed after 4 tries
blocker config | The peer's certificate is not trusted here
blocker config | We have no hostkey for that server
transient timeout | The copy did not finish within the allotted time
transient conflict | Another writer holds the ledger
transient conflict | The group coordinator was not found
blocker auth | Please check the login and password
blocker config | The handshake ended with no matching server->client cipher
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
connection | The warehouse gave a connection or configuration error
connection | The driver reports a bad connection
conflict | Duplicate key value violates unique constraint "pg_class_relname_nsp_index"
conflict | 403 The namespace is forbidden because it is being terminated
conflict | 412 The object is not the one that you read
throttled | An error occurred (ServiceQuotaExceededException): too many requests
throttled | Could not fork a worker: cannot allocate memory
throttled | The export exceeded the bandwidth of your project
quota | 403 Quota exceeded for exports
unavailable | Login failed: the server is in single user mode
unavailable | (451, b'4.3.0 The spool has no space left')
throttled | (452, b'4.5.3 Too many recipients')
throttled | Too fast: 90 tokens per min. Add a payment method to go faster.
quota | 403 The limit of 500 exports per 24 hrs is reached
timeout | ErrImagePull: the registry timed out
unavailable | 0/4 nodes are available: insufficient memory
conflict | 404 The table does not exist, as it is being created
connection | The connection was reset. Possible causes include insufficient memory on the server.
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
transient conflict | Error 1213: x
transient timeout | psycopg2.errors.QueryCanceled: x
transient conflict | An error occurred (LedgerTaskRunningException) when calling the Close operation: x
blocker config | An error occurred (InvalidLedgerName) when calling the Close operation: x
blocker permission | 554 Go away
unknown other | 554 rows were left
blocker other | SQLSTATE XX001
blocker config | An error occurred (NotImplemented) when calling the PutObject operation: x
blocker config | [HYC00] x
blocker config | ImagePullBackOff
unknown bug | DPY-2005: x
"""
MISTAKES_IN_CODE = """
InternalError: current transaction is aborted
psycopg2.errors.InternalError_: the trigger gave up on order 7
400 A window is not supported in this place at [4:17]
SQL compilation error: that option is not allowed on a view
sqlalchemy.exc.ArgumentError: this loader does not support that option
ValueError: the version must be a pair
ValueError: timeout has to be above zero
ValueError: no handler found, could not find one for tea
[Microsoft][ODBC Driver 18 for SQL Server]The cursor is busy
float division by zero
ArrowNotImplementedError: sorting this is not implemented
byte indices must be integers, not Connection
The load failed after 3 tries: name 'rows' is not defined
"""
WRAPPED = """
blocker config | (2003, "Can't connect to MySQL server on 'db' (certificate verify failed)")
blocker config | 250001 (08001): Failed to connect to DB: acme:443. The identity provider sent another name.
blocker config | TypeError: no password, and the private key is encrypted
blocker config | Failed to connect to DB: acme.snowflakecomputing.com:443. That role is filtered out.
blocker config | 250001 (08001): Failed to connect to DB. Verify the account name, acme.
transient connection | Failed to connect to DB: bad connection
blocker auth | 500 Server Error: the password is wrong
blocker auth | The sync failed after 3 tries: 401 Unauthorized
blocker not_found | 423 Client Error: Locked for url: https://acme.myshopify.com/admin
blocker config | {"type": "OAuthException", "code": 100, "is_transient": false, "message": "grain is invalid"}
data bad_data | Invalid timestamp: 'access denied'
blocker permission | 500 Server Error ("Head https://registry.example.com/v2/etl: denied")
blocker billing | 429 The project is over its spending cap
blocker capacity | 429 Request too large for this model: tokens per min
blocker capacity | The query exceeds the maximum query length. Shorten it and try again.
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


@pytest.mark.parametrize("message", MISTAKES_IN_CODE.strip().splitlines())
def test_a_mistake_in_code_is_left_to_the_tasks_own_retries(message):
    assert classify(message).kind == "unknown"


@pytest.mark.parametrize(("expected", "message"), cases(WRAPPED))
def test_a_reason_outranks_the_failure_that_wraps_it(expected, message):
    assert verdict(message) == expected


def test_a_drivers_catch_all_class_is_no_outage():
    assert verdict(psycopg2.errors.InternalError_("the trigger gave up on order 7")) == "unknown other"
