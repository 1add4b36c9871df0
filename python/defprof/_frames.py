"""From the output of `-format typed` to a DataFrame. No type is guessed from a value."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas

# Integers are nullable in every report, so that a column's dtype does not depend on its rows.
_DTYPES = {"text": "string", "integer": "Int64", "real": "float64", "boolean": "bool"}


def parse(output: bytes) -> pandas.DataFrame:
    # A program that only marks regions need not have it, or wait for it.
    import pandas

    # One call of the parser is several times faster than one a line.
    columns, *rows = json.loads(b"[" + output.rstrip(b"\n").replace(b"\n", b",") + b"]")
    return pandas.DataFrame(
        {
            name: pandas.Series([row[index] for row in rows], dtype=_DTYPES.get(kind, "object"))
            for index, (name, kind) in enumerate(columns.items())
        }
    )
