"""Opening a Parquet file for Arrow, and saying truly why one cannot be read.

`leaf_columns` and `read_group` are the only users of pyarrow's undocumented `ParquetFile.reader`.
"""

import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import IO, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from daskclust.errors import InputError
from daskclust.formatting import display
from daskclust.io.tables.table import File

Int96Unit = Literal["ns", "us", "ms"]

READ_BUFFER = 4 << 20
# Arrow raises the same types of error for damage as for what it cannot do, so only its words tell them apart.
UNSUPPORTED = re.compile(r"not (yet )?(implemented|supported)|unsupported|not built|size limit|crypt|overflow", re.I)


@contextmanager
def opened(file: File) -> Iterator[IO[bytes]]:
    """Open a file for Arrow. Bytes that do not decode become an error that names the file."""
    storage, name = file.storage, display(file.path)
    with storage.open(file.path, "rb") as handle:
        try:
            yield handle
        except (pa.ArrowException, OSError) as error:
            from_storage = isinstance(error, OSError) and (error.errno or type(error) is not OSError)
            if from_storage or isinstance(error, MemoryError):
                raise
            cause = str(error).strip()
            if isinstance(error, NotImplementedError | pa.ArrowCapacityError) or UNSUPPORTED.search(cause):
                raise InputError(f"{name} uses a Parquet feature that is unsupported ({cause})") from error
            raise InputError(f"{name} is corrupt or cut short ({cause}). {_remedy(file)}") from error
        except ValueError as error:
            if storage.is_web and re.search("range requests|Cannot seek", str(error)):
                raise no_ranges_error(file) from error
            raise


def parquet_file(
    handle: IO[bytes],
    int96_unit: Int96Unit,
    as_dictionaries: Collection[int] = (),
    metadata: pq.FileMetaData | None = None,
    buffer_size: int = READ_BUFFER,
) -> pq.ParquetFile:
    return pq.ParquetFile(
        handle,
        metadata=metadata,
        read_dictionary=list(as_dictionaries) or None,
        buffer_size=buffer_size,
        pre_buffer=False,
        coerce_int96_timestamp_unit=int96_unit,
        page_checksum_verification=True,
    )


def leaf_columns(parquet: pq.ParquetFile) -> list[str]:
    """For each of Parquet's leaves, the column that it lies in. The public path is ambiguous if names hold dots."""
    return [path[0] for path in parquet.reader.column_paths]


def read_group(parquet: pq.ParquetFile, group: int, leaves: list[int], batch_rows: int) -> Iterator[pa.RecordBatch]:
    """One row group at a time, since a batch that spans two fails on nested dictionaries."""
    return parquet.reader.iter_batches(batch_rows, [group], leaves, use_threads=False)


def read_leaves(parquet: pq.ParquetFile, group: int, leaves: list[int], batch_rows: int) -> Iterator[list[pa.Array]]:
    """For each batch, the leaves' values with no nesting. The rest of a map comes too: it cannot be read in part."""
    units = [leaf.path.partition(".key_value.")[0] for leaf in parquet.schema]
    wanted = {units[leaf] for leaf in leaves}
    for batch in read_group(parquet, group, [leaf for leaf, unit in enumerate(units) if unit in wanted], batch_rows):
        yield list(_flattened(batch.columns))


def no_ranges_error(file: File) -> InputError:
    return InputError(
        f"the server of {display(file.path)} does not serve ranges of a file, which reading Parquet needs. "
        "Download the file, and give its local path"
    )


def not_parquet_error(file: File, head: bytes) -> InputError:
    path = display(file.path)
    if head.startswith(b"PARE"):
        return InputError(f"{path} is encrypted Parquet, which is unsupported. Give a decrypted copy")
    if file.table is None and (".csv" in path.lower() or ".tsv" in path.lower() or _is_text(head)):
        target = posixpath.basename(path).partition(".")[0] + ".parquet"
        return InputError(
            f"{path} is text, such as CSV, not Parquet. Move it out of the input, or convert it in Python: "
            f"import pandas; pandas.read_csv({path!r}).to_parquet({target!r})"
        )
    for magic, name in {b"ORC": "ORC", b"Obj\x01": "Avro", b"ARROW1": "Arrow IPC"}.items():
        if head.startswith(magic):
            return InputError(f"{path} is {name}, which is unsupported. Convert it to Parquet")
    return InputError(f"{path} is not a Parquet file, or is corrupt. {_remedy(file)}")


def _flattened(arrays: list[pa.Array]) -> Iterator[pa.Array]:
    for array in arrays:
        if pa.types.is_struct(array.type):
            yield from _flattened(array.flatten())
        elif pa.types.is_nested(array.type):
            yield from _flattened([array.values])
        else:
            yield array


def _is_text(head: bytes) -> bool:
    return b"\n" in head and b"\0" not in head


def _remedy(file: File) -> str:
    return "Repair its table" if file.table else "Rewrite it, or move it out of the input"
