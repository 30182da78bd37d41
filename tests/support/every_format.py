"""The same three rows, of which the last is bad, in each format that is not plain CSV."""

import io

import fastavro
import pyarrow as pa
from pyarrow import orc

from tests.support.wrapping import zipped

ROWS = [{"id": "1", "amount": "2.50"}, {"id": "2", "amount": "3.25"}, {"id": "3", "amount": "none"}]
COLUMNS = {"id": {"type": "int"}, "amount": {"type": "decimal(9,2)"}}


def every_format(vendor):
    """For each file's name, its bytes, its structure and its columns."""
    lines = "".join(f"{row['id']},{row['amount']}\n" for row in ROWS)
    fields = [{"name": name, "type": "string"} for name in COLUMNS]
    fastavro.writer(avro := io.BytesIO(), {"type": "record", "name": "Row", "fields": fields}, ROWS, codec="deflate")
    orc.write_table(pa.Table.from_pylist(ROWS), stripes := io.BytesIO())
    xml = "".join(f'<row id="{row["id"]}"><amount>{row["amount"]}</amount></row>' for row in ROWS)
    archive = zipped({"rows.csv": f"id,amount\n{lines}", "readme.txt": "Hello"})
    widths = {"id": COLUMNS["id"] | {"width": 1}, "amount": COLUMNS["amount"] | {"width": 4}}
    ebcdic = lines.replace(",", "").replace("\n", "").encode("cp037")
    return {
        "a.avro": (avro.getvalue(), {}, COLUMNS),
        "a.orc": (stripes.getvalue(), {}, COLUMNS),
        "a.xml": (f"<rows>{xml}</rows>".encode(), {}, COLUMNS),
        "a.dat": (ebcdic, {"format": "fixed", "encoding": "cp037"}, widths),
        "a.zip": (archive, {"member": "*.csv"}, COLUMNS),
        "a.zip.pgp": (vendor.encrypt(archive), {"member": "*.csv", "decrypt_conn_id": "pgp"}, COLUMNS),
    }
