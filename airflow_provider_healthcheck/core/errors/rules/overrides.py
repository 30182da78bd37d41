"""Wording that corrects a misleading code: a rate limit sent as 403, an unpaid bill sent as 429."""

from airflow_provider_healthcheck.core.errors.rules.rule import builtin

_NAME = r"""( id)?( "[^"]{1,80}"| [\da-f-]{1,40})?"""
_LAPSED = "( id)? (is |was |has |does |could )?(not (be )?(exist|found|valid)|expired|invalid|no longer)"
_MAIL_DEFERRED = "smtp:421,425,426,432,450-455"

RULES = (
    builtin(
        "bigquery_sandbox",
        "billing",
        side="destination",
        phrases="""
        expiration time must be less than 60 days | while in sandbox mode | query sandbox | sandbox ~(expir|60 days)
        free storage for projects | free query bytes scanned | not allowed in the free tier
        default (table|partition) expiration ~60 days
        """,
        advice=(
            "The BigQuery project is a sandbox, so its data is about to be deleted: tables and partitions expire "
            "after 60 days. Link a billing account now, then remove the expiry from the datasets and tables."
        ),
    ),
    builtin(
        "google_billing",
        "billing",
        phrases="""
        billing (has not been|is not|not|must be|to be) enabled | billing (is |has been )?disabled | enable billing
        billing account ~(disabled|closed|delinquent|not found|not open|absent|suspended|good standing)
        """,
        advice=(
            "Billing is off for the cloud project. Link an active billing account now: "
            "data in a project without one is about to be deleted."
        ),
    ),
    builtin(
        "unpaid",
        "billing",
        phrases=r"""
        insufficient (quota\W+(param|code|message|you)|credits?|funds|balance) | code\W+insufficient quota
        payment required | credit balance is too low | out of credits | billing hard limit
        trial (period |account )?(has |is )?(ended|expired|over) | subscription ~(expired|inactive|disabled|suspended)
        unpaid (invoice|balance|bill) | past.due | overdue (payment|invoice|balance) | outstanding balance
        non-?payment | lack of payment | payments? (have|has) failed | billing issue | account is in arrears
        licen[sc]e (has |is )?expired | maximum credits exceeded | disabled subscription
        credits? (have been |are |is )?(exhausted|depleted) | no credits | enough credits | status\W+(code\W+)?402\b
        error\W+402\b | spend(ing)? (limit|cap) | due to billing | budget ~(exceeded|exhausted|reached)
        """,
    ),
    builtin(
        "daily_quota",
        "quota",
        kind="transient",
        retry_after="1h",
        phrases="""
        daily ~(limit|quota) | per.day | quota exceeded~youtube | youtube~quota exceeded | total requests limit exceeded
        exceeded your <a | exceeded quota for (imports|number of|total number|partition) | download quota
        user sending (quota|limit) | 24.(hour|hr)s? (limit|period|window) | per 24
        """,
        advice="A daily allowance is used up and will renew. If this recurs, ask for a higher one or request less.",
    ),
    builtin(
        "too_big_for_any_try",
        "capacity",
        codes="http:414,431",
        phrases="request too large for ~per min | message larger than max",
    ),
    builtin(
        "rate_window",
        "throttled",
        phrases=r"""
        exceeded rate limits | secondary rate limit | rate limit exceeded for | secondly | too many concurrent
        concurrent (runs|requests|queries) ~(exceeded|limit) | login rate exceeded | can be queued
        queued (queries|jobs) ~(limit|exceeded) | per.(second|min(ute)?\b|hour|100 seconds|10 seconds)
        """,
    ),
    builtin(
        "capacity_in_use",
        "throttled",
        phrases="max(imum)? concurrent | concurrent (compute|job runs|executions) | too many simultaneous",
    ),
    builtin(
        "allowance_capped",
        "quota",
        phrases=r"resource monitor ~exceeded | monthly ~(limit|quota|allowance) | quota exceeded\W+cannot create",
    ),
    builtin(
        "not_yet_visible",
        "unavailable",
        phrases=r"""
        not found: job | invalid instance id\.not found | cannot be assumed by lambda
        underlying files have been updated | eventual(ly)? consisten | does not refer to a valid principal
        not (yet )?propagated | not present in metadata | does not host this topic | worker environment
        """,
        advice="Something just made or changed is not visible yet. Try again; if it lasts, check its name and region.",
    ),
    builtin(
        "handle_lost",
        "conflict",
        codes="NoSuchUpload InvalidPart CursorNotFound search_context_missing_exception sqlstate:26000,34000,72000",
        phrases=rf"""
        upload{_LAPSED} | specified parts{_LAPSED} | cursor(?! field){_NAME}{_LAPSED} | portal{_NAME}{_LAPSED}
        prepared statement{_NAME}{_LAPSED} | prepared statement{_NAME} already exists | page token{_LAPSED}
        iterator{_LAPSED} | lease{_LAPSED} | transaction{_NAME}{_LAPSED} | operation handle{_LAPSED} | snapshot too old
        no search context found | invalid (operation|query|statement) handle
        """,
        advice="Something that this try had opened was lost or ran out. The next try opens a new one.",
    ),
    builtin("view_broken", "config", codes="snowflake:2037,2057 ora:4063 mysql:1356 mssql:4413"),
    builtin(
        "switched_off",
        "config",
        phrases=r"""
        no active warehouse | warehouse ~is suspended | cluster (is|has been) paused | project (is|has been) paused
        unsupported startup parameter | tenant(/| or )user ~not found | no tenant identifier
        hot standby mode is disabled | connect(or|ion) is paused | database \S+ is not currently accepting connections
        """,
    ),
    builtin(
        "registry_refusal",
        "permission",
        only_with="http:500",
        phrases=r"manifest for ~not found | https?://\S+\W+(unauthorized|denied)\b",
    ),
    builtin("mail_needs_tls", "config", phrases="starttls (is required|command first)"),
    builtin("mail_throttled", "throttled", only_with=_MAIL_DEFERRED, phrases="throttl | rate | too many | limit"),
    builtin("mail_deferred", "unavailable", unless="mssql:20018", codes=_MAIL_DEFERRED),
    builtin(
        "mail_sender_refused",
        "permission",
        phrases=r"""
        relay(ing)? (access )?(denied|not (permitted|allowed)) | unable to relay | smtp authentication (is )?required
        sender address rejected: (not owned|access denied) | client host ~blocked
        """,
    ),
    builtin(
        "record_too_big",
        "bad_data",
        side="destination",
        phrases=r"records?\S{0,40}\.data' failed to satisfy",
    ),
    builtin("clock_or_delay", "timeout", phrases="request date header too old | signature not yet current"),
    builtin(
        "plan_used_up",
        "billing",
        phrases="check your plan and billing | payment method | problem with your (aws )?account",
    ),
    builtin("pod_lacks_limits", "config", phrases="failed quota: ~must specify"),
    builtin(
        "namespace_quota",
        "quota",
        kind="transient",
        phrases="exceeded quota: ~requested: | status unknown for quota",
        advice="The namespace's resource quota is in use. It frees up as other pods end; raise it if this lasts.",
    ),
    builtin(
        "history_window",
        "history_window",
        side="source",
        codes="ora:1291,1292,8180",
        phrases=r"""
        retention (start date|window) | beyond ~retention | outside ~(retention|lookback|look-back)
        exceeds ~retention period | date ~too (far in the past|old|far back) | too far (in the past|back)
        date~(cannot|must not|may not) be (older|beyond|more than \d+ \w+ (ago|old|in the past|before))
        date~(must|should) be within the (last|past) | date~(is|are) (older|more) than \d+ (days|months|years)
        date ~outside ~(last|past) \d+ | only available for the (last|past|previous)
        more than \d+ (days|months|years) (ago|old|in the past)
        older than \d+ (days|months|years) ~(not|no longer|cannot) | cannot be beyond \d+ months
        cannot ~(data|reports?|orders|events) older than | time travel data is not available | time travel can only
        invalid snapshot time | lookback (window|period) | look-back (window|period)
        purged (binary logs|required binary) | could not find first log file name | offset out of range
        wal segment ~already been removed | no longer be in the oplog | change stream history lost
        stream \S+ (has become|is) stale | slot ~(been|was) invalidated | binlog ~(purged|no longer available)
        before the (earliest|oldest)
        """,
    ),
    builtin("address_refused", "permission", phrases="ip restricted | blocked because of many connection errors"),
    builtin("token_request_busy", "conflict", phrases="request is already being processed"),
    builtin(
        "grant_revoked",
        "auth",
        phrases=r"""
        invalid grant | expired or revoked | revoked, malformed | refresh token ~(invalid|expired|revoked)
        invalid refresh token | error validating access token | authori[sz]ation ~(revoked|withdrawn)
        token ~(been|was|is) revoked | lwa secret token ~expired | reauthentication is needed | sso session ~expired
        deleted client | disabled client | consent ~(revoked|withdrawn) | expired and refresh failed
        token ~expired \d+ (hour|day) | expired access/refresh token | not approved this consumer
        session is not valid for use | refresh(ing)? (the |an )?(access |oauth )?token\W+40[01]\b
        """,
        advice="The authorisation was revoked or has lapsed. Have the account's owner grant it again, "
        "then put the new token in the connection.",
    ),
    builtin(
        "session_expired",
        "auth",
        kind="transient",
        codes="""
        snowflake:390111,390112,390114 tableau:401002 ExpiredIterator ExpiredToken TokenRefreshRequired RequestExpired
        INVALID_SESSION_ID ExpiredAuthenticationToken
        """,
        phrases="""
        security token included in the request is expired | provided token has expired | jwt (is |has )?expired
        access token you provided has expired | authentication token has expired | signature expired
        session no longer exists | session not found | invalid session handle | invalid query locator
        token-identified principal~expired | session (has )?expired or invalid
        """,
        advice="A short-lived token ran out. The next try gets a new one; if it is stored in the connection, renew it.",
    ),
    builtin(
        "sign_in_service_down",
        "connection",
        subjects=r"""
        authentication fail(ed|ure)(?! for user) | failed to authenticate | unable to authenticate
        could not authenticate | unable to (load|locate|assume) | failed to (refresh|retrieve|fetch) ~token
        """,
        complaints=r"""
        timed out | connection (reset|refused|aborted|closed) | transport shut down | saw eof | unexpected eof
        remote party has closed | service unavailable | bad gateway | name resolution | deadline exceeded | i/o timeout
        """,
        phrases=r"""
        authentication timeout | canceling authentication due to timeout | login timeout expired
        error (when )?retrieving credentials from ~(timeout|timed out|too many|429|rate exceeded|50\d)
        temporary authentication failure | temporarily unavailable | too many login attempts | retrieve verification key
        could not be validated | ocsp ~(timeout|failed|unavailable) | credentials from service endpoint
        """,
    ),
    builtin(
        "report_cancelled",
        "unavailable",
        side="source",
        phrases=r"""
        report~ (was|is|been|got) cancell?ed | report (cancell?ed|fatal) | report~status\W+(is\W+)?(cancell?ed|fatal)
        processing status\W+(is\W+)?(cancell?ed|fatal) | report ~not (yet )?ready | async\w* (report|job)~failed
        ad ?report job
        """,
        advice="The source gave up on the report. Request it again; Amazon also cancels a report that has no data.",
    ),
    builtin(
        "store_gone",
        "not_found",
        side="source",
        phrases=r"""
        unavailable shop | shop is (currently )?(unavailable|frozen|locked|closed)
        store ~(been|was|is) (deleted|closed|deactivated|frozen) | shop ~(been|was|is) (deleted|closed|deactivated)
        page ~(been|was|is) (deleted|removed|unpublished) | channel ~(been|was|is) (deleted|closed|terminated|archived)
        channel (not found|closed\W+reason|suspended) | store not found | shop not found
        object with id ~does not exist | aliases you requested do not exist | locked for url: \S+myshopify
        """,
        advice="The store, page or channel is gone or closed. Ask its owner, then remove it from the pipeline.",
    ),
    builtin(
        "api_switched_off",
        "config",
        codes="accessNotConfigured SERVICE_DISABLED API_DISABLED_FOR_ORG OptInRequired MissingSubscriptionRegistration",
        phrases="has not been used in project | api (is |has been )?(not enabled|disabled)",
        advice="The API is switched off for this project or account. Enable it in the vendor's console.",
    ),
    builtin(
        "busy",
        "conflict",
        phrases=r"""
        could not serialize access | serializable isolation violation | due to concurrent update | deadlock
        conflict with recovery | tuple concurrently (updated|deleted) | could not open relation with oid
        cache lookup failed | relation \d+ does not exist | due to data movement
        dropped by (a )?concurrent transaction | please apply your changes to the latest version
        too many dml statements outstanding | would affect rows in the streaming buffer | currently accessing it
        table definition has changed | table is truncated | to be re-prepared | because it is being (terminated|deleted)
        cached (statement )?plan (must not change|is invalid) | next expected sequence | is being (deleted|created)
        """,
    ),
    builtin(
        "warming_up",
        "unavailable",
        phrases=r"""
        database system is (starting up|shutting down|in recovery|not yet accepting) | not currently available
        server is in script upgrade mode | is resuming after being auto-paused | ran out of free capacity
        is not in (the )?active state | is initializing | endpoint is not available
        state\W+(pending|restarting|resizing) | server does not exist or access denied | unavailable or does not exist
        server was not found or was not accessible | connect to (local )?(my ?sql )?server~(no such file|through socket)
        server running locally | database is in transition | name ?node is in safe mode | server login retry
        database system is not accepting | not yet prepared node | title>\s?50[234] | in the middle of a restore
        is being recovered | waiting to start: (container creating|pod initializing) | single user mode
        currently (not accessible|inaccessible) | database is read-only | to be running~but is
        listener does not currently know of service | nodes are available:
        """,
    ),
    builtin(
        "tls_refused",
        "config",
        phrases="""
        self.signed certificate | unable to get local issuer | pkix path | hostname mismatch | wrong version number
        authority that is not trusted | alert (handshake failure|protocol version|unknown ca|bad certificate)
        unsafe legacy renegotiation | key too small
        certificate (verify failed|verification failed|signed by unknown|required) | x509:
        """,
        subjects="certificate | cert | host ?key | host identification",
        complaints="""
        not (ok|valid|trusted|match) | invalid | untrusted | expired | has changed | mismatch | is required
        unable to verify | cannot be verified | no host ?key
        """,
    ),
    builtin(
        "no_free_connection",
        "throttled",
        phrases=r"""
        too many (\w+ )?(connections|clients) | remaining connection slots | max user connections
        connection limit ~(exceeded|reached) | max client conn | maximum number of (sessions|connections|processes)
        max(imum)? (clients?|connections?|pool size) ~reached | max number of clients | cannot open further sessions
        connection pool ~(full|exhausted|limit) | could not fork | cannot create a new thread
        too many open files in system | exceeded the 'max | unable to create new native thread
        """,
        advice="The server has no free connection. Put these tasks in a pool, or raise its connection limit.",
    ),
    builtin("too_many_requests", "throttled", phrases="too many requests"),
    builtin(
        "redshift_disk_full",
        "capacity",
        side="destination",
        phrases=r"disk full~code: 1016 | redshift~disk full | disk full~(redshift|fdisk)",
        advice="The Redshift cluster's disks are full. Drop or vacuum tables, look for a cross join, or resize it.",
    ),
    builtin(
        "disk_full",
        "capacity",
        side="destination",
        codes="errno:ENOSPC errno:EDQUOT sqlstate:53100",
        phrases="""
        no space left | disk (is )?full | disk quota exceeded | not enough (disk |free )?space | out of disk
        insufficient (disk|storage|free space) | storage (is )?full | table '[^']*' is full | filegroup is full
        transaction log ~is full | reached its size quota | unable to extend | flood.stage | mailbox (is )?full
        could not (extend|write to) ~file | free disk space | error 28 from storage | temp file limit | storage.full
        drive storage quota | wraparound data loss | out of (storage )?space | could not allocate space | space exceeded
        database (or disk )?is full | volume ~is full
        """,
    ),
)
