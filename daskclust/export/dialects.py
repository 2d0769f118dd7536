"""How each SQL dialect spells what a query needs. This imports nothing heavy, so that --help is quick."""

import csv
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from daskclust.errors import InputError

TimeKind = Literal["date", "timestamp", "time"]
BACKSLASHED = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\0": "\\u0000"}


@dataclass(frozen=True)
class Dialect:
    """In a template, `{x}` stands for an expression."""

    title: str
    double: str
    """The name of the type."""
    microseconds: Mapping[TimeKind, str]
    """Templates for the time since 1970, or since midnight. A timestamp with no zone counts as UTC."""
    item: str
    """A template for a list's item, counted `{from_0}` or `{from_1}`, that gives null past the end."""
    escapes: Mapping[str, str]
    """For characters in a string."""
    name_quote: str
    name_escapes: Mapping[str, str]
    hiding: Literal["EXCLUDE", "EXCEPT", "struct", "lateral"]
    """How a query keeps its working columns out of the result."""
    wide_integer: str = "DECIMAL(38, 0)"
    without_nan: str = "NULLIF({x}, CAST('NaN' AS {double}))"
    boolean_as_number: str = "{x}"
    """A template that readies a boolean for a cast to `double`, and leaves a number its value."""
    escape_prefix: str = ""
    """What must stand before a string that has escapes."""
    barred_in_names: tuple[str, ...] = ("\0",)

    def name(self, name: str) -> str:
        if not name or any(barred in name for barred in self.barred_in_names):
            raise InputError(f"{self.title} cannot hold the name {name!r}. Rename it")
        return self.name_quote + name.translate(str.maketrans(dict(self.name_escapes))) + self.name_quote

    def table(self, path: str) -> str:
        """Dots part a schema from its table, unless they are between double quotes."""
        try:
            (parts,) = csv.reader([path], delimiter=".", strict=True)
        except csv.Error:
            parts = []
        if not parts or not all(parts):
            raise InputError(f'{path!r} is not the name of a table, as sales, shop.sales and shop."sales.2024" are')
        return ".".join(map(self.name, parts))

    def text(self, text: str) -> str:
        escaped = text.translate(str.maketrans(dict(self.escapes)))
        literal = f"{self.escape_prefix if escaped != text else ''}'{escaped}'"
        if "\0" in literal:
            raise InputError(f"{self.title} cannot hold the NUL character in {text!r}")
        return literal

    def value(self, value: str | bool | int | float) -> str:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, float):
            return double(value) if math.isfinite(value) else self.as_double(f"'{value}'")
        return str(value).upper()

    def as_double(self, expression: str) -> str:
        return f"CAST({expression} AS {self.double})"


def double(value: float) -> str:
    """With every digit, and with an exponent: without one it would be read as a decimal."""
    text = repr(float(value))
    return text if "e" in text else f"{text.removesuffix('.0')}e0"


def _through_text(text_type: str) -> str:
    """For a dialect that cannot cast a boolean to a float."""
    text = f"CAST({{x}} AS {text_type})"
    return f"CASE {text} WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {text} END"


# A cast between Spark's two kinds of timestamp would go by the session's zone.
SPARK_MICROSECONDS = (
    "IF(TYPEOF({x}) = 'timestamp', UNIX_MICROS(CAST({x} AS TIMESTAMP)), "
    "CAST(CAST({x} AS TIMESTAMP_NTZ) - TIMESTAMP_NTZ '1970-01-01 00:00:00' AS DECIMAL(20, 6)) * 1000000)"
)

DIALECTS = {
    "duckdb": Dialect(
        title="DuckDB",
        double="DOUBLE",
        microseconds=dict.fromkeys(("date", "timestamp", "time"), "EPOCH_US({x})"),
        item="{x}[{from_1}]",
        escapes={"'": "''", "\r": "' || CHR(13) || '", "\n": "' || CHR(10) || '", "\0": "' || CHR(0) || '"},
        name_quote='"',
        name_escapes={'"': '""'},
        hiding="EXCLUDE",
    ),
    "spark": Dialect(
        title="Spark",
        double="DOUBLE",
        microseconds=dict.fromkeys(("date", "timestamp"), SPARK_MICROSECONDS),
        item="TRY_ELEMENT_AT({x}, {from_1})",
        escapes=BACKSLASHED | {"$": "\\u0024"},  # Spark replaces ${...} with a setting, even between quotes.
        name_quote="`",
        name_escapes={"`": "``"},
        hiding="struct",  # EXCEPT came only with Spark 4.
        barred_in_names=("\0", "${"),
    ),
    "postgres": Dialect(
        title="PostgreSQL",
        double="DOUBLE PRECISION",
        microseconds=dict.fromkeys(("date", "timestamp", "time"), "EXTRACT(EPOCH FROM {x}) * 1000000"),
        item="{x}[{from_1}]",
        escapes=BACKSLASHED | {"'": "''", "\0": "\0"},
        name_quote='"',
        name_escapes={'"': '""'},
        hiding="lateral",
        boolean_as_number=_through_text("TEXT"),
        escape_prefix="E",  # A backslash in a plain string means what the server's settings say.
    ),
    "bigquery": Dialect(
        title="BigQuery",
        double="FLOAT64",
        microseconds={
            "date": "UNIX_MICROS(CAST({x} AS TIMESTAMP))",
            "timestamp": "UNIX_MICROS(CAST({x} AS TIMESTAMP))",
            "time": "TIME_DIFF({x}, TIME '00:00:00', MICROSECOND)",
        },
        item="{x}[SAFE_OFFSET({from_0})]",
        escapes=BACKSLASHED,
        name_quote="`",
        name_escapes=BACKSLASHED | {"`": "\\`"},
        hiding="EXCEPT",
        wide_integer="NUMERIC",
        without_nan="IF(IS_NAN({x}), NULL, {x})",
        boolean_as_number=_through_text("STRING"),
    ),
    "snowflake": Dialect(
        title="Snowflake",
        double="DOUBLE",
        microseconds={
            "date": "DATE_PART(EPOCH_MICROSECOND, CAST({x} AS TIMESTAMP_NTZ))",
            "timestamp": "DATE_PART(EPOCH_MICROSECOND, {x})",
            "time": "DATEDIFF(MICROSECOND, CAST('00:00:00' AS TIME), {x})",
        },
        item="GET({x}, {from_0})",
        escapes=BACKSLASHED,
        name_quote='"',
        name_escapes={'"': '""'},
        hiding="EXCLUDE",
        boolean_as_number=_through_text("VARCHAR"),
    ),
}
