"""The error codes that clouds, SaaS APIs and their Python clients document."""

from airflow_provider_healthcheck.core.errors.rules.rule import builtin

RULES = (
    builtin(
        "service_throttled",
        "throttled",
        codes="""
        Throttling ThrottlingException ThrottledException RequestThrottled SlowDown RequestLimitExceeded TooManyRequests
        EC2Throttled ProvisionedThroughputExceeded BandwidthLimitExceeded PriorRequestNotComplete ConcurrentRunsExceeded
        ActiveStatementsExceeded ServerBusy rateLimitExceeded userRateLimitExceeded jobRateLimitExceeded
        RESOURCE_TEMPORARILY_EXHAUSTED RequestRateTooLarge activityLimitReached concurrentLimitExceeded
        SellingApiRequestThrottledException AdvertisingApiTooManyRequestsException es_rejected_execution_exception
        circuit_breaking_exception facebook:4,17,32,341,613,80000,80001,80002,80003,80004,80005,80006,80008,80009,80014
        """,
    ),
    builtin(
        "service_down",
        "unavailable",
        codes="""
        ServiceUnavailable InternalFailure InternalServiceError InternalServiceException backendError jobBackendError
        jobInternalError InsufficientInstanceCapacity InsufficientCapacity ZONE_RESOURCE_POOL_EXHAUSTED
        ModelNotReady ResourceNotReady KMSInternal DatabaseResuming overloaded_error SERVER_UNAVAILABLE
        NotLeaderForPartition NotLeaderOrFollower LeaderNotAvailable NotEnoughReplicas NotEnoughReplicasAfterAppend
        NoBrokersAvailable BrokerNotAvailable CoordinatorNotAvailable CoordinatorLoadInProgress NotCoordinator
        ALL_BROKERS_DOWN NodeNotReady NotController BusyLoading ClusterDown NoHostAvailable facebook:2
        CLOUD_PROVIDER_RESOURCE_STOCKOUT SPOT_INSTANCE_TERMINATION recipient:4
        """,
    ),
    builtin(
        "service_busy",
        "conflict",
        codes="""
        ConcurrentModification OperationAborted TransactionConflict TransactionInProgress ConditionalRequestConflict
        InvalidClusterState InvalidDBInstanceState InvalidDBClusterState CrawlerRunning IncorrectInstanceState
        LeaseAlreadyPresent LeaseIdMissing ContainerBeingDeleted AnotherOperationInProgress ConditionNotMet
        UNABLE_TO_LOCK_ROW RebalanceInProgress CommitFailedError UnknownMemberId IllegalGeneration lock_timeout
        version_conflict_engine_exception resourceInUse tableau:409093
        InvalidBlockList ConcurrentUpdate ResourceInUseByAnother
        """,
    ),
    builtin(
        "service_credentials",
        "auth",
        codes="""
        InvalidAccessKeyId SignatureDoesNotMatch InvalidClientTokenId UnrecognizedClient InvalidSignature AuthFailure
        InvalidIdentityToken IncompleteSignature MissingAuthenticationToken invalid_client unauthorized_client
        InvalidAuthenticationInfo InvalidAuthenticationToken INVALID_LOGIN LOGIN_MUST_USE_SECURITY_TOKEN
        PASSWORD_LOCKOUT INVALID_AUTH_HEADER INVALID_OPERATION_WITH_EXPIRED_PASSWORD invalid_auth not_authed
        account_inactive token_revoked invalid_api_key api_key_expired SaslAuthenticationFailed SaslAuthentication
        SMTPAuthenticationError FailedSignInError BadAuthenticationType PasswordRequiredException BAD_REFRESH_TOKEN
        facebook:102,190 smtp:530,534,535 aadsts:50034,50053,50055,50057,50076,50079,50126,50173,70008,700016,700082
        aadsts:700027,7000112,7000215,7000218,7000222
        """,
    ),
    builtin(
        "service_permission",
        "permission",
        codes="""
        AllAccessDisabled UnauthorizedOperation KMSAccessDenied AuthorizationPermissionMismatch AuthorizationFailure
        AuthorizationFailed insufficientPermissions insufficientFilePermissions ACCESS_TOKEN_SCOPE_INSUFFICIENT
        USER_PERMISSION_DENIED DEVELOPER_TOKEN_NOT_APPROVED DEVELOPER_TOKEN_PROHIBITED CUSTOMER_NOT_ENABLED
        INSUFFICIENT_ACCESS INSUFFICIENT_ACCESS_OR_READONLY INSUFFICIENT_ACCESS_ON_CROSS_REFERENCE_ENTITY
        MISSING_SCOPES missing_scope not_in_channel TopicAuthorizationException TopicAuthorizationFailed
        GroupAuthorizationException GroupAuthorizationFailed ClusterAuthorizationException ClusterAuthorizationFailed
        SellingApiForbiddenException facebook:3,10,200,270,272,274,294,368 aadsts:53003,65001,50105
        """,
    ),
    builtin(
        "service_object_missing",
        "not_found",
        codes="""
        NoSuchBucket NoSuchKey NoSuchEntity EntityNotFound ResourceNotFound ClusterNotFound DBInstanceNotFound
        NonExistentQueue QueueDoesNotExist ParameterNotFound StateMachineDoesNotExist RepositoryNotFound
        ContainerNotFound BlobNotFound FilesystemNotFound ResourceGroupNotFound SubscriptionNotFound
        RESOURCE_DOES_NOT_EXIST SpreadsheetNotFound WorksheetNotFound CUSTOMER_NOT_FOUND ENTITY_IS_DELETED
        resource_missing model_not_found ImageNotFound MANIFEST_UNKNOWN facebook:803
        """,
    ),
    builtin("service_billing", "billing", codes="billingNotEnabled accountDisabled insufficient_quota AccountProblem"),
    builtin(
        "service_quota",
        "quota",
        codes="""
        ServiceQuotaExceeded VcpuLimitExceeded InstanceLimitExceeded AddressLimitExceeded TooManyBuckets
        ResourceNumberLimitExceeded CodeStorageExceeded storageQuotaExceeded STORAGE_LIMIT_EXCEEDED
        bytesBilledLimitExceeded billingTierLimitExceeded RESOURCE_COUNT_LIMIT_EXCEEDED
        """,
    ),
    builtin("service_history", "history_window", side="source", codes="facebook:3018 INVALID_REPLICATION_DATE"),
    builtin(
        "service_setup",
        "config",
        codes="""
        NoCredentialsError PartialCredentialsError NoRegionError ProfileNotFound DefaultCredentialsError
        PermanentRedirect AuthorizationHeaderMalformed IllegalLocationConstraint InvalidBucketName InvalidObjectState
        KMSDisabled KMSInvalidState RequestTimeTooSkewed BadHostKeyException SSLCertVerificationError MissingSchema
        InvalidSchema InvalidURL UnsupportedProtocol NoSuchModuleError AirflowConfigException TemplateNotFound
        AirflowOptionalProviderFeatureException IncompatiblePeer SMTPNotSupportedError InvalidImageName
        CreateContainerConfigError facebook:2635 aadsts:90002,900023,500011
        RegionDisabled invalid_scope unsupported_grant_type redirect_uri_mismatch CredentialUnavailable
        AccountSendingPaused DisabledException
        REQUESTED_METRICS_FOR_MANAGER UNSUPPORTED_VERSION ErrImagePull ImagePullBackOff ConfigException
        """,
    ),
    builtin(
        "service_rejects_rows",
        "bad_data",
        side="destination",
        codes="""
        REQUIRED_FIELD_MISSING STRING_TOO_LONG DUPLICATE_VALUE DUPLICATES_DETECTED INVALID_EMAIL_ADDRESS MALFORMED_ID
        FIELD_CUSTOM_VALIDATION_EXCEPTION FIELD_INTEGRITY_EXCEPTION INVALID_OR_NULL_FOR_RESTRICTED_PICKLIST
        INVALID_TYPE_ON_FIELD_IN_RECORD RecordTooLarge MessageSizeTooLarge MSG_SIZE_TOO_LARGE recipient:5
        """,
    ),
    builtin(
        "reader_rejects_rows",
        "bad_data",
        codes="""
        UnicodeDecodeError UnicodeEncodeError EmptyDataError OutOfBoundsDatetime IntCastingNaNError DateParseError
        ArrowTypeError BadZipFile BadGzipFile MalformedData ConversionSyntax NumberFormatException
        """,
    ),
)
