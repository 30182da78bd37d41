"""The error codes that SaaS APIs, brokers, mail servers and Python's clients document."""

from airflow_provider_healthcheck.core.errors.rules.rule import builtin, vendor

_SALESFORCE = vendor(
    "salesforce",
    unavailable="SERVER_UNAVAILABLE",
    timeout="QUERY_TIMEOUT REQUEST_RUNNING_TOO_LONG",
    conflict="UNABLE_TO_LOCK_ROW RECORD_IN_USE_BY_WORKFLOW",
    auth="""
    INVALID_LOGIN LOGIN_MUST_USE_SECURITY_TOKEN PASSWORD_LOCKOUT INVALID_AUTH_HEADER inactive_user inactive_org
    INVALID_OPERATION_WITH_EXPIRED_PASSWORD ORG_LOCKED
    """,
    permission="""
    INSUFFICIENT_ACCESS INSUFFICIENT_ACCESS_OR_READONLY INSUFFICIENT_ACCESS_ON_CROSS_REFERENCE_ENTITY
    LOGIN_DURING_RESTRICTED_DOMAIN API_CURRENTLY_DISABLED FUNCTIONALITY_NOT_ENABLED INVALID_FIELD_FOR_INSERT_UPDATE
    """,
    not_found="ENTITY_IS_DELETED",
    quota="STORAGE_LIMIT_EXCEEDED",
    capacity="OPERATION_TOO_LARGE QUERY_TOO_COMPLICATED EXCEEDED_ID_LIMIT",
    history_window="INVALID_REPLICATION_DATE",
    config="UNSUPPORTED_API_VERSION INVALID_TYPE_FOR_OPERATION FeatureNotEnabled INVALIDENTITY",
    bad_data="""
    REQUIRED_FIELD_MISSING STRING_TOO_LONG DUPLICATE_VALUE DUPLICATES_DETECTED INVALID_EMAIL_ADDRESS MALFORMED_ID
    FIELD_CUSTOM_VALIDATION_EXCEPTION FIELD_INTEGRITY_EXCEPTION INVALID_OR_NULL_FOR_RESTRICTED_PICKLIST
    INVALID_TYPE_ON_FIELD_IN_RECORD INVALID_CROSS_REFERENCE_KEY NUMBER_OUTSIDE_VALID_RANGE DUPLICATE_EXTERNAL_ID
    FIELD_FILTER_VALIDATION_EXCEPTION INACTIVE_OWNER_OR_USER JSON_PARSER_ERROR CANNOT_INSERT_UPDATE_ACTIVATE_ENTITY
    INVALID_ID_FIELD DUPLICATE_USERNAME
    """,
)
_FACEBOOK = vendor(
    "facebook",
    throttled="facebook:4,17,32,341,613,80000-80014",
    unavailable="facebook:2",
    auth="facebook:102,104,190,2500",
    permission="facebook:3,10,200-299,368",
    not_found="facebook:803 GraphMethodException",
    history_window="facebook:3018",
    config="facebook:12,2635",
)
_SAAS = vendor(
    "service",
    throttled="""
    SellingApiRequestThrottledException AdvertisingApiTooManyRequestsException es_rejected_execution_exception
    circuit_breaking_exception CallRateExceeded TEN_SECONDLY_ROLLING
    """,
    unavailable="overloaded_error BusyLoading ClusterDown NoHostAvailable no_shard_available_action_exception",
    conflict="lock_timeout idempotency_key_in_use version_conflict_engine_exception tableau:409093",
    auth="""
    invalid_client unauthorized_client invalid_auth not_authed account_inactive token_revoked invalid_api_key
    api_key_expired platform_api_key_expired FailedSignInError BadAuthenticationType PasswordRequiredException
    BAD_REFRESH_TOKEN INVALID_AUTHENTICATION
    """,
    permission="""
    MISSING_SCOPES missing_scope not_in_channel restricted_action SellingApiForbiddenException secret_key_required
    account_invalid SHOP_INACTIVE restricted_resource
    """,
    not_found="resource_missing model_not_found object_not_found ImageNotFound MANIFEST_UNKNOWN",
    billing="insufficient_quota testmode_charges_only billing_not_active",
    config="invalid_scope unsupported_grant_type redirect_uri_mismatch livemode_mismatch not_allowed_token_type",
    bad_data="INVALID_EMAIL INVALID_OPTION INVALID_INTEGER email_invalid amount_too_small amount_too_large",
)
_KAFKA = vendor(
    "kafka",
    throttled="TooManyInFlightRequests THROTTLING_QUOTA_EXCEEDED",
    unavailable="""
    NotLeaderForPartition NotLeaderOrFollower LeaderNotAvailable NotEnoughReplicas NotEnoughReplicasAfterAppend
    NoBrokersAvailable BrokerNotAvailable CoordinatorNotAvailable CoordinatorLoadInProgress NotCoordinator
    ALL_BROKERS_DOWN NodeNotReady NotController ReplicaNotAvailable KafkaStorageError FencedLeaderEpoch
    UnknownLeaderEpoch GroupCoordinatorNotAvailable NotCoordinatorForGroup GroupLoadInProgress StaleMetadata
    """,
    conflict="""
    MemberIdRequired RebalanceInProgress UnknownMemberId IllegalGeneration ConcurrentTransactions ProducerFenced
    InvalidProducerEpoch UnstableOffsetCommit ReassignmentInProgress
    """,
    auth="SaslAuthenticationFailed SaslAuthentication",
    permission="""
    TopicAuthorizationException TopicAuthorizationFailed GroupAuthorizationException GroupAuthorizationFailed
    ClusterAuthorizationException ClusterAuthorizationFailed TransactionalIdAuthorizationFailed
    """,
    config="""
    InvalidReplicationFactor InvalidTopic InconsistentGroupProtocol InvalidSessionTimeout InvalidGroupId
    IllegalSaslState UnsupportedCodec UnsupportedCompressionType
    """,
    bad_data="RecordTooLarge RecordListTooLarge MessageSizeTooLarge MSG_SIZE_TOO_LARGE InvalidRecord",
)
_MAIL = vendor(
    "mail",
    unavailable="recipient:4",
    auth="smtp:530,534,535",
    config="SMTPNotSupportedError",
    bad_data="recipient:5 delivery:5.1.0,5.1.1,5.1.2,5.1.3,5.1.6,5.1.10,5.2.3,5.3.4",
)
_CLIENTS = vendor(
    "client",
    config="""
    BadHostKeyException SSLCertVerificationError MissingSchema InvalidSchema InvalidURL UnsupportedProtocol
    NoSuchModuleError AirflowConfigException TemplateNotFound AirflowOptionalProviderFeatureException IncompatiblePeer
    InvalidImageName CreateContainerConfigError ErrImageNeverPull ConfigException
    LocationParseError DbtProfileError DbtProjectError EnvVarMissingError UninstalledPackagesFoundError InvalidHeader
    """,
)
_READERS = builtin(
    "reader_rejects_rows",
    "bad_data",
    codes="""
    UnicodeDecodeError UnicodeEncodeError EmptyDataError OutOfBoundsDatetime IntCastingNaNError DateParseError
    ArrowTypeError BadZipFile BadGzipFile MalformedData ConversionSyntax NumberFormatException DateTimeParseException
    ParquetDecodingException SchemaColumnConvertNotSupportedException AvroTypeException NonExistentTimeError
    AmbiguousTimeError IllegalCharacterError XLRDError ExpatError XMLSyntaxError MalformedInputException UnicodeError
    """,
)

RULES = (*_SALESFORCE, *_FACEBOOK, *_SAAS, *_KAFKA, *_MAIL, *_CLIENTS, _READERS)
