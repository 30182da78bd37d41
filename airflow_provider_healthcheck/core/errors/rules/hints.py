"""Signs that are often right and never certain, so that they decide only when nothing better does."""

from airflow_provider_healthcheck.core.errors.rules import statements
from airflow_provider_healthcheck.core.errors.rules.rule import builtin

_REFUSED = "The service refuses the request as it is made. Correct the setting or parameter that the error names."

RULES = (
    builtin("status_throttled", "throttled", codes="http:420,509 RESOURCE_EXHAUSTED grpc:8"),
    builtin("status_timeout", "timeout", codes="http:408,504,522,524,598,599 grpc:4"),
    builtin("status_unavailable", "unavailable", codes="http:500,502,503,520,521,523,525,529,530,425 grpc:13,14"),
    *statements.PASSING,
    builtin("status_unauthorized", "auth", codes="http:401,407 grpc:16 sqlstate:28"),
    builtin("status_unpaid", "billing", codes="http:402"),
    builtin("status_forbidden", "permission", codes="http:403,451 grpc:7"),
    builtin("status_not_found", "not_found", codes="http:404,410 grpc:5"),
    builtin("status_full", "capacity", codes="http:507 smtp:552"),
    builtin("status_unprocessable", "bad_data", side="destination", codes="http:413,422"),
    builtin("already_there", "other", phrases="already exists"),
    builtin("refresh_refused", "config", codes="tableau:409090"),
    builtin("status_conflict", "conflict", codes="http:409,423 grpc:10 sqlstate:40 ResourceConflict ResourceInUse"),
    builtin("mail_refused", "permission", codes="smtp:521,525,541,550,551,553,554"),
    builtin("command_missing", "config", codes="exit:126,127"),
    builtin("exit_try_again", "unavailable", codes="exit:75"),
    builtin(
        "killed",
        "other",
        codes="exit:137,143,-9,-15",
        phrases="sigkill | sigterm",
        advice="The process was killed from outside. Look for a memory limit or a restart of its machine.",
    ),
    builtin("said_to_be_a_bug", "bug", phrases=r"this is an? (\w+ )?(bug|error in)\b | bug report"),
    builtin("mentions_quota", "quota", kind="transient", phrases="quota ~exceeded | exceeded ~quota"),
    builtin("mentions_limit", "throttled", codes="LimitExceededException"),
    builtin("mentions_login", "auth", phrases="unauthori[sz]ed | authentication (error|exception) | invalid token"),
    builtin("mentions_expiry", "auth", kind="transient", phrases="token ~expired | session ~expired | expired ~token"),
    builtin("mentions_refusal", "permission", phrases="forbidden | authori[sz]ation (error|exception) | not permitted"),
    *statements.REFUSALS,
    builtin("database_unreachable", "connection", codes="sqlstate:08 snowflake:250001,250003 dpy:6005 ora:12500-12571"),
    builtin(
        "mentions_connection",
        "connection",
        codes="""
        ConnectionError ConnectError ProxyError ReadError WriteError ServiceRequestError ServiceResponseError errno:EIO
        errno:EAGAIN,EINTR,ESTALE TransportError ProtocolError SSLError
        """,
        phrases=r"""
        could not connect | cannot connect | unable to connect | failed to connect | error connecting | unreachable
        connection (failed|failure|error|attempt failed) | network (error|failure|issue|exception) | disconnected
        max retries exceeded with url | communication error | transport (error|failure) | network-related
        no connection to the server | could not establish | could not reach | cannot reach | unable to reach
        unresponsive | not responding | stopped responding | eof\b | unexpected (end|close) event | end of (file|stream)
        no (response|reply|answer) | tcp provider | fetch failed | rpc error~cancell?ed | status code\.cancelled
        """,
    ),
    builtin(
        "mentions_interruption",
        "unavailable",
        phrases=r"""
        execution (was )?(cancell?ed|interrupted) | query ~(cancell?ed|interrupted|killed) by | zombie | heartbeat
        severe error occurred | low on resource | evicted | failed ~after \d[\d.]* ?(ms|s|secs?|seconds)\b
        """,
    ),
    builtin("mentions_timeout", "timeout", phrases=r"timeout\b(?![='\"]| (must|should|value|type|cannot|is not))"),
    builtin(
        "mentions_retrying",
        "unavailable",
        codes="RetriableError RetriableException RetryableError",
        phrases=r"""
        internal (\w+ )?(error|failure|fault) | server error | unavailable | please (re)?try | try again | not ready
        something went wrong | an unknown error (has )?occurred | at (this|the) (time|moment) | right now | intermittent
        in a (few|moment|while) | please wait | not yet | unexpected (\w+ )?(error|failure) (has )?occurred
        unknown server | try the \w+ again | retrying | safe to retry | can be retried | resubmit
        """,
    ),
    builtin("unreadable_reply", "malformed_reply", codes="JSONDecodeError", phrases=r"expecting ~: line \d+ column"),
    builtin(
        "mentions_code",
        "bug",
        codes="sqlstate:42 AnalysisException ParseException ParserException NullPointerException",
        phrases="compilation error | binder error | parser error: syntax | not implemented | zero.copy",
    ),
    statements.MISTAKES,
    builtin(
        "mentions_absence",
        "not_found",
        phrases="not (be )?found | could not find | cannot find | unable to find | unknown topic",
    ),
    builtin(
        "mentions_rows",
        "bad_data",
        codes="sqlstate:22000 ArrowInvalid DataError ParserError SchemaError SchemaErrors",
        phrases=r"""
        is not of type ' | is a required property | is not one of \[ | additional properties are not allowed
        validation errors? for | validation error: | could not (parse|convert) | corrupt | type mismatch
        value ~(out of range|too (long|large|big)|overflow) | invalid ~for (column|field|type)
        malformed (json|xml|value)
        """,
    ),
    *statements.BAD_DATA,
    *statements.SETUP,
    builtin(
        "request_invalid",
        "config",
        codes="""
        ValidationException InvalidParameterValue InvalidParameterCombination InvalidParameterException http:405,415,426
        InvalidArgumentException InvalidQueryParameterValue InvalidHeaderValue FAILED_PRECONDITION
        """,
        phrases=r"""
        failed to satisfy constraint | aadsts | init script ~failed | unsupported (?!type)
        must be (set|specified|provided) | disallowed | only (\w+ ){1,4}(can|may)\b | can only be
        requires? (an?|the|that)\b | prohibited | not possible to
        not (currently )?(supported|allowed|enabled|available (for|in|on|to|with)) | does not support | is disabled
        precondition check failed | cannot (set|specify) | incompatible | is not empty | saml | sso\b | read.only
        """,
        advice=_REFUSED,
    ),
    builtin(
        "request_explained",
        "config",
        only_with="""
        http:400,406,412 grpc:3,9 facebook:100 INVALID_ARGUMENT InvalidInput InvalidRequest invalid_request BadRequest
        BadRequestException ClientError InvalidOperation SalesforceMalformedRequest
        """,
        phrases=r"""
        invalid (?!(request|argument|input|operation|query)\b) | is invalid | must | cannot | should | required
        missing | unknown (?!error) | only (be|allow|support|valid) | not (a )?valid | exceed | at (least|most)
        expected
        """,
        advice=_REFUSED,
    ),
)
