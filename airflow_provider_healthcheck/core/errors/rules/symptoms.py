"""How systems in general word a failure whose reason they do not know. A reason that it wraps comes first."""

from airflow_provider_healthcheck.core.errors.rules.rule import builtin

RULES = (
    builtin(
        "in_use",
        "conflict",
        codes="errno:EBUSY errno:ETXTBSY errno:EADDRINUSE",
        phrases="""
        lock (wait |request )?time.?out | could not (obtain|acquire|set|get) ~lock | failed to acquire ~lock
        unable to (obtain|acquire) ~(lock|exclusive access) | database (table )?is locked | is locked by | resource busy
        used by another process | accessed by other users | restarting transaction
        already (running|in progress|queued|being|started|syncing) | is in progress | operation in progress
        concurrent(ly)? (update|modif|transaction|write|append|operation|delete) | has been modified | write conflict
        cannot be performed at this time | conflicting (conditional )?operation | too much contention
        transaction (was )?aborted(?!, commands) | rebalanc | currently being | is a duplicate of | sync is currently
        not in (the )?(active|available) state | currently (creating|updating) | resource version~too old
        too old resource version | number of waiters for this lock | has not yet finished
        not (yet )?(finished|completed) yet | maximum poll interval | being (modified|updated|resized|restored)
        another (operation|job|process|request) ~is | restart transaction | is active for pid | currently undergoing
        retry (the )?transaction | modify the same | pre-?conditions? you specified | optimistic (lock|concurrency)
        version conflict | update conflict | operation running on | lock (is )?(held|not available)
        was (changed|modified|updated) (by another|since|during|while) | changed (while|during)
        is (already )?in use by | address already in use | was rescheduled | conditional header
        is not in (an? |the )?'?(running|ready|valid|active|available)'? state
        still (running|processing|in progress|being)
        """,
    ),
    builtin("mail_refused", "permission", unless="error_perm", codes="smtp:521,525,541,550,551,553,554"),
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
        errno:ENOBUFS,EADDRNOTAVAIL,ENETRESET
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
        did not properly respond | socket exception | connection attempts failed | connection abort | eof detected
        terminating connection because | dbprocess is dead | connection (is )?not available
        could not (receive|send) data | connection ~no longer (usable|open) | session is down | lost synchroni[sz]ation
        not connected to (any|the|a)\b | cursor already closed | no message from the libpq | connection loss
        connection (is |was )?(bad|dead|broken|lost|down|gone|reset) | closed network connection | other side closed
        socket (disconnected|error|has been ended|is not connected) | client network socket
        tls (connection|handshake) ~(closed|eof|non-properly) | error (in|during) the (pull|push) function
        http/?2 ~(stream|framing|error) | transfer closed with | recv failure | send failure
        failure (when )?(receiving|sending) | server misbehaving | no address associated with hostname
        network name is no longer | has been disconnected | premature (close|eof) | decryption failed or bad
        no buffer space | only one usage of each socket | minus one from a read
        """,
    ),
    builtin(
        "timed_out",
        "timeout",
        codes="errno:ETIMEDOUT ETIMEDOUT TimeoutError",
        phrases=r"""
        deadline (exceeded|expired) | timeout (expired|exceeded|occurred|reached|error|exception|while) | read time.?out
        connect(ion)? time.?out | request time.?out | statement timeout | gateway time.?out | socket timeout
        i/o timeout | handshake timeout | timeout (period )?(of ~)?(elapsed|exceeded) | task timeout | timeout waiting
        operation timeout | too long to (respond|reply|answer|issue|send|complete|finish|start) | took too long
        taken too long | taking too long | execution time exceeded | within the timeout | running for too long
        query timeout | took (longer|more) than | max attempts exceeded | timeout after
        time-?out (has been |was )?(reached|exceeded) | expired before | has passed since
        operation did not complete \( | timed.?out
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
        running with the --read-only option | is transient\W+true | server (had|encountered) an (unexpected )?error
        error \d+:\d+; incident \d | no endpoints available | against a read.only replica | is (offline|down)\b
        not the (leader|coordinator|controller) | in-sync replicas | not aware of this member
        coordinator is (loading|not) | no (available |live )?brokers | brokers are down | not (primary|master)\b
        no primary (available|server) | try a different zone | capacity ~not available | no (spot )?capacity
        node (was )?(lost|shut ?down|not ready) | all shards failed | stockout | read-only transaction
        """,
    ),
    builtin(
        "reply_cut_short",
        "malformed_reply",
        codes="""
        IncompleteRead ChunkedEncodingError ContentDecodingError BadStatusLine ResponseStreamingError BadDigest
        IncompleteBody ContentTooShortError ClientPayloadError XAmzContentSHA256Mismatch Md5Mismatch
        """,
        phrases=r"""
        incomplete (read|chunked|response) | response ended prematurely | payload is not completed | premature end
        expecting value: line 1 column 1 | unterminated string starting | unexpected end of (json|stream)
        unexpected token ~<.{0,40}json | invalid character '<' | invalid chunk length | unexpected mimetype
        malformed (response|reply|packet) | invalid (json |xml )?response | empty (reply|response)
        packet sequence number wrong | unable to parse response | checksum (mismatch|did not match)
        size mismatch in (put|get) | content length ~(mismatch|does not match) | retrieval incomplete
        non.?json (response|reply) | response ~not (valid )?json | but failed to decode it | no element found: line 1
        extra data: line \d | garbage packet | bad packet length | number of bytes specified by the content-length
        not enough data (for|to) satisfy | invalid (http )?(header|status line) (received|from)
        unpack from requires a buffer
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
