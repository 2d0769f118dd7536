"""Spark's own copy of the schema. Spark trusts it over the file, and only it knows of vectors and intervals."""

import json
from collections.abc import Sequence

import pyarrow as pa

SPARK = b"org.apache.spark.sql.parquet.row.metadata"
SPARK_TYPES = {  # Those of the columns that daskclust adds or widens.
    pa.int16(): "short",
    pa.int32(): "integer",
    pa.int64(): "long",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.string(): "string",
}


def merged_spark(texts: Sequence[bytes | None]) -> bytes | None:
    """The columns on whose type all the files agree, if Spark wrote them all."""
    if not all(texts):
        return None
    fields: dict[str, dict] = {}
    disputed = set()
    for text in filter(None, dict.fromkeys(texts)):
        for field in json.loads(text).get("fields", []):
            if fields.setdefault(field["name"], field)["type"] != field["type"]:
                disputed.add(field["name"])
    agreed = [field for name, field in fields.items() if name not in disputed]
    return json.dumps({"type": "struct", "fields": agreed}).encode() if agreed else None


def spark_for_output(text: bytes, schema: pa.Schema) -> bytes | None:
    """The same with every column of `schema`. Spark would hide one that is left out, so then there is none."""
    known = {field["name"]: field for field in json.loads(text)["fields"]}
    fields = []
    for field in schema:
        if field.name not in known and field.type not in SPARK_TYPES:
            return None
        own = known.get(field.name) or {"name": field.name, "type": SPARK_TYPES[field.type], "metadata": {}}
        fields.append(own | {"nullable": True})
    return json.dumps({"type": "struct", "fields": fields}).encode()
