"""Runs an emulator on DuckDB, which is kept from downloading extensions: ``python emulators.py NAME PORT``."""

import sys
import traceback

import duckdb

LOOPBACK = "127.0.0.1"
_connect = duckdb.connect


def _connect_offline(*arguments, config=None, **options):
    return _connect(*arguments, config={**(config or {}), "autoinstall_known_extensions": False}, **options)


def snowflake(port):
    import uvicorn
    from fakesnow import transforms
    from fakesnow.server import app
    from sqlglot import exp
    from starlette.middleware.base import BaseHTTPMiddleware
    from starlette.responses import JSONResponse

    async def failing_at_once(request, answer):
        """The connector would retry a status of 500 for ever."""
        try:
            if (response := await answer(request)).status_code < 500:
                return response
        except Exception:
            traceback.print_exc()
        return JSONResponse({"success": False, "code": "000603", "message": "fakesnow broke: see its log.", "data": {}})

    def reading_hex(node, to_decimal=transforms.to_decimal):
        if isinstance(node, exp.ToNumber) and set(node.text("format")) == {"X"}:
            return exp.cast(exp.DPipe(this=exp.Literal.string("0x"), expression=node.this), "bigint")
        return to_decimal(node)

    # fakesnow has no TO_NUMBER with a format, turns an RTRIM of given characters into a TRIM, and adds up as floats.
    transforms.to_decimal = reading_hex
    transforms.trim_cast_varchar = transforms.numeric_agg_implicit_cast = lambda node, *_: node
    app.add_middleware(BaseHTTPMiddleware, dispatch=failing_at_once)
    uvicorn.run(app, host=LOOPBACK, port=int(port))


def bigquery(port):
    from bqemulator.cli import main
    from bqemulator.storage.engine import DuckDBEngine

    # These would download extensions for geography and Avro, which no scenario uses.
    DuckDBEngine._load_spatial = DuckDBEngine._load_format_extensions = lambda self: None
    main(["start", "--rest-host", LOOPBACK, "--rest-port", port, "--grpc-host", LOOPBACK, "--grpc-port", "0"])


if __name__ == "__main__":
    duckdb.connect = _connect_offline
    {"snowflake": snowflake, "bigquery": bigquery}[sys.argv[1]](sys.argv[2])
