"""How systems in general word their reasons for refusing a request."""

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
        too (quickly|rapidly) | shopify security rejection
        """,
    ),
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
        incorrect (\w+ ){0,2}(password|credentials|api.?key|username) | bad credentials | wrongpass | noauth | bad auth
        check (your|the) (user ?name|login|e-?mail) and password
        token ~(is invalid|not valid|invalid\W*$) | api.?key ~(invalid|not valid|expired|revoked|disabled|deleted)
        credentials? ~(invalid|not valid|incorrect|rejected|revoked) | expired api.?key | secret ~(expired|invalid)
        user ~(locked|disabled|deactivated) | access denied for user ~using password
        permission denied \((publickey|password) | unauthenticated | could not (be )?authenticate
        unable to authenticate | not authenticated | requires authentication | signature we calculated does not match
        access key ~does not exist | role "[^"]*" (does not exist|is not perm) | been revoked | re-?authori[sz]e
        personal access token ~expired | mfa ~required | multi-factor authentication | active access token must be used
        access token (is )?(missing|required) | api key (is )?(missing|required)
        missing (access token|api key|authorization) | password (was )?not (given|provided) | cannot generate sspi
        signature (verification failed|is invalid) | ticket expired | no kerberos credentials
        token ~(malformed|not recognized) | cannot be made with ~key
        password ~(incorrect|invalid|expired|not accepted|must be changed|is wrong)
        wrong (password|credentials|client secret)
        account ~(locked|disabled|suspended|deactivated|blocked|terminated|frozen) | authentication methods failed
        invalid appsecret
        """,
    ),
    builtin(
        "asked_to_retry",
        "unavailable",
        phrases=r"""
        try again later | retry (your request )?later | will be (re-?attempted|retried)
        retry (the|your) (request|operation|query|job|call) | at a later time | retry(ing)? with ~back.?off
        try (the |your |this )?(operation|request) later | wait (a \w+ |a few \w+ |\d+ \w+ )?(and|before|then) (re)?try
        please retry(\.|\W*$)
        """,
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
        authori[sz]ation (has )?(failed|failure) | explicit deny | prohibited by organization
        blocked by ~(policy|firewall|acl) | ip ~not (allowed|(white|allow).?listed) | unable to assume
        cannot be assumed | could not assume | is not verified | denied: requested access
        insufficient ~(permission|privilege) | not approved (to|for) | only approved for | must grant | not grant
        do not have ~(role|consent) | need ~(permission|privilege) | not entitled | not (white|allow).?listed
        access (is |has been )?(blocked|restricted|forbidden) | not a member of | no access to
        permission ~(required|needed) | you (cannot|may not) (access|view) | user is not assigned
        must be (a )?member of | row-level security | must be an? (admin|owner) | is not allowed (at this time|for this)
        only (the )?(owner|admin\w*|superuser)s? (can|may) | not (shared|accessible) (with|by|to) | secure-file-priv
        not able to access | denied the request | administratively prohibited | send as denied
        access is not (allowed|permitted) | retention policy | legal hold | protected (cell|range|branch)
        violates pod security | acl filtering | immutable due to | access restrictions | cannot call api for
        """,
    ),
    builtin(
        "misconfigured",
        "config",
        codes="errno:EROFS",
        phrases=r"""
        host key ~(not match|failed|changed|not (found|trusted)) | not found in known | not a valid ~private key
        could not deserialize key | private key file is encrypted | cannot open lib | data source name not found
        no suitable driver | cannot load plugin | cannot locate ~client library
        does not have a current (database|schema) | no database selected | unknown hook type
        invalid (connection (string|option)|dsn|url|endpoint|region|configuration) | could not parse ~url
        no scheme supplied | no connection adapters | server does not support ssl | ssl (connection )?is required
        insecure transport | must be addressed using the specified endpoint | was not found in location
        cannot read and write in different locations | api version ~(deprecated|no longer|not supported|sunset)
        deprecated version | version ~no longer supported | command not found | executable file not found
        read-only file system | environment variable ~(not set|missing|required) | improperly configured
        authentication (plugin|method|mechanism) ~(not supported|cannot be loaded) | unsupported sasl mechanism
        key ~(is disabled|pending deletion) | no matching (\S+ )?(host key|key exchange|cipher|mac\b)
        exec format error | requester pays | invalid fernet | misconfigured | no acceptable (kex|host key|cipher)
        not (been )?(\w+ly )?configured | invalid ~config\w* file | no output location | unable to verify/create output
        work group ~is disabled | not activated in this region | requires a quota project
        invalid (project|account|tenant|marketplace|profile|bucket|workspace) (id|name) | marketplaces? ~not valid
        in a different region | wrong region | not a dbt project | package is required for
        extension not supported by server | requires wal level | binary logging ~(not enabled|disabled)
        must be enabled | exceeds the max session duration | object type ~is not supported
        not supported for this (document|account|file) | unable to parse range | not (permitted|supported) on ~type
        driver ~not (found|installed) | could not find adapter
        not (available|supported) (in|for|on) (this|your) (region|plan|edition|account) | java home
        too many open files | invalid (advertiser|profile|customer|tenant|warehouse|role) ~(id|name|arn)\b
        setup ~(broken|incomplete) | unsupported protocol | exceeded \d+ redirects | too many redirects
        requires ~version ~or (above|later|higher|newer) | version of ~is not supported | extension control file
        max allowed packet | public key retrieval is not allowed | could not be determined from the environment
        bucket name ~(must|should|cannot) | version ~is deprecated and | has been (disabled|suspended|deactivated)
        deployment does not support | only allowed on a replica set | unlogged relations during recovery
        is not installed | no longer (supported|available in)
        configuration (error(?<! or configuration error)|is invalid) | replica identity | no schema has been selected
        collation version mismatch | library installation failed | could not select device driver
        is not registered with the listener | nonexisting field | for a manager account | destination ~is not empty
        path already exists | other objects depend on it | manifest file ~(not|invalid)
        incompatible table partitioning | different partitioning spec | value cannot be null\W+parameter
        connection string ~(blank|malformed|invalid) | moved permanently | bucket name is not available
        run \W?dbt deps | connection is insecure | no mechanism available | expected \w+ key\b | uri ?syntax
        storage class | unable to acquire ~environment handle | cluster validation error | proxy appears to only use
        pem lib | ssl module is not available | status\W+broken
        """,
    ),
    builtin(
        "storage_damaged",
        "other",
        kind="blocker",
        codes="""
        sqlstate:XX001,XX002 mysql:126,144,145,1034,1194,1195,1712 mssql:823,824 ora:1578 SQLITE_CORRUPT DataCorrupted
        IndexCorrupted
        """,
        phrases="""
        invalid page in block | could not read block | missing chunk number | marked as crashed
        disk image is malformed
        """,
        advice="The database's own files are damaged. Have its administrator repair or restore them.",
    ),
    builtin(
        "job_too_big",
        "capacity",
        codes="""
        sqlstate:53200,54 teradata:2646 errno:ENOMEM MemoryError OOMKilled resourcesExceeded responseTooLarge
        TooManyColumns
        """,
        phrases=r"""
        out of (\w+ )?memory | oom ?killed | exhausted resources at this scale | resources exceeded during
        exceed\w* ~memory limit | memory limit ~exceeded | java heap space | gc overhead limit | insufficient memory
        unable to allocate | cannot allocate memory | oom command not allowed | response too large
        too many open partitions | exceeded (local|spill|scan) limit | request must be smaller than
        too many partitions | max cost limit | query is too (large|complex) | too many subqueries | memory alloc
        max result size | exceed\w* the maximum (query|statement|sql) (length|size) | not enough memory
        size must be (smaller|less) than | too many rows present | memory (usage|quota) ~exceed | memory exhausted
        lock table size | exceeded ~(memory|disk) (limit|quota) | scanned limit | row size too large
        """,
        advice="The work needs more memory than it is given. Process less at a time, or give it more.",
    ),
    builtin(
        "allowance_used_up",
        "quota",
        phrases=r"""
        exceeded (its|the|your) (\w+ )?quota | storage (quota|limit) | resource monitor
        exceed\w* the (maximum )?number of allowed | limit for bytes billed | custom quota | quota increase
        limit of \d+ (tables|cells) | quota '[^']*' exceeded | exceeding approved | upgrade your plan
        reached ~(plan|account|usage) limit | usage limits? | more v ?cpu capacity | number of cells | consumed ~quota
        insufficient \S+ quota | reached (the )?(maximum|minimum) value of sequence | slots are in use
        maximum number of (\w+ ){1,3}(allowed|per)\b | cannot (have|create) more than \d | not have ~quota
        maximum number of (\S+ ){1,3}(has been |is |was )?(reached|exceeded)
        """,
    ),
)
