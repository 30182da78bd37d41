"""The names of the types for which drivers give only a number."""

RARER_POSTGRES_TYPES = {
    142: "xml", 600: "point", 650: "cidr", 829: "macaddr", 869: "inet", 1266: "timetz", 1560: "bit", 1562: "varbit",
    3614: "tsvector", 3904: "int4range", 3906: "numrange", 3908: "tsrange", 3910: "tstzrange", 3912: "daterange",
    3926: "int8range", 1000: "boolean[]", 1001: "bytea[]", 1005: "smallint[]", 1007: "int[]", 1009: "text[]",
    1014: "char[]", 1015: "varchar[]", 1016: "bigint[]", 1021: "real[]", 1022: "double precision[]",
    1115: "timestamp[]", 1182: "date[]", 1185: "timestamptz[]", 1231: "decimal[]", 2951: "uuid[]",
}  # fmt: skip
"""A stored column may have one of these as its code, as in ``type 142``. No other engine has the same codes."""
POSTGRES_TYPES = {
    16: "boolean", 17: "bytea", 18: "char", 19: "text", 20: "bigint", 21: "smallint", 23: "int", 25: "text",
    114: "json", 700: "real", 701: "double precision", 790: "money", 1042: "char", 1043: "varchar", 1082: "date",
    1083: "time", 1114: "timestamp", 1184: "timestamptz", 1186: "interval", 1700: "decimal", 2950: "uuid",
    3802: "jsonb", **RARER_POSTGRES_TYPES,
}  # fmt: skip
MYSQL_TYPES = {
    0: "decimal", 1: "tinyint", 2: "smallint", 3: "int", 4: "float", 5: "double", 7: "timestamp", 8: "bigint",
    9: "mediumint", 10: "date", 11: "time", 12: "datetime", 13: "smallint", 15: "varchar", 16: "bit", 245: "json",
    246: "decimal", 247: "varchar", 248: "varchar", 249: "text", 250: "text", 251: "text", 252: "text", 253: "varchar",
    254: "char",
}  # fmt: skip
SNOWFLAKE_TYPES = {
    0: "decimal", 1: "double", 2: "varchar", 3: "date", 4: "timestamp_ntz", 5: "variant", 6: "timestamp_ltz",
    7: "timestamp_tz", 8: "timestamp_ntz", 9: "object", 10: "array", 11: "binary", 12: "time", 13: "boolean",
}  # fmt: skip
