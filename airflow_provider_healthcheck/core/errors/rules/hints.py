"""Signs that are often right and never certain, so that they decide only when nothing better does."""

from airflow_provider_healthcheck.core.errors.rules import statements
from airflow_provider_healthcheck.core.errors.rules.rule import builtin

_REFUSED = "The service refuses the request as it is made. Correct the setting or parameter that the error names."

RULES = (
    builtin("status_throttled", "throttled", codes="http:420,509 RESOURCE_EXHAUSTED grpc:8"),
    builtin("status_timeout", "timeout", codes="http:408,504,522,524,598,599 grpc:4"),
    builtin("status_unavailable", "unavailable", codes="http:500,502,503,520,521,523,525,529,530,425 grpc:13,14"),
    *statements.PASSING,
    builtin(
        "query_does_not_compile",
        "bug",
        phrases=r"compilation error(?!~not (be )?found) | binder error | parser error: syntax | at \[\d+:\d+\]",
    ),
    builtin("mentions_quota", "quota", kind="transient", phrases="quota ~exceeded | exceeded ~quota"),
    builtin("status_unauthorized", "auth", codes="http:401,407 grpc:16 sqlstate:28"),
    builtin("status_unpaid", "billing", codes="http:402"),
    builtin("status_forbidden", "permission", codes="http:403,451 grpc:7"),
    builtin("status_not_found", "not_found", codes="http:404,410 grpc:5"),
    builtin("status_full", "capacity", codes="http:507 smtp:552"),
    builtin("manifest_refused", "config", phrases=r"is invalid: \[?(metadata|spec)\b"),
    builtin("status_unprocessable", "bad_data", side="destination", codes="http:413,422"),
    builtin(
        "record_already_there",
        "bad_data",
        subjects="record | row | contact | customer | email | sku",
        complaints="already exists",
    ),
    builtin("already_there", "other", phrases=r"already exists?\b"),
    builtin("refresh_refused", "config", codes="tableau:409090"),
    builtin("status_conflict", "conflict", codes="http:409,412,423 grpc:10 sqlstate:40 ResourceConflict"),
    builtin("ftp_refused", "permission", codes="error_perm"),
    builtin("command_missing", "config", codes="exit:126,127"),
    builtin("exit_try_again", "unavailable", codes="exit:75"),
    builtin(
        "killed",
        "other",
        codes="exit:137,143,-9,-15",
        phrases="sigkill | sigterm",
        advice="The process was killed from outside. Look for a memory limit or a restart of its machine.",
    ),
    builtin(
        "said_to_be_a_bug",
        "bug",
        phrases=r"this is an? (\w+ )?(bug|error in)\b | bug report | please (open|file|report) (an? |this )(issue|bug)",
    ),
    builtin("mentions_limit", "throttled", codes="LimitExceededException"),
    builtin(
        "mentions_login",
        "auth",
        codes="SMTPAuthenticationError",
        phrases=r"""
        unauthori[sz]ed | authentication (error|exception) | invalid token(?!\)) | reauthenticat | must (sign|log) ?in
        not (signed|logged) in | please (sign|log) ?in | run \W?\w+ (auth |sso )?login
        """,
    ),
    builtin(
        "mentions_expiry",
        "auth",
        kind="transient",
        phrases="token ~expired | session ~expired | expired ~token | request has expired",
    ),
    builtin("mentions_refusal", "permission", phrases="forbidden | authori[sz]ation (error|exception) | not permitted"),
    *statements.REFUSALS,
    builtin(
        "snowflake_sign_in_refused",
        "config",
        phrases=r"failed to connect to db: (\S+:443\. |\S+snowflake) | verify the account name",
    ),
    builtin(
        "not_offered",
        "config",
        codes="http:501,505 grpc:12 sqlstate:HYC00,IM001 UNIMPLEMENTED",
        phrases=r"""
        occurred \(not implemented | code\W+not implemented | feature ~not implemented | functionality ~not implemented
        """,
        advice="The server or driver lacks something that the client uses. Match their versions, or turn it off.",
    ),
    builtin("database_unreachable", "connection", codes="sqlstate:08 snowflake:250001,250003 dpy:6005 ora:12500-12571"),
    builtin(
        "mentions_connection",
        "connection",
        codes="""
        ConnectionError ConnectError ProxyError ReadError WriteError ServiceRequestError ServiceResponseError errno:EIO
        errno:EAGAIN,EINTR,ESTALE TransportError ProtocolError SSLError ClientOSError ClientConnectionError SSHException
        WebSocketException TTransportException builtin:EOFError
        """,
        phrases=r"""
        could not connect | cannot connect | unable to connect | failed to connect | error connecting | unreachable
        connection (failed|failure|error|attempt failed) | network (error|failure|issue|exception) | disconnected
        max retries exceeded with url | communication error | transport (error|failure) | network-related
        no connection to the server | could not establish | could not reach | cannot reach | unable to reach
        unresponsive | not responding | stopped responding | eof\b | unexpected (end|close) event | end of (file|stream)
        no (response|reply|answer) | tcp provider | fetch failed | rpc error~cancell?ed | status code\.cancelled
        connection or \w+ (error|problem|issue) | bad connection | invalid connection\W*$ | during the ~handshake
        cannot write (request body|to closing) | error sending request | request (was )?aborted | context cancell?ed
        connectivity | network (problem|connection) | no more data to read | interface error: \(0, | after fatal error
        transport-level
        """,
    ),
    builtin(
        "mentions_network",
        "connection",
        subjects="""
        connection(?! (string|id|type|config|param|url|option|setting)) | conn(?! id) | socket | transport | network
        handshake | tcp | dns | proxy | tunnel | i/o | dialing | greeting | websocket | upstream | downloading
        uploading
        """,
        complaints="error (occurred|has occurred|while|during|in|on) | fail | could not | unable to | problem | never",
    ),
    builtin(
        "mentions_interruption",
        "unavailable",
        phrases=r"""
        execution (was )?(cancell?ed|interrupted) | query ~(cancell?ed|interrupted|killed) by | zombie | heartbeat
        severe error occurred | low on resource | evicted | failed ~after \d[\d.]* ?(ms|s|secs?|seconds)\b
        query ~cancell?ed on user | canceling statement | was (interrupted|aborted) | killed externally
        state changed externally
        """,
    ),
    builtin(
        "named_for_a_conflict",
        "conflict",
        phrases=r"""
        occurred \([a-z ]{0,60}(running|stopping|deleting|in progress|in use|busy|conflict|invalid [a-z ]*state)
        """,
    ),
    builtin(
        "mentions_timeout",
        "timeout",
        unless="builtin:ValueError",
        phrases=r"""
        timeout\b(?<!for timeout)(?![='\"]| (must|should|value|type|cannot|is not|context|param|arg))
        """,
    ),
    builtin(
        "mentions_retrying",
        "unavailable",
        codes="RetriableError RetriableException RetryableError",
        phrases=r"""
        server error | unavailable | not ready | something went wrong | an unknown error (has )?occurred
        at (this|the) (time|moment) | right now | intermittent | in a (few|moment|while) | please wait | not yet
        unexpected (\w+ )?(error|failure) (has )?occurred | unknown server | try the \w+ again | safe to retry
        can be retried | resubmit | please (re)?try(?! (a|an|using|with|to|the following)\b)
        try again(?<!and try again)(?<!then try again) | unknown error\W+(error desc|$)
        internal(?<!generic internal) (\w+ )?(error|failure|fault) | try later | later\W*$ | failed to initiali[sz]e\W*$
        problem processing | failed \d+ times | giving up\W*$
        could not (be )?(process|complete)(ed)? (your|the) request | retrying(?<!before retrying) | to be retried
        """,
    ),
    builtin("unreadable_reply", "malformed_reply", codes="JSONDecodeError", phrases=r"expecting ~: line \d+ column"),
    builtin(
        "mentions_code",
        "bug",
        codes="""
        sqlstate:42 AnalysisException ParseException ParserException NullPointerException ClassCastException
        UnsupportedOperation IdempotencyError
        """,
        phrases=r"""
        not implemented | zero.copy | group by | order by | select list | from clause | operand type | mix of collations
        cannot cast type | multiple primary keys | union (all |types|quer) | illegal (argument|state) exception\W*$
        sqlalchemy\. (invalid request|argument|compile) error
        """,
    ),
    statements.MISTAKES,
    builtin(
        "mentions_absence",
        "not_found",
        unless="builtin:ValueError",
        phrases="not (be )?found | could not find | cannot find | unable to find | unknown topic",
    ),
    builtin(
        "mentions_rows",
        "bad_data",
        codes="sqlstate:22000 ArrowInvalid DataError ParserError SchemaError SchemaErrors",
        phrases=r"""
        is not of type ' | is a required property | is not one of \[ | additional properties are not allowed
        validation errors? for | could not (parse|convert) | corrupt | type mismatch
        value ~(out of range|too (long|large|big)|overflow) | invalid ~for (column|field|type)
        malformed (json|xml|value) | errors\W+\w+\W+(is (invalid|too|not)|must|cannot|has|does not)
        is not a valid \w+\W*$ | validation error:
        """,
    ),
    *statements.BAD_DATA,
    *statements.SETUP,
    builtin(
        "request_invalid",
        "config",
        unless="builtin:ValueError builtin:RuntimeError ProgrammingError SQLAlchemyError IdempotencyError",
        codes="""
        ValidationException InvalidParameterValue InvalidParameterCombination InvalidParameterException http:405,415,426
        InvalidArgumentException InvalidQueryParameterValue InvalidHeaderValue FAILED_PRECONDITION InvalidInput
        InvalidTemplateDeployment ErrImagePull ImagePullBackOff
        """,
        phrases=r"""
        failed to satisfy constraint | aadsts | init script ~failed | unsupported (?!type)
        must be (set|specified|provided) | disallowed | only (\w+ ){1,4}(can|may)\b | can only be
        requires? (an?|the|that)\b | prohibited | not possible to
        not (currently )?(supported|allowed|enabled|available (for|in|on|to|with)) | does not support | is disabled
        precondition check failed | cannot (set|specify) | incompatible | is not empty | saml | sso\b | read.only
        must (contain|specify|include|provide) | cannot be (passed|requested|combined|used (with|together))
        mutually exclusive | allowed values | been (deprecated|removed|migrated|retired)
        occurred \((invalid (?!request exc|operation)|missing|malformed|unsupported)
        occurred \([a-z ]{0,60}(disabled|paused|not verified|too (large|long)) | not allow | only allows
        """,
        advice=_REFUSED,
    ),
    builtin(
        "request_explained",
        "config",
        only_with="""
        http:400,406 grpc:3,9 facebook:100 INVALID_ARGUMENT InvalidInput InvalidRequest invalid_request BadRequest
        BadRequestException ClientError InvalidOperation SalesforceMalformedRequest
        """,
        unless="SQLAlchemyError",
        phrases=r"""
        invalid (?!(request|argument|input|operation|query)\b) | is invalid | must | cannot | should | required
        missing | unknown (?!error) | only (be|allow|support|valid) | not (a )?valid | exceed | at (least|most)
        expected
        """,
        advice=_REFUSED,
    ),
)

# Says only that a client thought the error worth retrying, so any hint from the error that it met comes first.
LAST_RESORT = (
    builtin(
        "tries_ran_out",
        "unavailable",
        phrases=r"""
        after \d+ (tries|attempts?|retries|seconds|minutes) | max(imum)? (number of )?(retries|retry|attempts)
        exhausted (all )?(retries|attempts) | retry limit | retries (were )?(exceeded|exhausted)
        """,
    ),
)
