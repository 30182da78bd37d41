"""The error numbers that databases and warehouses document. They hold in whatever language the server speaks."""

from airflow_provider_healthcheck.core.errors.rules.rule import builtin

RULES = (
    builtin(
        "database_busy",
        "conflict",
        codes="""
        sqlstate:40001,40003,40P01,55006,55P03
        mysql:1020,1180,1205,1213,1223,1412,1614,1615,1637,1689,3058,3101,3197,3572,8002,8022,8028,9007
        mssql:601,1204,1205,1222,1807,3702,3960,5030,5061,35250,41301,41302,41305,41325,41839
        ora:51,54,55,60,376,1466,1555,2049,4020-4022,4061,4068,8103,8177,14450,29701,30006 snowflake:625
        clickhouse:252,473 db2:911,913 teradata:2631,3598 SQLITE_BUSY SQLITE_LOCKED WriteConflict
        ConcurrentAppendException ConcurrentDeleteReadException ConcurrentDeleteDeleteException MetadataChangedException
        ConcurrentTransactionException ConcurrentWriteException ProtocolChangedException CommitFailedException
        ICEBERG_COMMIT_ERROR TRANSACTION_CONFLICT SerializationFailure LockNotAvailable ObjectInUse
        StatementCompletionUnknown TransactionRollback
        """,
    ),
    builtin(
        "database_throttled",
        "throttled",
        codes="""
        sqlstate:53300 mysql:1040,1041,1135,1203,1226,1461
        mssql:8645,8651,10922,10928,10929,10936,17809,40501,49918-49920
        ora:18,20,2391,2399,12516,12519,12520,12602,24418,24496 clickhouse:201-203,439 dpy:4005 QUERY_QUEUE_FULL
        TOO_MANY_SIMULTANEOUS_QUERIES
        """,
    ),
    builtin(
        "database_down",
        "unavailable",
        codes="""
        sqlstate:25006,57P01,57P02,57P03,57P05 mysql:1047,1053,1836,9001,9002,9005
        mssql:913,921,922,926,927,945,952,976,978,983,3906,4221,6005,17142,18401,40143,40166,40197,40540,40613,40627
        mssql:40642,40648,40671,42108,42109
        ora:28,1014,1033-1035,1089,1090,1092,1109,3111,12500,12518,12521,12526-12528,12540,12564,12757,16000,16456
        ora:16457,25401,25402,25403,25405,25409,27101 clickhouse:225,242,279,285,319,517,999 snowflake:603,300005
        NotWritablePrimary NotPrimaryError PrimarySteppedDown ShutdownInProgress NO_NODES_AVAILABLE SERVER_STARTING_UP
        SERVER_SHUTTING_DOWN TOO_MANY_REQUESTS_FAILED REMOTE_HOST_GONE PAGE_TRANSPORT_TIMEOUT AdminShutdown
        CannotConnectNow CLUSTER_OUT_OF_MEMORY CrashShutdown ReadOnlySqlTransaction
        """,
    ),
    builtin(
        "database_login",
        "auth",
        codes="""
        sqlstate:28P01 mysql:1045,1133,1698,1820,1862,3032,3118,3955,4151
        mssql:18452,18456,18463-18466,18470,18486-18488 ora:1004,1005,1017,12638,28000-28003,28007,28009,28043
        clickhouse:192,193,516 teradata:8017
        snowflake:390100-390102,390106,390120,390122,390127,390128,390144,390190,390191,390195,390197,390302,390303
        snowflake:390318,394300,394304,394507,394508 InvalidAuthorizationSpecification
        """,
    ),
    builtin(
        "database_grant",
        "permission",
        codes="""
        sqlstate:42501 mysql:1044,1095,1129,1130,1142,1143,1211,1227,1370,1410,1419
        mssql:229,230,262,297,300,916,4834,15247,40615,40914 ora:1031,1045,1749,1924,1927,1950,24247,41900
        snowflake:3001,390186,390189,390420,390422 clickhouse:164,291,497 db2:551,552 teradata:3523,3524,5315
        """,
    ),
    builtin(
        "database_object_missing",
        "not_found",
        codes="""
        sqlstate:3D000,3F000,42P01,42S02,57P04,58P01 mssql:208,911,2702,2812,3701,4701,7202
        ora:942,959,1418,1435,1918,2019,2289,4043,4080 snowflake:2003,2043,100112 clickhouse:60,81 db2:204
        teradata:3802,3807 TABLE_OR_VIEW_NOT_FOUND SCHEMA_NOT_FOUND TABLE_NOT_FOUND CATALOG_NOT_FOUND PATH_NOT_FOUND
        UndefinedTable NoSuchTableException NoSuchDatabaseException NoSuchNamespaceException UNKNOWN_TABLE
        UNKNOWN_DATABASE index_not_found_exception mysql:1008,1049,1051,1109,1146,1449,1932
        """,
    ),
    builtin(
        "database_full",
        "capacity",
        side="destination",
        codes="""
        mysql:1021,1114 mssql:701,802,1101,1105,3958,3967,9002,40544,40551-40553
        ora:257,1000,1536,1628,1631,1632,1650-1655,1658,1659,1683,1688,1691-1694,4030,4031,4036,12953,12954,19809,30036
        clickhouse:243 teradata:2644 db2:289,964 SQLITE_FULL
        """,
    ),
    builtin(
        "database_setup",
        "config",
        codes="""
        sqlstate:53400,55P02,F0000,IM002,IM003,IM004,IM014
        ora:1502,1804,1882,12154,12162,12504,12505,12506,12546,12649,12650,12660,28040,28365,28547,28759,28860,28864
        ora:29024,29106,65096 snowflake:606,90105,90106,251001-251003,251005,251006,251008 dpi:1047,1072
        dpy:3001,3010,3015,4000,4018,4026,4027,6001,6003 mssql:4064,40508,40515,40607
        mysql:1115,1118,1148,1153,1193,1231,1251,1273,1286,1298,2059,2061,3159,3750,3948
        """,
    ),
    builtin(
        "database_rejects_rows",
        "bad_data",
        side="destination",
        codes="""
        sqlstate:21000,23
        mysql:1022,1048,1062,1169,1216,1217,1261-1265,1292,1300,1364,1365,1366,1367,1406,1411,1416,1441,1451,1452,1525
        mysql:1526,1586,1690,3140,3141,3158,3819,3854,3988,4025
        mssql:220,232,235,241,242,244,245,248,281,295,511,512,515,517,537,547,550,1505,1946,2601,2627,2628,4832,4861
        mssql:4863-4867,4879,7339,8016,8023,8114,8115,8134,8152,8169,8672,9803,13609
        ora:1,1400,1401,1407,1426,1427,1438,1452,1461,1476,1480,1489,1704,1722,1821,1830,1839-1841,1843,1846-1853
        ora:1855-1863,1873,2290-2293,2296,2298,2299,2437,6502,12899,14400,22835,29275,30926,40441
        db2:180,181,302,407,530,803 teradata:2616,2621,2665,2666,2801,6706
        snowflake:100016,100033,100035,100037-100040,100044,100046,100065,100068-100072,100074,100076,100078,100080
        snowflake:100090,100097,100171
        """,
    ),
    builtin(
        "engine_rejects_rows",
        "bad_data",
        codes="""
        sqlstate:22 clickhouse:6,26,27,38,41,53,69,70,72,117,131,349,376,407,469 CAST_INVALID_INPUT CAST_OVERFLOW
        MALFORMED_RECORD_IN_PARSING NUMERIC_VALUE_OUT_OF_RANGE CANNOT_PARSE_TIMESTAMP DELTA_FAILED_TO_MERGE_FIELDS
        HIVE_BAD_DATA DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE DELTA_NOT_NULL_CONSTRAINT_VIOLATED
        HIVE_PARTITION_SCHEMA_MISMATCH INVALID_CAST_ARGUMENT mapper_parsing_exception document_parsing_exception
        DuplicateKeyError IntegrityError UniqueViolation NotNullViolation ForeignKeyViolation CheckViolation
        StringDataRightTruncation InvalidTextRepresentation BadCopyFileFormat ConversionException ConstraintException
        DELTA_VIOLATE_CONSTRAINT_WITH_VALUES DELTA_EXCEED_CHAR_VARCHAR_LIMIT ValueDeserializationError
        CANNOT_PARSE_DECIMAL CANNOT_MERGE_SCHEMAS CANNOT_MERGE_INCOMPATIBLE_DATA_TYPE ARITHMETIC_OVERFLOW
        DELTA_SCHEMA_CHANGED MALFORMED_CSV_RECORD CANNOT_READ_FILE_FOOTER PARQUET_COLUMN_DATA_TYPE_MISMATCH
        strict_dynamic_mapping_exception DIVIDE_BY_ZERO DivisionByZero NumericValueOutOfRange InvalidDatetimeFormat
        DatetimeFieldOverflow CardinalityViolation CharacterNotInRepertoire UntranslatableCharacter ExclusionViolation
        RestrictViolation
        """,
    ),
    builtin(
        "database_timeout",
        "timeout",
        codes="""
        sqlstate:25P03,25P04,57014,HYT00,HYT01 mysql:1159,1161,1317,1907,1969,3024 ora:40,1013,3136,12161,12608,12609
        snowflake:630 clickhouse:159,209 dpi:1067 QueryCanceled
        """,
    ),
    builtin(
        "database_link",
        "connection",
        codes="""
        sqlstate:08003,08007,08S01 mysql:1042,1152,1154-1158,1160,1184,1927,2002,2003,2005,2006,2012,2013,2055,4031
        dpi:1010,1080 dpy:1001,4011,4024
        mssql:64,121,233,258,10050,10051,10053,10054,10057,10060,10061,10065,11001,20002-20004,20006,20009,20017,20020,20047
        clickhouse:198,210 db2:30081
        ora:1012,2396,3106,3113,3114,3135,3146,3150,12152,12153,12157,12170,12535,12537,12541,12543,12545,12547,12560
        ora:12570,12571,12592,12637,17002,17008,17410,17447,25408
        winsock:10051,10053,10054,10060,10061,10065,11001,11002,11004 ConnectionDoesNotExist
        SqlclientUnableToEstablishSqlconnection TransactionResolutionUnknown ProtocolViolation
        """,
    ),
    builtin(
        "sql_mistake",
        "bug",
        codes="""
        sqlstate:07001,07002,25001,25P02,42601,42611,42701,42702,42703,42712,42725,42803,42804,42809,42846,42883,42P02
        sqlstate:42P07,42P10,42P13,42P18,42P20,42S01,42S21,42S22
        mysql:1050,1052,1054-1056,1058,1060,1063,1064,1066-1068,1071,1072,1074,1075,1093,1110,1111,1136,1140,1170,1171
        mysql:1210,1222,1235,1241,1248,1267,1305,1582-1584,1630,2014
        mssql:102,105,107,128,130,137,147,156,174,195,201,205,207,209,213,402,544,1011,1013,2714,4104,4145,8003,8101
        mssql:8117,8120,8144,8156,8180
        ora:600,900-911,913,914,917-926,928,932-938,947,955,957,960,971,979,984,1006,1008,1036,1741,1745,1747,1756,1785
        ora:1789-1791,1795,6550,7445,30483,30484 snowflake:6,8,904,979,1003,1044,2002,2023,2028,2031,2140,255001
        clickhouse:43,46,47,62 dpy:4008-4010 UNRESOLVED_COLUMN UNRESOLVED_ROUTINE AMBIGUOUS_REFERENCE
        COLUMN_NOT_FOUND FUNCTION_NOT_FOUND UndefinedColumn UndefinedFunction BinderException MALFORMED_QUERY
        INVALID_FIELD TemplateSyntaxError UndefinedError SYNTAX_ERROR DATATYPE_MISMATCH MALFORMED_SEARCH
        INVALID_QUERY_FILTER_OPERATOR InFailedSqlTransaction ActiveSqlTransaction MISSING_AGGREGATION DuplicateColumn
        InvalidColumnDefinition InvalidColumnReference DuplicateTable GroupingError dpy:2000-2064 ora:1002,1007
        mssql:1033,1038,4108,8127 MISSING_COLUMN_NAME AMBIGUOUS_NAME
        """,
    ),
)
