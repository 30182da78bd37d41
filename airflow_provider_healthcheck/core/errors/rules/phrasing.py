"""How systems in general word each cause. Order matters: a reason comes before the symptom that wraps it."""

from airflow_provider_healthcheck.core.errors.rules.rule import builtin

RULES = (
    builtin(
        "rate_limited",
        "throttled",
        codes="http:429",
        phrases=r"""
        rate.?limit(?!-(limit|remaining|reset|used|resource|policy)) | rate exceeded | throttl
        too many (\w+ )?(requests|calls) | slow down | request limit | reduce (your|the) (request )?rate | request rate
        calls? limit | sending (requests )?too (fast|quickly) | too frequent | abuse detection
        exceeded ~(throughput|request rate|calls per) | throughput exceeds | concurrency limit
        concurrent ~(limit|exceeded) | max(imum)? concurren | over the account limit
        exceeded your quota for the requested resource | resource has been exhausted | unusual rate
        reduce the amount of data | exhausted concurrent | queue (is )?full | too many (users|sessions|open connections)
        thread limit exceeded | queries per | exceeded ~burst | back.?pressure | pool (is )?exhausted
        """,
    ),
    builtin("mail_deferred", "unavailable", codes="smtp:421,425,426,432,450-455"),
    builtin(
        "no_credentials",
        "config",
        phrases=r"""
        unable to (locate|load|find) (aws )?credentials | could not (automatically determine|load( the default)?) cred
        default credentials were not found | no (valid )?credentials? (were |are )?(found|provided|configured|sources)
        no password (was )?(supplied|provided) | password is empty | must specify a region | conn id ~is not defined
        connection ~is not defined | variable ~(does not exist|not found|is not set) | env var required but not provided
        could not find profile named | does not have a target named
        no (api key|auth\w* (token|method)s?) (was )?(provided|available|found) | api key ~must be set
        failed to retrieve a token from the included | credentials? ~(not (been )?(set|configured|provided)|missing)
        missing ~credentials | service account info was not | no configuration found | credentials in profile
        """,
    ),
    builtin(
        "credentials_rejected",
        "auth",
        phrases=r"""
        authenticat\w+ (has |was )?(failed|failure|unsuccessful|denied|required|rejected|invalid)
        failed to authenticate | login (failed|incorrect|denied) | logon (denied|failed|failure)
        sign.?in (failed|error) | auth (fail|error)
        invalid (\w+ ){0,2}(credentials?|password|username|api.?key|access key|client secret|login|signature|jwt)
        invalid (access|auth\w*|bearer|oauth\w*|api|security|personal access)( access)? token
        incorrect (\w+ ){0,2}(password|credentials|api.?key|username) | wrong (password|credentials) | bad credentials
        password ~(incorrect|invalid|expired|not accepted|must be changed) | wrongpass | noauth | bad auth
        token ~(is invalid|not valid|invalid\W*$) | api.?key ~(invalid|not valid|expired|revoked|disabled|deleted)
        credentials? ~(invalid|not valid|incorrect|rejected|revoked) | expired api.?key | secret ~(expired|invalid)
        account ~(locked|disabled|suspended|deactivated|blocked|terminated) | user ~(locked|disabled|deactivated)
        access denied for user ~using password | permission denied \((publickey|password) | unauthenticated
        could not (be )?authenticate | unable to authenticate | not authenticated | requires authentication
        signature we calculated does not match | access key ~does not exist | role "[^"]*" (does not exist|is not perm)
        been revoked | re-?authori[sz]e | personal access token ~expired | mfa ~required | multi-factor authentication
        active access token must be used | access token (is )?(missing|required) | api key (is )?(missing|required)
        missing (access token|api key|authorization) | password (was )?not (given|provided) | cannot generate sspi
        signature (verification failed|is invalid) | ticket expired | no kerberos credentials
        token ~(malformed|not recognized) | cannot be made with ~key
        """,
    ),
    builtin(
        "asked_to_retry",
        "unavailable",
        phrases="try again later | retry (your request )?later | will be (re-?attempted|retried)",
    ),
    builtin(
        "not_permitted",
        "permission",
        codes="errno:EACCES errno:EPERM PermissionError",
        phrases=r"""
        permission ~denied | access ~denied | not authori[sz]ed
        insufficient (\w+ )?(privilege|permission|scope|access)
        not have ~(permission|privilege|access\b|authori[sz]ation|scopes?\b|rights) | no (permission|privilege)
        missing ~(permission|privilege|scope) | requires ~(permission|privilege|scope|approval) | command denied
        lacks ~(permission|privilege|scope) | not been granted | must be (the )?(owner|superuser) | is forbidden
        not allowed to (access|connect|perform|use) | operation not permitted | no pg hba.conf entry
        authori[sz]ation (has )?(failed|failure) | not accessible by (integration|personal) | explicit deny
        prohibited by organization | blocked by ~(policy|firewall|acl) | ip ~not (allowed|(white|allow).?listed)
        unable to assume | cannot be assumed | could not assume | is not verified | denied: requested access
        insufficient ~(permission|privilege) | not approved (to|for) | only approved for | must grant | not grant
        do not have ~(role|consent) | need ~(permission|privilege) | not entitled | not (white|allow).?listed
        access (is |has been )?(blocked|restricted|forbidden) | not a member of | no access to
        permission ~(required|needed) | you (cannot|may not) (access|view) | user is not assigned
        must be (a )?member of | row-level security | must be an? (admin|owner) | is not allowed (at this time|for this)
        only (the )?(owner|admin\w*|superuser)s? (can|may) | not (shared|accessible) (with|by|to) | secure-file-priv
        """,
    ),
    builtin(
        "misconfigured",
        "config",
        codes="errno:EROFS",
        phrases=r"""
        certificate (verify failed|verification failed|has expired|is not valid|signed by unknown|is not trusted)
        self.signed certificate | unable to get local issuer | pkix path | hostname mismatch | wrong version number
        authority that is not trusted | host key ~(not match|failed|changed|not (found|trusted)) | not found in known
        not a valid ~private key | could not deserialize key | private key file is encrypted | cannot open lib
        data source name not found | no suitable driver | cannot load plugin | cannot locate ~client library
        no active warehouse | does not have a current (database|schema) | no database selected | unknown hook type
        invalid (connection (string|option)|dsn|url|endpoint|region|configuration) | could not parse ~url
        no scheme supplied | no connection adapters | server does not support ssl | ssl (connection )?is required
        insecure transport | must be addressed using the specified endpoint | was not found in location
        cannot read and write in different locations | api version ~(deprecated|no longer|not supported|sunset)
        deprecated version | version ~no longer supported | command not found | executable file not found
        read-only file system | environment variable ~(not set|missing|required) | improperly configured
        authentication (plugin|method|mechanism) ~(not supported|cannot be loaded) | unsupported sasl mechanism
        key ~(is disabled|pending deletion) | no matching (host key|key exchange|cipher) | exec format error
        requester pays | invalid fernet | misconfigured | no acceptable (kex|host key|cipher)
        not (been )?(\w+ly )?configured | configuration (error|is invalid) | invalid ~config\w* file
        no output location | unable to verify/create output | work group ~is disabled | not activated in this region
        requires a quota project | invalid (project|account|tenant|marketplace|profile|bucket|workspace) (id|name)
        marketplaces? ~not valid | in a different region | wrong region | not a dbt project | package is required for
        extension not supported by server | requires wal level | binary logging ~(not enabled|disabled)
        must be enabled | exceeds the max session duration | object type ~is not supported
        not supported for this (document|account|file) | unable to parse range | not (permitted|supported) on ~type
        driver ~not (found|installed) | could not find adapter
        not (available|supported) (in|for|on) (this|your) (region|plan|edition|account) | java home
        too many open files | invalid (advertiser|profile|customer|tenant|warehouse|role) ~(id|name|arn)\b
        setup ~(broken|incomplete) | alert (handshake failure|protocol version|unknown ca|bad certificate)
        unsafe legacy renegotiation | key too small | unsupported protocol | exceeded \d+ redirects | too many redirects
        private key is encrypted | requires ~version ~or (above|later|higher|newer) | version of ~is not supported
        extension control file | max allowed packet | public key retrieval is not allowed
        could not be determined from the environment | bucket name ~(must|should|cannot) | version ~is deprecated and
        has been (disabled|suspended|deactivated) | deployment does not support | only allowed on a replica set
        unlogged relations during recovery | dbt deps | is not installed | no longer (supported|available in)
        """,
    ),
    builtin(
        "job_too_big",
        "capacity",
        codes="errno:ENOMEM MemoryError OOMKilled resourcesExceeded responseTooLarge sqlstate:53200 teradata:2646",
        phrases=r"""
        out of (\w+ )?memory | oom ?killed | exhausted resources at this scale | resources exceeded during
        exceed\w* ~memory limit | memory limit ~exceeded | java heap space | gc overhead limit | insufficient memory
        unable to allocate | cannot allocate memory | oom command not allowed | response too large
        too many open partitions | exceeded (local|spill|scan) limit | request must be smaller than
        too many partitions | max cost limit | query is too (large|complex) | too many subqueries
        """,
        advice="The work needs more memory than it is given. Process less at a time, or give it more.",
    ),
    builtin(
        "allowance_used_up",
        "quota",
        phrases=r"""
        exceeded (its|the|your) (\w+ )?quota | storage (quota|limit) | resource monitor
        exceed\w* the (maximum )?number of allowed | limit for bytes billed | custom quota | quota increase
        maximum number of (\w+ ){1,2}(has been |is |was )?(reached|exceeded) | limit of \d+ (tables|cells)
        insufficient (regional|project) quota | quota '[^']*' exceeded | exceeding approved | upgrade your plan
        reached ~(plan|account|usage) limit | usage limits? | more v ?cpu capacity | number of cells
        """,
    ),
    builtin(
        "rows_rejected",
        "bad_data",
        phrases=r"""
        duplicate (key|row|record|value) | constraint (failed|violat|fails) | unique constraint | foreign key constraint
        null (value|result) in ~column | cannot be null | non-nullable | required field ~(null|missing)
        missing required field | data truncat | out of range for | value out of range | integer out of range
        numeric (field )?overflow | arithmetic overflow | extra data after last expected | missing data for column
        stl load errors | sys load error detail | delimiter not found | extra column\(s\) found | invalid digit
        length exceeds ddl | error while reading data | csv (parse|conversion|table|processing|error)
        error tokenizing data | expected \d+ (fields|columns) | number of columns in file | too many values in row
        no columns to parse | unterminated (csv )?quoted field | missing close ~quote | line contains nul
        field larger than field limit | new-line character seen | eof inside string | invalid utf.?8
        magic (bytes|number) | not a (valid )?(parquet|gzip(ped)?|zip|avro|orc) file | parquet file size is
        could not (parse|cast|convert) ~(as|to|into) (type )?(int|float|double|date|time|bool|num|decimal|big)
        failed to (parse|cast|convert) (value|string|variant|input) | cannot be cast to | unable to parse string
        cannot convert (float|non-finite|value|string|-?\d) | bad (int64|double|numeric|bool) value | conversion error
        invalid (date|timestamp|datetime|numeric value|number)\b(?! range) | not a valid (month|date|number)
        error converting data type | day is out of range | year \d+ is out of range | unconverted data remains
        out of bounds nanosecond | schema (mismatch|does not match) | has changed type from | no such field
        incompatible (schema|with type) | malformed (record|csv|row|array literal|data) | error parsing json
        must match at most one source row | cannot affect row a second time | multiple source rows matched
        got \d+ results?, configured to fail | cannot contain nul | unsupported unicode escape | would lose data
        value too large for | was truncated converting | item size has exceeded | unknown magic byte
        not (a )?valid json object | incompatible parquet schema | error deserializing | records? size exceeds
        row size ~exceeds | row is too big | record is too large | subquery (produced|returned) more than (one|1)
        more than one row returned by | instead of (field|record) delimiter | could not create unique index
        contains null values | no partition ~found for row | nan cannot be used | file format cannot be determined
        out of range float | compressed file ended before | int too large to convert | columns expected but not found
        maximum context length | cannot parse (input|string|date|uuid) | for input string
        column count does not match value | does not match the (table )?schema | wrong number of (fields|columns)
        inconsistent number of (fields|columns) | cannot (safely )?(cast|convert) ~(value|non-equivalent)
        invalid unicode | bad utf.?8 | unsupported utf.?8 | char(acter)? length exceeds
        multibyte character not supported | overflow for numeric | smallint out of range | bigint out of range
        out-of-range value | displacement out of range | right truncation | found in data | not have a default value
        lob size ~exceeded | end of record reached | not a valid instance of data | cannot parse ~ as
        invalid schema update | cannot have a null element | badly formed | must be in 1\.\.\d | incorrect padding
        length of values ~does not match | columns must be same length | record ~exceeds the maximum ~size
        schema at index ~different | has incompatible types | illegal character | too long for
        """,
    ),
    builtin(
        "code_mistake",
        "bug",
        phrases=r"""
        column ~(does not exist|not found|cannot be resolved|is ambiguous) | unknown column | invalid column name
        no such (column|function) | function \S+\(~does not exist | operator does not exist | unrecognized name
        invalid identifier | no matching signature | must appear in the group by | ambiguous column | is undefined
        name ~ not found inside | depends on a (node|source) named | parameter validation failed
        syntax error(?! or acc) | values to unpack | division by zero | function not found | found a cycle
        cannot resolve ~given input columns | cannot apply operator | nonexisting field | assertion (failure|failed)
        is of type ~but expression is of type | without a filter over column | internal exception: internal error
        """,
    ),
    builtin(
        "in_use",
        "conflict",
        codes="errno:EBUSY errno:ETXTBSY",
        phrases=r"""
        lock (wait |request )?time.?out | could not (obtain|acquire|set|get) ~lock | failed to acquire ~lock
        unable to (obtain|acquire) ~(lock|exclusive access) | database (table )?is locked | is locked by | resource busy
        used by another process | accessed by other users | restarting transaction
        already (running|in progress|queued|being|started|syncing) | is in progress | operation in progress
        concurrent(ly)? (update|modif|transaction|write|append|operation|delete) | has been modified | write conflict
        cannot be performed at this time | conflicting (conditional )?operation | too much contention
        transaction (was )?aborted(?!, commands) | rebalanc | currently being | is a duplicate of | sync is currently
        not in (the )?(active|available) state | currently (creating|updating) | resource version~too old
        too old resource version | number of waiters for this lock | has not yet finished
        not (yet )?(finished|completed) yet | still (running|processing|in progress) | maximum poll interval
        being (modified|updated|resized|restored) | another (operation|job|process|request) ~is | restart transaction
        is active for pid | currently undergoing | retry (the )?transaction
        """,
    ),
    builtin(
        "redshift_unreachable",
        "connection",
        side="destination",
        phrases=r"""
        redshift~(communication error|connection (refused|time)|could not connect|timed out|cannot connect)
        connect~redshift(-serverless)?\.amazonaws.{0,160}(refused|time) | cannot connect to ~redshift
        could not connect to ~redshift
        """,
        advice="Redshift cannot be reached. If this lasts, check that the cluster is not paused or in maintenance, "
        "and that its security group lets the workers in.",
    ),
    builtin(
        "link_broken",
        "connection",
        codes="""
        errno:ECONNRESET,ECONNREFUSED,ECONNABORTED,EPIPE,EHOSTUNREACH,ENETUNREACH,ENETDOWN,EHOSTDOWN,ENOTCONN,EAI_AGAIN
        ECONNRESET ECONNREFUSED ECONNABORTED EPIPE EHOSTUNREACH ENETUNREACH EAI_AGAIN ENOTFOUND gaierror SSLEOFError
        SSLZeroReturnError EndpointConnectionError NewConnectionError NoValidConnectionsError AutoReconnect
        UnknownHostException ClientConnectorError RemoteProtocolError SMTPServerDisconnected ClosedPoolError
        SQLRecoverableException SQLTransientConnectionException NoHttpResponseException ClosedChannelException
        """,
        phrases=r"""
        connection (was |has been |is |already |unexpectedly |forcibly )*(reset|refused|aborted|closed|lost|broken)
        connection (was |has been )?(dropped|terminated|killed|interrupted) | lost connection | broken pipe
        closed (the )?connection | forcibly closed | actively refused | socket (is |was )?(closed|hang up)
        server (has gone away|disconnected) | remote (end closed|disconnected|host closed) | link failure
        network is (unreachable|down) | no route to host | host is (down|unreachable) | name resolution
        name or service not known | nodename nor servname | getaddrinfo | could not (translate|resolve) host
        unknown (my ?sql server )?host\b(?! key) | dns (lookup|resolution|error) | failed to resolve ' | no such host
        eof occurred in violation | ssl syscall | bad record mac | unexpected eof while reading
        error reading ssh protocol banner | terminating connection due to | failed to establish a new connection
        connect call failed | cannot assign requested address | transport is closing | rst stream | goaway
        stream (terminated|removed|reset) | tsocket read 0 bytes | end-of-file on communication | is the server running
        ssh session not active | stale file handle | connect(ion)? (attempt )?(timed.out|time.?out)
        port \d+ failed: timeout expired | server conn crashed | no existing session | channel closed
        did not properly respond | connection is closed | socket exception | connection attempts failed
        connection abort | eof detected | terminating connection because | dbprocess is dead
        connection (is )?not available | could not (receive|send) data | connection ~no longer (usable|open)
        session is down | lost synchroni[sz]ation | not connected to (any|the|a)\b | cursor already closed
        no message from the libpq | connection loss
        """,
    ),
    builtin(
        "timed_out",
        "timeout",
        codes="errno:ETIMEDOUT ETIMEDOUT TimeoutError",
        phrases=r"""
        timed.out | deadline (exceeded|expired) | timeout (expired|exceeded|occurred|reached|error|exception|while)
        read time.?out | connect(ion)? time.?out | request time.?out | statement timeout | gateway time.?out
        socket timeout | i/o timeout | handshake timeout | timeout (period )?(of ~)?(elapsed|exceeded) | task timeout
        timeout waiting | operation timeout | too long to (respond|reply|answer|issue|send|complete|finish|start)
        took too long | taken too long | taking too long | execution time exceeded | within the timeout
        running for too long | query timeout
        """,
    ),
    builtin(
        "service_unavailable",
        "unavailable",
        codes="flag:retriable",
        phrases=r"""
        service (is )?(currently )?(unavailable|not available) | currently unavailable | bad gateway | overloaded
        server (is )?(too )?busy | under maintenance | down for maintenance | maintenance (mode|window) | backend error
        no healthy upstream | upstream connect error | leader (changed|not available|election) | no leader
        try (your request )?again (later|in|after|shortly) | retry (your request )?(after|in \d)
        encountered an internal error | an internal error (has )?occurred | is (restarting|starting up|shutting down)
        insufficient capacity | not have (sufficient|enough) ~(capacity|resources available) | loading the dataset
        shutdown in progress | preempt | was evicted | spot instance | retrying ~may solve | gr[ae]ylist
        cannot execute ~in a read-only transaction | running with the --read-only option | is transient\W+true
        server (had|encountered) an (unexpected )?error | error \d+:\d+; incident \d | nodes are available:
        no endpoints available | against a read.only replica | is (offline|down)\b
        """,
    ),
    builtin(
        "reply_cut_short",
        "malformed_reply",
        codes="IncompleteRead ChunkedEncodingError ContentDecodingError BadStatusLine ResponseStreamingError BadDigest",
        phrases=r"""
        incomplete (read|chunked|response) | response ended prematurely | payload is not completed | premature end
        expecting value: line 1 column 1 | unterminated string starting | unexpected end of (json|stream)
        unexpected token ~<.{0,40}json | invalid character '<' | invalid chunk length | unexpected mimetype
        malformed (response|reply|packet) | invalid (json |xml )?response | empty (reply|response)
        packet sequence number wrong | unable to parse response | checksum (mismatch|did not match)
        size mismatch in (put|get) | content length ~(mismatch|does not match) | retrieval incomplete
        non.?json (response|reply) | response ~not (valid )?json | but failed to decode it | no element found: line 1
        extra data: line \d | garbage packet | bad packet length
        """,
    ),
    builtin(
        "object_missing",
        "not_found",
        codes="errno:ENOENT FileNotFoundError",
        phrases=r"""
        does not exist | do not exist | no longer exists | no such [a-z] | not found: (table|dataset|project|uri|files?)
        unknown (database|table) | invalid object name | has been (deleted|removed|dropped) | was deleted
        entity was not found | manifest unknown | non-?existent (table|bucket|database|schema|queue)
        is (deleted|archived)\b | table (or view )?not found | marked for deletion | scheduled for deletion
        """,
    ),
)
