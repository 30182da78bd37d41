"""
Wording that no list of phrases foresaw: a kind of thing, and a complaint about it, in one sentence.

These decide only when no code or known phrase does. What may pass is tried before what will not. Python's
libraries word mistakes in code much like this, so the loosest are not applied to a plain ``ValueError``.
"""

from airflow_provider_healthcheck.core.errors.rules.rule import builtin

_SYSTEM = """
server | service | backend | cluster | node | broker | host | endpoint | upstream | database | instance | warehouse
listener | replica | leader | primary | shard | worker | executor | driver | gateway | proxy | system | api | site
daemon | engine | coordinator | peer | container | pod | metastore | compute | agent | session | region | zone
"""
_CREDENTIAL = """
token(?! ['"]) | credential | cred | password | passphrase | api.?key | access key | secret | private key | signature
jwt | login | username | user name | client id | account key | app key | consumer key | licen[sc]e key
subscription key | authentication | authori[sz]ation (code|header) | auth | oauth | assertion
"""
_INVALID = r"""
invalid(?! (input|request|operation|state|argument|parameter)\b)
not (an? |the )?(valid|correct|recogni[sz]ed|accepted) | incorrect | wrong | bad\b(?! request) | malformed | illegal
unmatched | unrecogni[sz]ed | no longer valid | must be a valid | mismatch | not match
"""
_ABSENT = r"missing | required | not (been )?(set|provided|specified|supplied|given|present) | is empty | must provide"

PASSING = (
    builtin(
        "said_to_pass",
        "unavailable",
        phrases=r"temporar(y (error|fail|problem|issue)|ily) | transient(?<!non-transient)(?!\W+false)",
    ),
    builtin(
        "too_much_at_once",
        "throttled",
        unless="builtin:ValueError",
        subjects="""
        request | call | quer(y|ie) | connection | session | client | job | operation | attempt | transaction | thread
        slot | traffic | message | statement | execution | run | task | export | report | update | login | connect
        consumer | worker | process | upload | download | invocation | load | limit
        """,
        complaints=r"""
        too many (?!(columns|fields|values|arg|param|errors|redirects|sql|dotted|rows|tables|partitions))
        too (often|quickly|fast|rapid|much load) | excessive | at (a|the same) time | in (parallel|flight)
        already \d+ (active|running) | simultaneous | no (more|free|available|idle) | high (load|demand|volume)
        heavy load | back.?off | cool.?down
        """,
    ),
    builtin(
        "allowance_in_use",
        "throttled",
        subjects="""
        throughput | bandwidth | concurrency | concurrent | connection | thread | client | calls | requests | queries
        queue | burst | rate | qps | tps | rpm | tpm | request unit | session(?! limit for)
        """,
        complaints="exceed | reached | exhausted | over (the )?(limit|quota) | run out | ran out | used up",
    ),
    builtin(
        "link_failed",
        "connection",
        unless="builtin:ValueError",
        subjects="""
        connection | socket | stream | channel | transport | network | tunnel | link | pipe | handshake | tcp | dns
        ssh session | session to | communication | communicating | conn | tls | backend
        """,
        complaints=r"""
        closed | reset | lost | broke | dropped | abort | interrupt | terminat | refused | severed | ended | died | dead
        hung up | shut ?down | went away | eof\b | not (be )?(open|establish|active|alive) | unable to establish
        error (while |when )?(communicating|reading|writing|sending|receiving) | stale | not usable | unusable | busy
        i/o error | exception (while|when) (reading|writing) | never received | torn down | unreachable | stalled | hang
        """,
    ),
    builtin(
        "system_down",
        "unavailable",
        subjects=_SYSTEM,
        complaints=r"""
        not (yet |currently )?(ready|running|reachable|healthy|respond|accepting|serving|online|started|up\b)
        is not available | no (healthy|available|alive|live|active|reachable|response|listener) | unhealthy | offline
        down\b | busy | crash | reboot | recovering | warming | waking
        is (still )?(starting|stopping|resuming|upgrading|scaling|provisioning|pending) | state\W+\w+ing\b
        failing over | draining | degraded | outage | lost\b | maintenance | at capacity | over capacity | experiencing
        went away | died | exited unexpectedly | terminated (unexpectedly|abnormally)
        unexpectedly (stopped|terminated|exited) | failed to (respond|resume|recover) | unable to (handle|serve|service)
        encountered an? (\w+ )?(error|problem) | experienced | not responsive | no \w+ available | run out of available
        in the kill state | not coordinated | is terminated | has stopped | unstable
        being (restarted|upgraded|replaced) | unexpected state | resize mode | unbound (immediate|persistent)
        restart(ing|(?<!must be restart)ed) | was (stopped|terminated) | been (stopped|terminated)
        failover(?<!auto failover)
        """,
    ),
    builtin(
        "group_changed",
        "conflict",
        subjects="consumer group | active group | group (generation|member|coordinator) | epoch",
        complaints="not (valid|part|coordinated|found) | to find | kicked | stale | unknown | illegal | old | fenced",
    ),
    builtin(
        "took_too_long",
        "timeout",
        subjects=r"""
        time limit | deadline | execution time | wait time | run ?time limit | in time | allotted | ms
        within (the )?(\w+ )?(time|second|minute) | duration | connect time | idle time | max\w* time | lifetime
        """,
        complaints="exceed | reached | elapsed | passed | not (be )?(complete|finish|respond|return|arrive|receive)",
    ),
    builtin(
        "wrong_moment",
        "conflict",
        subjects=r"while | until | current (state|status) | in (the |an? )?\w+ (state|status) | in state | currently",
        complaints=r"""
        cannot (be (?!used)\w+ed|start|run|perform|update|delete|modify|create)\b | not (allowed|permitted|possible)
        """,
    ),
    builtin(
        "held_by_another",
        "conflict",
        subjects="""
        another | other (process|session|transaction|user|client|job|writer) | concurrent(ly)? | lock | lease
        previous (run|job|request|operation)
        """,
        complaints="""
        held | holds | in use | running | in progress | pending | modified | conflict | busy | lost | currently
        """,
    ),
)

REFUSALS = (
    builtin(
        "credential_refused",
        "auth",
        subjects=_CREDENTIAL,
        complaints=rf"""
        {_INVALID} | {_ABSENT} | rejected | revoked | disabled | deactivated | inactive | not active | leaked
        could not be (verified|decoded|decrypted) | denied | not authori[sz]ed | no (valid|basic|usable|supported)
        not provide | to provide | not (be )?found | failed to (verify|validate|decrypt|load|parse|obtain|acquire)
        unable to (verify|validate|decrypt|load|parse|obtain|acquire) | failed verification
        has been (changed|rotated|reset)
        """,
    ),
    builtin(
        "account_shut",
        "auth",
        subjects="""
        account | user | tenant | organi[sz]ation | app | application | integration | workspace | api access | seller
        shop | store | subscription | org | advertiser
        """,
        complaints="""
        locked | disabled | suspended | deactivated | banned | inactive | not (active|activated|verified) | frozen
        uninstalled | disrupted | blocked | no longer active | is closed | been (closed|cancell?ed) | cannot currently
        restricted | under review | on hold | terminated | migrated
        not (eligible|subscribed|registered|linked|onboarded)
        """,
    ),
    builtin(
        "right_lacking",
        "permission",
        unless="builtin:ValueError",
        subjects="""
        permission | privilege | scope | role | rights | grant | entitlement | consent | approval | access(?! violation)
        acl | polic(y|ie) | admin | administrator | superuser | ownership
        """,
        complaints=r"""
        lack | missing | insufficient | not (have|enough|sufficient|granted|allow|permit|assigned|enabled) | need
        require | must (have|be granted) | without | denie[sd] | deny | refused | revoked | restricted | prohibit
        disallow | forbid | prevent | violat
        """,
    ),
    builtin(
        "plan_falls_short",
        "billing",
        subjects="""
        subscription | billing | invoice | payment | credit | balance | trial | licen[sc]e | premium | paid | edition
        your (current )?plan | free (plan|tier|account) | pricing | funds
        """,
        complaints=r"""
        expired | ended | lapsed | overdue | unpaid | declined | insufficient | exhausted | depleted | run out | too low
        suspended | cancell?ed | inactive | not (active|include|support|allow|available|have) | require | upgrade
        only available | no (active|valid) | used up | exceeded
        """,
    ),
)

MISTAKES = builtin(
    "call_mistaken",
    "bug",
    unless="http:400 ClientError HttpResponseError InvalidParameterValue ValidationException",
    subjects="""
    argument(?<!invalid argument) | arg | kwarg | keyword | function | method | attribute | macro | template | callable
    operand | class | expression | clause | syntax | alias | placeholder | binding | bind (variable|parameter)
    aggregate | task id | dag | operator | subquery | axis | shape | dtype | instance of | ndim | axes | indexer | tuple
    ufunc | iterable | iterator | generator | coroutine | decorator | subclass | dataclass | callback
    """,
    complaints=rf"""
    {_INVALID} | missing | unexpected | unknown | undefined | not (defined|supported|allowed|found) | unsupported
    expect | takes | accepts | too (few|many) | must | ambiguous | already been | cannot
    """,
)

_ROWS = builtin(
    "rows_unfit",
    "bad_data",
    subjects=r"""
    row | record | column | field | cell | line \d+ | csv | parquet | avro | orc | excel | xlsx? | json | xml | gzip
    utf.?\d+ | encoding | character | byte sequence | delimiter | quote | decimal | integer | int\d* | float\d* | double
    numeric | boolean | date | datetime | timestamp | uuid | varchar | enum | geometry | data | document
    email( address)? | footer | precision | primary key | struct | char | currency | price | amount | quantity | sku
    phone | schema of | values in | number(?! of (?!(col|field|value)))
    """,
    complaints=rf"""
    {_INVALID} | corrupt | truncat | overflow | out.of.range | too (long|large|big|short|small|few|many|wide)
    not (be )?(parse|convert|cast|decode|coerce|fit|represent|conform|deseriali[sz]e) | unparse?able | unterminated
    cannot (be )?(parse|convert|cast|decode|coerce|fit|represent|store|deseriali[sz]e|mix|merge) | incompatible
    failed to (parse|convert|cast|decode|coerce|deseriali[sz]e|merge) | unable to (parse|convert|cast|decode|merge)
    error (parsing|converting|casting|decoding) | parsing error | parse error | inconsistent | duplicate | not unique
    not in range | outside (of )?(the )?(\w+ )?(range|bounds) | cannot be (inserted|written|loaded)
    lose (data|precision) | data loss | unexpected (type|end) | null\b | nan\b | expected ~(got|found|but|saw)
    exceeds? (the )?(max|allowed|length|size) | longer than | unescaped | not contain | differ | fewer
    more (fields|columns|values) | violat | not allowed to be (null|empty) | missing (value|data) | changed (from|type)
    unexpected (character|value|number|column|field) | mixed | lossy
    must be (unique|positive|numeric|an? (number|integer|date)) | exceeds? (the )?limit of \d+ char | expecting
    """,
)

BAD_DATA = (
    _ROWS,
    builtin(
        "value_unfit",
        "bad_data",
        subjects="value | string | text | field | element | item | entr(y|ie) | column",
        complaints=r"""
        cannot (be )?(convert|cast|coerce|represent|parse|store|encode|decode)
        not (be )?(convert|cast|coerce|parse|fit) | failed to (convert|cast|coerce|parse)
        unable to (convert|cast|coerce|parse) | too (long|short|small|precise)
        outside (of )?(the )?(\w+ )?(range|bounds) | not one of | not an? (number|integer|date|boolean) | wrong type
        required (field|column|propert|value) | blank | non-numeric | exceeds? (the )?(\w+ )?(limit|length|maximum)
        """,
    ),
    builtin(
        "file_unreadable",
        "bad_data",
        subjects="csv | tsv | parquet | avro | orc | excel | xlsx? | gzip | zip | ndjson | jsonl | thrift",
        complaints="""
        could not | unable to | failed to | not possible | error (when|while|in|reading) | unexpected | is empty
        cannot (read|open|load|parse|decompress|infer)
        """,
    ),
)

SETUP = (
    builtin(
        "too_big",
        "capacity",
        unless="builtin:ValueError",
        subjects="""
        quer(y|ie) | request | operation | result | response | payload | body | file | message | batch | size | limit
        table | column | upload | export | object
        """,
        complaints=r"""
        too (large|big|long(?! to)|complex) | exceed | larger than | must be (smaller|less) than | bigger than
        more than the max | over the (\w+ )?limit | at most \d
        """,
        advice="The work is over a fixed size limit. Ask for or send less at a time.",
    ),
    builtin(
        "thing_gone",
        "not_found",
        unless="builtin:ValueError",
        subjects="""
        table | view | schema | database | dataset | bucket | container | file | folder | directory | path | object
        topic | queue | stream | index | collection | project | account | resource | repository | sheet | report | stage
        catalog | warehouse | cluster | workspace | image | page | channel | shop | store | profile | property | site
        """,
        complaints=r"""
        not (exist|present) | non-?existent | deleted | removed | dropped | gone\b | no longer | unknown (?!error)
        not (be )?locate | cannot locate | unable to locate | failed to find | is missing | no (matching|files?)\b
        """,
    ),
    builtin(
        "setting_wrong",
        "config",
        unless="builtin:ValueError",
        subjects="""
        config | configuration | setting | option | region | location | endpoint | host | hostname | port | url(?!:)
        uri | arn | dsn | driver | dialect | plugin | extension | connection string | certificate | cipher | protocol
        tls | ssl | version | profile | environment | feature | marketplace | metric | dimension | report type
        reservation | time ?zone | warehouse | catalog | account | project | tenant | bucket | subnet | vpc
        instance type | domain | sender | replication | binlog | cdc | logical decoding | primary key | cursor field
        api | key file | scope | partition(ing)? | header | client id | app id | advertiser | customer id
        organi[sz]ation | workspace | role | database | schema | topic | queue | cluster | connector | connection
        date range | storage | encryption | collation | character set | charset | security group | model | package
        librar(y|ie) | dependenc(y|ie) | image | manifest | platform | subsystem | servers | replication factor
        parameter group | sdk | client | runtime(?! error)
        """,
        complaints=rf"""
        {_INVALID} | {_ABSENT} | unsupported | not (supported|enabled|allowed|compatible|registered|installed|have)
        disabled | turned off | incompatible | deprecated | retired | discontinued | sunset | unconfigured | unverified
        must (be|specify|have|use) | unknown (?!error) | requires | cannot be (used|decrypted|changed|empty)
        does not support | no \w+ (was )?(specified|set) | is not available | no (matching|resolvable|suitable|valid)
        must (open|match|contain|start|end) | larger than available | is valid for | outdated | too old
        not been (populated|created|initiali[sz]ed)
        """,
    ),
)
