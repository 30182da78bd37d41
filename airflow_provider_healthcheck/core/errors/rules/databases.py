"""The error numbers that databases and warehouses document. They hold in whatever language the server speaks."""

from airflow_provider_healthcheck.core.errors.rules.rule import builtin

RULES = (
    builtin(
        "database_busy",
        "conflict",
        codes="""
        sqlstate:40001,40P01,55P03,55006,40003 mysql:1205,1213,1412,3572,1020,1637,9007
        mssql:1205,1222,3960,41301,41302,41305,41325,41839,601 ora:60,54,8177,4021,4020,4068,4061,30006,2049,8103,1555
        snowflake:625 clickhouse:252,473 db2:911,913 SQLITE_BUSY SQLITE_LOCKED WriteConflict
        ConcurrentAppendException ConcurrentDeleteReadException ConcurrentDeleteDeleteException MetadataChangedException
        ConcurrentTransactionException ConcurrentWriteException ProtocolChangedException CommitFailedException
        ICEBERG_COMMIT_ERROR TRANSACTION_CONFLICT SerializationFailure LockNotAvailable
        mysql:1615,1614,1180 ora:1466,376,29701
        """,
    ),
    builtin(
        "database_throttled",
        "throttled",
        codes="""
        sqlstate:53300 mysql:1040,1203,1226 mssql:10928,10929,10936,40501,49918,49919,49920,17809
        ora:18,20,2391,12516,12519,12520 clickhouse:202 QUERY_QUEUE_FULL TOO_MANY_SIMULTANEOUS_QUERIES
        """,
    ),
    builtin(
        "database_down",
        "unavailable",
        codes="""
        sqlstate:57P01,57P02,57P03,57P05 mysql:1053,1047,1836
        mssql:40613,40197,40143,40540,4221,6005,922,926,976,978,983
        ora:1033,1034,1089,1090,1092,1109,12528,12518,12521,27101,28 clickhouse:242,517,999 NotWritablePrimary
        NotPrimaryError PrimarySteppedDown ShutdownInProgress NO_NODES_AVAILABLE SERVER_STARTING_UP SERVER_SHUTTING_DOWN
        TOO_MANY_REQUESTS_FAILED REMOTE_HOST_GONE PAGE_TRANSPORT_TIMEOUT AdminShutdown CannotConnectNow
        CLUSTER_OUT_OF_MEMORY
        ora:16000,16456,1014,3111,12526,12527
        """,
    ),
    builtin(
        "database_login",
        "auth",
        codes="""
        sqlstate:28P01 mysql:1045,1698,1820,1862,3118,3955 mssql:18456,18452,18470,18486,18487,18488
        ora:1017,1005,28000,28001 clickhouse:516,192,193 teradata:8017
        snowflake:390100,390101,390102,390106,390144,390303,390195,390191,390120,390122,394304,394300
        ora:28002,28003,12638,28043,1004 snowflake:390190,390318,390302
        """,
    ),
    builtin(
        "database_grant",
        "permission",
        codes="""
        sqlstate:42501 mysql:1044,1142,1143,1227,1370,1130,1129 mssql:229,230,262,297,300,916,4834,15247,40615,40914
        ora:1031,1045,1950,41900 snowflake:3001,390186,390189,390422,390420 clickhouse:497 db2:551,552 teradata:3523
        """,
    ),
    builtin(
        "database_object_missing",
        "not_found",
        codes="""
        sqlstate:42P01,3D000,3F000,42S02,57P04,58P01 mysql:1049,1146,1051 mssql:208,911,2812 ora:942,4043,959,2289
        snowflake:2003,2043 clickhouse:60,81 db2:204 teradata:3807,3802 TABLE_OR_VIEW_NOT_FOUND SCHEMA_NOT_FOUND
        TABLE_NOT_FOUND CATALOG_NOT_FOUND PATH_NOT_FOUND UndefinedTable NoSuchTableException NoSuchDatabaseException
        NoSuchNamespaceException UNKNOWN_TABLE UNKNOWN_DATABASE index_not_found_exception
        """,
    ),
    builtin(
        "database_full",
        "capacity",
        side="destination",
        codes="""
        mysql:1114,1021 mssql:1101,1105,9002,40544 ora:1652,1653,1654,1658,1659,1688,1691,30036,257,19809,1536
        clickhouse:243 teradata:2644 db2:964,289 SQLITE_FULL
        ora:4030,4031,4036,1000 mssql:701,802
        """,
    ),
    builtin(
        "database_setup",
        "config",
        codes="""
        sqlstate:IM002,IM003,IM004,IM014 mysql:1251,2059,3159,1148,3948,1153 ora:12154,12505,12162,28040,28759,29024
        snowflake:606,90105,90106,251001,251005,251006 dpi:1047,1072 dpy:3010,3015,4027,4000,6003
        mysql:1118,1194,1195,145 ora:1502,28860,12650,12660
        """,
    ),
    builtin(
        "database_rejects_rows",
        "bad_data",
        side="destination",
        codes="""
        sqlstate:23,21000
        mysql:1048,1062,1263,1264,1265,1261,1262,1292,1300,1364,1366,1406,1411,1451,1452,3140,3819,4025
        mssql:220,232,241,242,245,248,295,515,547,2601,2627,2628,4863,4864,4866,8114,8115,8152,8169,8672
        ora:1,1400,1401,1407,1426,1427,1438,1461,1722,1830,1839,1840,1841,1843,1847,1850,1858,1861,2290,2291,2292
        ora:12899,30926,29275 db2:803,407,302,530,180,181 teradata:2801,2616,2621,2665,2666,6706
        snowflake:100035,100037,100038,100040,100046,100065,100069,100071,100072,100074,100078,100080,100090,100016
        ora:14400,6502,1401,1480,1704,1821,1849,1851,1852,2299,1452 mssql:8023,8016,4832,1505,4861
        """,
    ),
    builtin(
        "engine_rejects_rows",
        "bad_data",
        codes="""
        sqlstate:22 clickhouse:6,26,27,38,41,72,117 CAST_INVALID_INPUT CAST_OVERFLOW MALFORMED_RECORD_IN_PARSING
        NUMERIC_VALUE_OUT_OF_RANGE CANNOT_PARSE_TIMESTAMP DELTA_FAILED_TO_MERGE_FIELDS HIVE_BAD_DATA
        DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE DELTA_NOT_NULL_CONSTRAINT_VIOLATED
        HIVE_PARTITION_SCHEMA_MISMATCH INVALID_CAST_ARGUMENT mapper_parsing_exception document_parsing_exception
        DuplicateKeyError IntegrityError UniqueViolation NotNullViolation ForeignKeyViolation CheckViolation
        StringDataRightTruncation InvalidTextRepresentation BadCopyFileFormat ConversionException ConstraintException
        DELTA_VIOLATE_CONSTRAINT_WITH_VALUES DELTA_EXCEED_CHAR_VARCHAR_LIMIT ValueDeserializationError
        """,
    ),
    builtin(
        "database_timeout",
        "timeout",
        codes="""
        sqlstate:57014,HYT00,HYT01,25P03 mysql:3024,1969,1159,1161 ora:1013,3136 snowflake:630 clickhouse:159,209
        """,
    ),
    builtin(
        "database_link",
        "connection",
        codes="""
        sqlstate:08S01,08003,08007 mysql:2002,2003,2005,2006,2013,2055,1158,1160,4031 dpi:1010,1080 dpy:4011,1001
        mssql:10053,10054,10060,10061,233,20009,20047,20017,20006,20003,20004 clickhouse:210 db2:30081
        ora:3113,3114,3135,12170,12535,12537,12541,12543,12545,12547,12560,12570,12571,25408,2396,1012,17002,17008
        winsock:10051,10053,10054,10060,10061,10065,11001,11002,11004
        mssql:10057,11001,121,258,64 ora:12152,12153,12157,12592,12637,3150,3146 dpy:4024
        """,
    ),
    builtin(
        "sql_mistake",
        "bug",
        codes="""
        sqlstate:42601,42703,42883,42702,42803,42P07,42701,42P10,42S22,42S01,42S21,07002,07001
        mysql:1064,1054,1052,1055,1060,1066,1050,1111,1136,1305,1235 mssql:102,105,156,137,207,209,213,2714,4104,8120
        ora:900,902,903,904,905,906,907,909,911,913,917,918,920,921,923,932,933,934,936,937,947,955,979,1008,1036,1747
        ora:1756,1795,6550 snowflake:904,1003,2002,2028,2140,979 clickhouse:62,47,46,43 UNRESOLVED_COLUMN
        UNRESOLVED_ROUTINE AMBIGUOUS_REFERENCE COLUMN_NOT_FOUND FUNCTION_NOT_FOUND UndefinedColumn UndefinedFunction
        BinderException MALFORMED_QUERY INVALID_FIELD TemplateSyntaxError UndefinedError
        mysql:1171,1170,1071,1074,1063,1067,1068,1072,1075,1093,1248,2014 SYNTAX_ERROR DATATYPE_MISMATCH
        ora:1745,928,908,910,914,922,924,925,926,971,984,1006 mysql:1267,1210
        """,
    ),
)
