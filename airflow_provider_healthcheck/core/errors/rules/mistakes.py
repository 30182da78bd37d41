"""How systems in general word a mistake in the rows or in the code."""

from airflow_provider_healthcheck.core.errors.rules.rule import builtin

RULES = (
    builtin(
        "rows_rejected",
        "bad_data",
        phrases=r"""
        duplicate (key|row|record|value) | constraint (failed|violat|fails) | unique constraint | foreign key constraint
        null (value|result) in ~column | cannot be null | non-nullable | required field ~(null|missing)
        missing required field | data truncat | out of range for | value out of range | integer out of range
        numeric (field )?overflow | arithmetic overflow | extra data after last expected | missing data for column
        stl load errors | sys load error detail | delimiter not found | extra column\(s\) found | invalid digit
        length exceeds ddl | error while reading data | csv (parse|conversion|table|processing|error)
        error tokenizing data | expected \d+ (fields|columns) | number of columns in file | too many values in row
        no columns to parse | unterminated (csv )?quoted field | missing close ~quote | line contains nul
        field larger than field limit | new-line character seen | eof inside string | invalid utf.?8
        magic (bytes|number) | not a (valid )?(parquet|gzip(ped)?|zip|avro|orc) file | parquet file size is
        could not (parse|cast|convert) ~(as|to|into) (type )?(int|float|double|date|time|bool|num|decimal|big)
        failed to (parse|cast|convert) (value|string|variant|input) | cannot be cast to | unable to parse string
        cannot convert (float|non-finite|value|string|-?\d) | bad (int64|double|numeric|bool) value | conversion error
        invalid (date|timestamp|datetime|numeric value|number)\b(?! range) | not a valid (month|date|number)
        error converting data type | day is out of range | year \d+ is out of range | unconverted data remains
        out of bounds nanosecond | schema (mismatch|does not match) | has changed type from | no such field
        incompatible (schema|with type) | malformed (record|csv|row|array literal|data) | error parsing json
        must match at most one source row | cannot affect row a second time | multiple source rows matched
        got \d+ results?, configured to fail | cannot contain nul | unsupported unicode escape | would lose data
        value too large for | was truncated converting | item size has exceeded | unknown magic byte
        not (a )?valid json object | incompatible parquet schema | error deserializing | records? size exceeds
        row size ~exceeds | row is too big | record is too large | subquery (produced|returned) more than (one|1)
        more than one row returned by | instead of (field|record) delimiter | could not create unique index
        contains null values | no partition ~found for row | nan cannot be used | file format cannot be determined
        out of range float | compressed file ended before | int too large to convert | columns expected but not found
        maximum context length | cannot parse (input|string|date|uuid) | for input string
        column count does not match value | does not match the (table )?schema | wrong number of (fields|columns)
        inconsistent number of (fields|columns) | invalid unicode | bad utf.?8 | unsupported utf.?8
        char(acter)? length exceeds | multibyte character not supported | overflow for numeric | smallint out of range
        bigint out of range | out-of-range value | displacement out of range | right truncation | found in data
        not have a default value | lob size ~exceeded | end of record reached | not a valid instance of data
        cannot parse ~ as | invalid schema update | cannot have a null element | badly formed | must be in 1\.\.\d
        incorrect padding | length of values ~does not match | columns must be same length
        record ~exceeds the maximum ~size | schema at index ~different | has incompatible types | illegal character
        too long for | division by zero | divide by zero | divisor is equal to zero | is not a record
        non-repeated field | array index \d+ is out of | from a (scalar|non-array|non-object)
        out of representable range | same row more than once | has already been taken | cannot be blank
        contains? duplicate | duplicate (labels|entries) | keys are not unique | enforced contract
        schemas ~out of sync | incompatible with an earlier schema | not well-formed | in a single cell
        message (size )?(is )?too large | cannot deseriali[sz]e (instance|value) | unexpected end of (input|zlib) stream
        conflicted with the ~constraint | worksheet named ~not found | cannot read \d+ bytes
        too many (fields|columns) in | cannot (cast|convert) ~value | has no equivalent in encoding | missing newline
        zero date | character length limit | bytes when serialized | has na values | trailing data
        expected object or value | mixed time ?zones | not start with bom | no value and no default
        struct type ~no child | content (filter|management policy) | lower bound must be
        invalid batch\W+(field|record) | malformed (parquet|orc|avro|utf) | more than requested number of rows
        time zone displacement | test failed\. query | expectations? ~(not met|failed)
        quality (check|gate|test)s? ~fail | following tests have failed | index row ~(size|bytes) | need to escape
        schema resolution | unsupported cast from | cannot mix | cannot infer ~type | straddling object
        partial failure error | too many errors encountered
        """,
    ),
    builtin(
        "code_mistake",
        "bug",
        phrases=r"""
        column ~(does not exist|not found|cannot be resolved|is ambiguous) | unknown column | invalid column name
        no such (column|function) | operator does not exist | unrecognized name | invalid identifier
        no matching signature | must appear in the group by | ambiguous column | is undefined | name ~ not found inside
        depends on a (node|source) named | parameter validation failed | values to unpack | function not found
        found a cycle | cannot resolve ~given input columns | cannot apply operator | assertion (failure|failed)
        is of type ~but expression is of type | without a filter over column | internal exception: internal error
        current transaction is aborted | until invalid transaction is rolled back
        cannot run inside a transaction block | is required for bind parameter | busy with results for another
        unread result found | commands out of sync | correlated subquer | multiple (sql )?statements
        multiple commands into | duplicate column name | cannot adapt type | specified more than once
        no match for field ref | mismatched character | not exist on type ' | please run connect
        neither grouped nor aggregated | must be qualified with | not supported on redshift tables | accessor with
        invalid comparison between | indexer is out-of-bounds | out of bounds for axis | could not be broadcast
        function with name ~does not exist | cannot unmarshal ~into go struct | cannot perform operation: another
        expressions of type | received unknown parameter | no kernel matching
        syntax error(?! or acc|: line \d+, column) | function [\w. ]{1,60}\(~does not exist
        """,
    ),
)
