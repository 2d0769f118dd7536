"""The key-value metadata of several files as that of one table, and of that table once it is labelled."""

from collections.abc import Sequence

import pyarrow as pa

from daskclust.io.geometry_columns import without_mark
from daskclust.io.parquet.footers import Footer
from daskclust.io.parquet.geo_metadata import GEO, geo_for_output, merged_geo
from daskclust.io.parquet.pandas_metadata import PANDAS, RangeIndex, merged_pandas, pandas_for_output, with_range_index
from daskclust.io.parquet.spark_metadata import SPARK, merged_spark, spark_for_output

# Other writers' copies of the schema. Left in the output, they would hide the new columns from those tools.
STALE = (b"parquet.avro.schema", b"avro.schema", b"iceberg.schema", b"huggingface")


def common_metadata(footers: Sequence[Footer], schema: pa.Schema, indexes: Sequence[RangeIndex]) -> dict[bytes, bytes]:
    """What all the files agree on, and what can be merged. `indexes` are those that `schema` has as columns."""
    first = footers[0]
    # Files that are alike share these objects.
    kinds = list({(id(footer.schema), id(footer.metadata)): footer for footer in footers}.values())
    agreed = {
        key: value
        for key, value in first.metadata.items()
        if key not in STALE and all(footer.metadata.get(key) == value for footer in kinds)
    }
    pandas = merged_pandas([(own.schema, own.metadata.get(PANDAS)) for own in kinds], schema, indexes)
    if pandas and len(footers) == 1 and first.range_index and not indexes:
        pandas = with_range_index(pandas, first.range_index, first.n_rows)
    merged = agreed | {
        PANDAS: pandas,
        GEO: merged_geo([(footer.file.path, footer.metadata.get(GEO)) for footer in kinds]),
        SPARK: merged_spark([footer.metadata.get(SPARK) for footer in kinds]),
    }
    return {key: value for key, value in merged.items() if value is not None}


def for_output(schema: pa.Schema) -> pa.Schema:
    """The schema of the labelled rows, with metadata that covers just their columns, added ones too."""
    metadata = dict(schema.metadata or {})
    if PANDAS in metadata:
        metadata[PANDAS] = pandas_for_output(metadata[PANDAS], schema)
    if GEO in metadata and (geo := geo_for_output(metadata.pop(GEO), schema.names)):
        metadata[GEO] = geo
    if SPARK in metadata and (spark := spark_for_output(metadata.pop(SPARK), schema)):
        metadata[SPARK] = spark
    return pa.schema(map(without_mark, schema), metadata)
