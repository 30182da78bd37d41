"""Wording that settles the matter whatever else the message holds, because the rest is the user's own text."""

from airflow_provider_healthcheck.core.errors.rules.rule import builtin

RULES = (
    builtin(
        "airflow_outage",
        "unavailable",
        phrases=r"api server error: \{'status code': (none|5\d\d)",
        advice="Airflow's own API server or database did not answer. Try again; if it lasts, read that server's log.",
    ),
    builtin("airflow_refusal", "other", phrases=r"api server error: \{'status code': 4\d\d"),
    builtin("variable_missing", "config", phrases=r"variable \S+( \S+){0,5} (does not exist|not found)"),
    builtin("key_passphrase", "config", phrases="private key is (not )?encrypted"),
    builtin("fetch_failed", "connection", phrases="type error: (fetch failed|failed to fetch)"),
    builtin("catalog_race", "conflict", phrases=r"unique constraint \W*pg (type|class|namespace|extension|proc) "),
    builtin("lossy_cast", "bad_data", phrases="cannot safely cast"),
    builtin(
        "python_bug",
        "bug",
        codes="""
        builtin:NameError builtin:UnboundLocalError builtin:AttributeError builtin:TypeError builtin:KeyError
        builtin:IndexError builtin:ZeroDivisionError builtin:SyntaxError builtin:IndentationError builtin:TabError
        builtin:RecursionError builtin:NotImplementedError builtin:StopIteration builtin:AssertionError
        builtin:ReferenceError
        """,
        phrases=r"""
        object (has no attribute|does not support|cannot be interpreted) | has no attribute ' | expected \w+ instance,
        object is not (subscriptable|callable|iterable) | name '[^']*' is not defined | referenced before assignment
        cannot access local variable | unexpected keyword argument | got multiple values for (keyword )?argument
        unsupported operand type | required (positional|keyword-only) argument | positional arguments? but
        not supported between instances | list index out of range | tuple index out of range | unhashable type
        can only concatenate | maximum recursion depth | is not json serializable | cannot unpack non-iterable
        truth value of an? ~ is ambiguous | cannot pickle | not all arguments converted
        invalid arguments were passed to | missing keyword argument | not found in axis | substring not found
        is not in list | event loop is (closed|already running) | object of type '~has no len
        is an invalid keyword argument | bytes-like object is required
        argument (\d |'\w+' )?must be (an? )?(str|int|bytes|real|callable|sequence|type) | object must be str
        only accepts keyword | expected (str|string|bytes)\b~(bytes-like|path ?like) | argument of type '~is not
        cannot instantiate abstract | offset-naive and offset-aware | format (character|specifier)
        arguments for format string | operation on closed file | running event loop | no current event loop
        daemonic processes | only works in main thread | created in a thread can only | bad operand type
        cannot multiply sequence | cannot be used in 'await' | method signature | float division by zero
        modulo by zero | nil pointer dereference | indices must be | unsupported format string | unbound method
        descriptor '\w+' (requires|for) | must be real number | number is required, not | unsupported type for timedelta
        update sequence element | replacement index \d | changed (size )?during iteration | tz-naive | not '?none type
        """,
    ),
    builtin(
        "missing_module",
        "bug",
        codes="builtin:ModuleNotFoundError builtin:ImportError",
        phrases="no module named | cannot import name",
        advice="A package is missing or the wrong version. Fix the import, or install it where the task runs.",
    ),
    builtin(
        "sql_syntax",
        "bug",
        phrases=r"""
        syntax error at or near | error in your sql syntax | incorrect syntax near | parse syntax error
        syntax error line \d | mismatched input | no viable alternative at input | extraneous input
        syntax error: (unexpected|expected|unclosed|illegal|missing)~ at \[\d | near "[^"]*": syntax error
        """,
    ),
    builtin(
        "value_does_not_fit",
        "bad_data",
        phrases="""
        invalid input (syntax|value) for | invalid literal for | values? (were|was|is|are) not valid
        could not convert (string|value|['"]) | value too long for | data too long for | would be truncated
        out of range value for column | incorrect (string|integer|decimal|double|date|datetime|time) value
        does not match format | conversion failed when converting | codec cannot (de|en)code
        invalid byte sequence for encoding | numeric value ~ is not recognized | timestamp '~ is not recognized
        date '~ is not recognized | boolean value '~ is not recognized | invalid isoformat string
        unknown (datetime )?string format | invalid (timestamp|date|datetime|numeric value):
        """,
    ),
    builtin(
        "constraint_broken",
        "bad_data",
        side="destination",
        phrases=r"""
        violates (not-null|unique|foreign key|check|exclusion) constraint | duplicate entry '
        violation of (primary|unique) key | cannot insert (duplicate key|the value null|null into)
        """,
    ),
)
