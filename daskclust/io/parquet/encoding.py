"""How tables are written to a Parquet file: its schema, and which columns get dictionaries."""

import base64
import re
from collections.abc import Mapping
from typing import IO, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from daskclust.engine.blocks import distinct_sorted
from daskclust.io.arrays import to_arrow, to_numpy
from daskclust.io.arrow_types import has_dictionary
from daskclust.io.parquet.metadata import for_output

ARROW_SCHEMA = b"ARROW:schema"
PROBE_ROWS = 4096  # On which floats are judged. Trying a dictionary in vain is most of the cost of writing them.
# Arrow takes statistics, and looks whether a page is full, once a batch. These are its own page size and batch.
PAGE_BYTES, MIN_BATCH_ROWS = 1 << 20, 1024


class Encoding(NamedTuple):
    schema: pa.Schema
    """As readers will see it."""
    coded: pa.Schema
    """As the tables have it. Text that comes as a dictionary is written so, which spares hashing it."""
    options: dict[str, Any]

    @classmethod
    def of(cls, table: pa.Table, texts: Mapping[str, pa.DataType], options: Mapping[str, Any]) -> Self:
        """For tables like this one. `texts` gives the true types of the columns that may be coded."""
        fields = (field.with_type(texts.get(field.name, field.type)) for field in table.schema)
        schema = for_output(pa.schema(fields, table.schema.metadata))
        has_nested_text = any(
            pa.types.is_nested(kind) and re.search("string|binary", str(kind)) for kind in schema.types
        )
        largest = max(column.nbytes for column in table.columns)
        chosen = {
            "use_dictionary": has_nested_text or [name for name in schema.names if _may_repeat(table[name])],
            "write_batch_size": max(PAGE_BYTES * len(table) // (largest or 1), MIN_BATCH_ROWS),
        }
        return cls(schema, pa.schema(map(pa.Field.with_type, schema, table.schema.types)), {**options, **chosen})

    def open(self, sink: IO[bytes]) -> pq.ParquetWriter:
        writer = pq.ParquetWriter(sink, self.coded, store_schema=False, **self.options)
        stored = {ARROW_SCHEMA: base64.b64encode(self.schema.serialize())}
        writer.add_key_value_metadata((self.schema.metadata or {}) | stored)
        return writer

    def write(self, writer: pq.ParquetWriter, table: pa.Table) -> None:
        columns = [
            column if column.type == kind else _without_unused(column.combine_chunks())
            for column, kind in zip(table.columns, self.schema.types, strict=True)
        ]
        table = pa.Table.from_arrays(columns, schema=table.schema)
        # One row group holds one dictionary, and the union of several could outgrow a user's own type of index.
        for rows in table.to_batches() if any(map(has_dictionary, self.schema.types)) else [table]:
            writer.write(rows)


def _without_unused(coded: pa.DictionaryArray) -> pa.DictionaryArray:
    """Arrow writes a dictionary whole. It would carry the text of other rows, and of those that were filtered out."""
    is_used = np.zeros(len(coded.dictionary), bool)
    is_used[to_numpy(coded.indices.drop_null())] = True
    if is_used.all():
        return coded
    places = to_arrow(is_used.cumsum(dtype=np.int32) - 1).take(coded.indices)
    return pa.DictionaryArray.from_arrays(places, coded.dictionary.filter(to_arrow(is_used)), safe=False)


def _may_repeat(column: pa.ChunkedArray) -> bool:
    if not pa.types.is_floating(column.type):
        return True
    values = to_numpy(column[:PROBE_ROWS].drop_null())
    return 2 * len(distinct_sorted(values)) < len(values)
