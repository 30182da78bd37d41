"""The error codes that the clouds and their Python clients document."""

from airflow_provider_healthcheck.core.errors.rules.rule import vendor

_AWS = vendor(
    "aws",
    throttled="""
    Throttling ThrottlingException ThrottledException RequestThrottled SlowDown RequestLimitExceeded TooManyRequests
    EC2Throttled ProvisionedThroughputExceeded BandwidthLimitExceeded PriorRequestNotComplete ConcurrentRunsExceeded
    ActiveStatementsExceeded ActiveSessionsExceeded KMSThrottling TooManyUpdates ExecutionLimitExceeded
    ENILimitReached SnapshotCreationPerVolumeRateExceeded
    """,
    unavailable="""
    ServiceUnavailable InternalFailure InternalServiceError InternalServiceException InsufficientInstanceCapacity
    InsufficientCapacity InsufficientHostCapacity InsufficientClusterCapacity InsufficientDBInstanceCapacity
    ModelNotReady ResourceNotReady KMSInternal KeyUnavailable DatabaseResuming DatabaseUnavailable IDPCommunicationError
    SnapStartNotReady CodeArtifactUserPending FederationSourceRetryable ServiceFailure InternalServerException
    EC2Unexpected EFSIOException InternalStreaming DatabaseConnectionException
    """,
    timeout="OperationTimeout DependencyTimeout ModelTimeout RequestTimeoutException",
    conflict="""
    ConcurrentModification OperationAborted TransactionInProgress ConditionalRequestConflict InvalidClusterState
    InvalidDBInstanceState InvalidDBClusterState CrawlerRunning CrawlerStopping ConcurrentUpdate IncorrectInstanceState
    SchedulerTransitioning QueueDeletedRecently ReplicatedWriteConflict RestoreAlreadyInProgress
    InvalidClusterSnapshotState InvalidDBSnapshotState VersionMismatchException InvalidSequenceToken IllegalSessionState
    IllegalWorkflowState ConcurrentAccess ResourceContention
    """,
    auth="""
    InvalidAccessKeyId SignatureDoesNotMatch InvalidClientTokenId UnrecognizedClient InvalidSignature AuthFailure
    InvalidIdentityToken IncompleteSignature MissingAuthenticationToken IDPRejectedClaim UnauthorizedSSOTokenError
    SSOTokenLoadError InvalidSecurity
    """,
    permission="""
    AllAccessDisabled UnauthorizedOperation KMSAccessDenied EC2AccessDenied InvalidPayer KMSKeyNotAccessible
    KMSOptInRequired SNSNoAuthorization
    """,
    not_found="""
    NoSuchBucket NoSuchKey NoSuchEntity NoSuchVersion EntityNotFound ResourceNotFound ClusterNotFound
    DBInstanceNotFound DBClusterNotFound DBSnapshotNotFound NonExistentQueue QueueDoesNotExist ParameterNotFound
    StateMachineDoesNotExist RepositoryNotFound KMSNotFound
    """,
    billing="AccountProblem NotSignedUp SubscriptionRequired",
    quota="""
    ServiceQuotaExceeded VcpuLimitExceeded InstanceLimitExceeded AddressLimitExceeded TooManyBuckets VolumeLimitExceeded
    ResourceNumberLimitExceeded CodeStorageExceeded ClusterQuotaExceeded NumberOfNodesQuotaExceeded
    SnapshotQuotaExceeded ClusterSnapshotQuotaExceeded InstanceQuotaExceeded VpcLimitExceeded
    MaxSpotInstanceCountExceeded ResourceLimitExceeded DBInstanceQuotaExceeded NumberOfNodesPerClusterLimitExceeded
    RulesPerSecurityGroupLimitExceeded ActivityLimitExceeded StateMachineLimitExceeded ClusterSubnetGroupQuotaExceeded
    ClusterParameterGroupQuotaExceeded
    """,
    config="""
    NoCredentialsError PartialCredentialsError NoRegionError ProfileNotFound PermanentRedirect InvalidBucketName
    AuthorizationHeaderMalformed AuthorizationQueryParametersError IllegalLocationConstraint InvalidLocationConstraint
    InvalidObjectState KMSDisabled KMSInvalidState DisabledException RequestTimeTooSkewed RegionDisabled
    AccountSendingPaused MailFromDomainNotVerified AccessControlListNotSupported InvalidStorageClass IncorrectKey
    MalformedPolicyDocument InvalidSubnetID InvalidSecurityGroupID HttpEndpointNotEnabled InvalidRegionError
    UnknownServiceError InvalidKMSResource InvalidCiphertext NoCredentialProviders InvalidRuntime InvalidZipFile
    InvalidS3Object UnknownOperationException ClusterSubnetGroupNotFound InvalidVPCNetworkState
    SubnetIPAddressLimitReached BucketAlreadyExists DecryptionFailure EncryptionFailure GlueEncryption InvalidKeyUsage
    MessageRejected TooManyParts TooManyEntriesInBatchRequest
    """,
    bad_data="EntityTooLarge ItemCollectionSizeLimitExceeded BatchRequestTooLong InvalidMessageContents",
)
_GOOGLE = vendor(
    "google",
    throttled="""
    rateLimitExceeded userRateLimitExceeded jobRateLimitExceeded concurrentLimitExceeded RESOURCE_TEMPORARILY_EXHAUSTED
    """,
    unavailable="""
    backendError jobBackendError jobInternalError tableUnavailable ZONE_RESOURCE_POOL_EXHAUSTED TRANSIENT_ERROR
    ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS
    """,
    conflict="resourceInUse ResourceInUseByAnother conditionNotMet operationInProgress",
    auth="""
    API_KEY_INVALID keyInvalid keyExpired invalid_rapt NOT_ADS_USER OAUTH_TOKEN_REVOKED OAUTH_TOKEN_INVALID
    OAUTH_TOKEN_DISABLED DEVELOPER_TOKEN_INVALID TWO_STEP_VERIFICATION_NOT_ENROLLED ACCOUNT_STATE_INVALID
    """,
    permission="""
    insufficientPermissions insufficientFilePermissions ACCESS_TOKEN_SCOPE_INSUFFICIENT USER_PERMISSION_DENIED
    DEVELOPER_TOKEN_NOT_APPROVED DEVELOPER_TOKEN_PROHIBITED CUSTOMER_NOT_ENABLED ACTION_NOT_PERMITTED domainPolicy
    USER_PROJECT_DENIED SECURITY_POLICY_VIOLATED vpcServiceControls CONSUMER_SUSPENDED admin_policy_enforced
    API_KEY_SERVICE_BLOCKED ipRefererBlocked appNotAuthorizedToFile cannotDownloadAbusiveFile retentionPolicyNotMet
    """,
    not_found="SpreadsheetNotFound WorksheetNotFound CUSTOMER_NOT_FOUND playlistNotFound videoNotFound",
    billing="billingNotEnabled accountDisabled UserProjectAccountProblem",
    quota="""
    storageQuotaExceeded bytesBilledLimitExceeded billingTierLimitExceeded RESOURCE_COUNT_LIMIT_EXCEEDED
    teamDriveFileLimitExceeded exportSizeLimitExceeded numChildrenInNonRootLimitExceeded
    """,
    config="""
    DefaultCredentialsError REQUESTED_METRICS_FOR_MANAGER UNSUPPORTED_VERSION CONSUMER_INVALID UserProjectMissing
    INVALID_CUSTOMER_ID CLIENT_CUSTOMER_ID_INVALID fileNotDownloadable fileNotExportable commentsDisabled
    """,
    bug="UNRECOGNIZED_FIELD PROHIBITED_FIELD_COMBINATION_IN_SELECT_CLAUSE PROHIBITED_METRIC_IN_SELECT_OR_WHERE_CLAUSE",
)
_AZURE = vendor(
    "azure",
    throttled="ServerBusy RequestRateTooLarge activityLimitReached aadsts:50196,90055",
    unavailable="AllocationFailed ZonalAllocationFailed serviceNotAvailable aadsts:90024,90033,90036,50087",
    conflict="""
    LeaseAlreadyPresent LeaseIdMissing LeaseLost LeaseIdMismatchWithBlobOperation ContainerBeingDeleted InvalidBlockList
    AnotherOperationInProgress TableBeingDeleted QueueBeingDeleted ShareBeingDeleted BlobBeingRehydrated resourceLocked
    PendingCopyOperation SharingViolation MessageLockLost SessionLockLost resourceModified AppendPositionConditionNotMet
    SourceConditionNotMet TargetConditionNotMet BlobOverwritten LeaseAlreadyBroken LeaseNotPresentWithBlobOperation
    LeaseNotPresentWithContainerOperation LeaseIdMismatchWithLeaseOperation InvalidFlushPosition InvalidBlobOrBlock
    DeletePending FilesystemBeingDeleted ShareSnapshotInProgress PopReceiptMismatch AccountBeingCreated
    """,
    auth="""
    InvalidAuthenticationInfo InvalidAuthenticationToken NoAuthenticationInformation InvalidAuthenticationTokenTenant
    aadsts:50012,50020,50034,50053,50055-50057,50076,50078,50079,50126,50132,50133,50173,70000,70008,70021,70043
    aadsts:700016,700027,700082,700213,7000112,7000215,7000218,7000222
    """,
    permission="""
    AuthorizationPermissionMismatch AuthorizationSourceIPMismatch AuthorizationResourceTypeMismatch AuthorizationFailure
    AuthorizationFailed InsufficientAccountPermissions KeyBasedAuthenticationNotPermitted PublicAccessNotPermitted
    RequestDisallowedByPolicy ForbiddenByFirewall ForbiddenByRbac Authorization_RequestDenied BlobImmutableDueToPolicy
    AccountIsDisabled ScopeLocked aadsts:50105,53000,53003,65001,90094
    """,
    not_found="""
    ContainerNotFound BlobNotFound FilesystemNotFound ShareNotFound QueueNotFound ResourceGroupNotFound SecretNotFound
    SubscriptionNotFound ParentResourceNotFound DeploymentNotFound MessagingEntityNotFound itemNotFound
    """,
    billing="ReadOnlyDisabledSubscription DisabledSubscription",
    quota="BlockCountExceedsLimit quotaLimitReached",
    config="""
    CredentialUnavailable BlobArchived InvalidResourceName InvalidBlobType FeatureNotSupportedForAccount SkuNotAvailable
    EndpointUnsupportedAccountFeatures AccountRequiresHttps InvalidApiVersionParameter NoRegisteredProviderFound
    aadsts:50011,70011,90002,500011,900023,900144,1002012 ContainerDisabled ShareDisabled CannotVerifyCopySource
    InvalidBlobTier MissingRequiredQueryParameter
    """,
)
_DATABRICKS = vendor(
    "databricks",
    unavailable="""
    CLOUD_PROVIDER_RESOURCE_STOCKOUT CLOUD_PROVIDER_LAUNCH_FAILURE CLOUD_PROVIDER_SHUTDOWN SPOT_INSTANCE_TERMINATION
    DRIVER_UNREACHABLE DRIVER_UNRESPONSIVE INSTANCE_UNREACHABLE BOOTSTRAP_TIMEOUT SELF_BOOTSTRAP_FAILURE
    CONTAINER_LAUNCH_FAILURE UNEXPECTED_LAUNCH_FAILURE COMMUNICATION_LOST WORKSPACE_TEMPORARILY_UNAVAILABLE
    ClusterNotReadyException FetchFailedException
    """,
    not_found="RESOURCE_DOES_NOT_EXIST CATALOG_DOES_NOT_EXIST SCHEMA_DOES_NOT_EXIST DELTA_MISSING_DELTA_TABLE",
    config="""
    INIT_SCRIPT_FAILURE GLOBAL_INIT_SCRIPT_FAILURE FEATURE_DISABLED UC_NOT_ENABLED NO_PARENT_EXTERNAL_LOCATION_FOR_PATH
    DELTA_UNSUPPORTED_FEATURES_FOR_READ DELTA_UNSUPPORTED_FEATURES_FOR_WRITE
    """,
    history_window="DELTA_TIMESTAMP_EARLIER_THAN_COMMIT_RETENTION DELTA_TRUNCATED_TRANSACTION_LOG",
)

RULES = (*_AWS, *_GOOGLE, *_AZURE, *_DATABRICKS)
