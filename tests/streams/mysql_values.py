"""Values of each of MySQL's types, and what Lakeload must make of them."""

import datetime
import random
from decimal import Decimal

TEXTS = ["''", "' a '", "'a\\0b\\\\\\n'", "'é€😀'"]
BYTES = ["''", "X'00'", "X'00FF20'", "X'410000'"]
DATES = ["'1000-01-01'", "'9999-12-31'", "'2024-02-29'", "'0001-01-01'", "'0000-00-00'", "'2026-00-00'", "'2026-10-00'"]
TIMES = ["'-838:59:59'", "'838:59:59'", "'00:00:00'", "'-00:00:00.123456'", "'-01:02:03.5'", "'25:00:59.000001'"]
INSTANTS = ["'1970-01-01 09:00:01'", "'2038-01-19 12:14:06.999999'", "'2026-10-24 08:30:00.012345'", "0"]
LABELS = ", ".join(f"'l{number}'" for number in range(300))
MEMBERS = ", ".join(f"'m{number}'" for number in range(64))


def json_values():
    draw = random.Random(1)
    doubles = [f"{draw.uniform(-9, 9):.{draw.randrange(17)}f}e{draw.randrange(-20, 20)}" for _ in range(300)]
    return [
        "'null'",
        "'\"text\"'",
        "'-7'",
        """'{"bb": [], "a": {}, "é": [true, false, null, 32768, -32769, 4294967296, 18446744073709551615]}'""",
        "JSON_ARRAY(CONVERT(X'011F7F225C2F080C0A0D09C3A9F09F9880' USING utf8mb4), '\\\\u00AB')",
        f"JSON_ARRAY({', '.join(doubles)}, -0e0, 1e15, 1e14, 1e-15, 1e-16, 5e-324, 1.7976931348623157e308)",
        "JSON_ARRAY(1.50, -0.001, 123456789012345678901234567890.5, CAST(5 AS UNSIGNED), CAST(70000 AS UNSIGNED))",
        "JSON_ARRAY(DATE '2026-10-24', TIME '-830:02:03.4', TIMESTAMP '2026-10-24 08:30:00.5', b'101', POINT(1, 2))",
        "JSON_ARRAY(CAST(REPEAT('a', 57) AS BINARY), CAST(REPEAT('b', 200) AS BINARY), CAST('' AS BINARY))",
        "JSON_OBJECT('large', REPEAT('x', 70000), 'n', JSON_ARRAY(70000, -5, REPEAT('y', 70000), true))",
    ]


def integers(name, bits, signed, unsigned):
    return {
        name: (signed, [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, -1, 0]),
        f"{name} UNSIGNED": (unsigned, [2**bits - 1, 2 ** (bits - 1), 0]),
    }


# By its declaration, a column's type in Lakeload and some values in SQL.
COLUMNS = {
    "YEAR": ("smallint", [0, 1901, 2155]),
    **integers("TINYINT", 8, "tinyint", "smallint"),
    **integers("SMALLINT", 16, "smallint", "int"),
    **integers("MEDIUMINT", 24, "int", "int"),
    **integers("INT", 32, "int", "bigint"),
    **integers("BIGINT", 64, "bigint", "decimal(20,0)"),
    "BOOLEAN": ("tinyint", [0, 1, 7]),
    "INT(8) ZEROFILL": ("bigint", [42]),
    "FLOAT": ("float", [0.1, 16777217, 3.4028234e38, 1e-45, 1.2345678, "-0e0"]),
    "FLOAT(7, 2)": ("float", [1.1, -99999.99]),
    "DOUBLE": ("double", [0.1, 1.7976931348623157e308, 5e-324, -1 / 3, 1e21]),
    "DECIMAL(10, 0)": ("decimal(10,0)", [0, -9999999999, 1000000000]),
    "DECIMAL(5, 5) UNSIGNED": ("decimal(5,5)", ["0.00001", "0.99999"]),
    "DECIMAL(38, 10)": ("decimal(38,10)", ["-" + "9" * 28 + "." + "9" * 10, "0.0000000001", "-1.5"]),
    "DECIMAL(65, 30)": ("string", ["9" * 35 + "." + "1" * 30, "-0.5", 0]),
    "BIT(1)": ("boolean", [0, 1]),
    "BIT(12)": ("binary", [0, 49, 4095]),
    "BIT(64)": ("binary", [2**64 - 1, 1]),
    "DATE": ("date", DATES),
    **{f"DATETIME({n})": ("timestamp", [*DATES, "'2026-10-24 23:59:58.987654'"]) for n in (0, 1, 4, 6)},
    **{f"TIMESTAMP({n})": ("timestamp", INSTANTS) for n in (0, 2, 3, 5, 6)},
    **{f"TIME({n})": ("string", TIMES) for n in range(7)},
    "POINT": ("binary", ["POINT(1, 2)"]),
    **dict.fromkeys(["CHAR(9)", "CHAR(255)", "VARCHAR(9)", "VARCHAR(300) COLLATE utf8mb4_bin"], ("string", TEXTS)),
    **dict.fromkeys(["TINYTEXT", "TEXT CHARSET utf8mb3", "MEDIUMTEXT", "LONGTEXT"], ("string", TEXTS)),
    "VECTOR(2)": ("binary", ["STRING_TO_VECTOR('[1, 2.5]')"]),
    **dict.fromkeys(["BINARY(4)", "VARBINARY(300)", "TINYBLOB", "LONGBLOB"], ("binary", BYTES)),
    **{f"CHAR(9) CHARSET {name}": ("string", TEXTS) for name in ("latin1", "ucs2", "utf16le", "utf32")},
    "TEXT CHARSET latin1": ("string", ["X'80819DE9FF'"]),
    "TEXT CHARSET ascii": ("string", ["'a'", "X'41E942'"]),
    "TEXT CHARSET koi8r": ("string", ["'Жук'"]),
    "TEXT CHARSET utf16": ("string", ["CONCAT('a', REPEAT('😀', 200), 'b')"]),
    **{
        f"TEXT CHARSET {name}": ("string", ["CONCAT('a\\\\~', REPEAT('日', 300), '本ｱ〜€😀')"])
        for name in ("sjis", "cp932", "ujis", "gbk", "gb18030", "big5", "euckr")
    },
    "ENUM('a', 'it''s', 'é', '')": ("string", ["'a'", "'it''s'", "'é'", "''", "'wrong'"]),
    "ENUM('é', '€') CHARSET latin1": ("string", ["'é'", "'€'"]),
    "ENUM('a', 'b') CHARSET binary": ("binary", ["'b'"]),
    f"ENUM({LABELS})": ("string", ["'l299'"]),
    "SET('a', 'é', 'c') CHARSET utf16": ("string", ["''", "'c,a'", "'a,é,c'"]),
    f"SET({MEMBERS})": ("string", ["'m0,m63'"]),
    "JSON": ("string", json_values()),
}
NAMES = [f"c{number}" for number in range(len(COLUMNS))]
ROWS = 1 + max(len(values) for _, values in COLUMNS.values())
CREATE = f"CREATE TABLE typed (id INT PRIMARY KEY, {', '.join(map(' '.join, zip(NAMES, COLUMNS, strict=True)))})"
TYPES = ["int"] + [kind for kind, _ in COLUMNS.values()]


def insert(first_id):
    """Each column has its values, and then NULL."""
    rows = [
        [first_id + row] + [(values + ["NULL"] * ROWS)[row] for _, values in COLUMNS.values()] for row in range(ROWS)
    ]
    return "SET sql_mode = ''; INSERT INTO typed VALUES " + ", ".join(f"({', '.join(map(str, row))})" for row in rows)


def expected(source):
    """The table's rows, from what another client is told. Lakeload's session is in UTC."""
    casts = {"float": "CAST({} AS DOUBLE)", "binary": "CAST({} AS BINARY)"}
    shown = [casts.get(kind, "{}").format(name) for name, kind in zip(NAMES, TYPES[1:], strict=True)]
    rows = source(f"SET time_zone = '+00:00'; SELECT id, {', '.join(shown)} FROM typed ORDER BY id", conv={})
    return [
        [value if value is None else typed(value, kind) for value, kind in zip(row, TYPES, strict=True)] for row in rows
    ]


def typed(value, kind):
    if kind in {"date", "timestamp"}:
        if "-00" in value[:10]:
            return None
        time = datetime.datetime.fromisoformat(value).replace(tzinfo=datetime.UTC)
        return time.date() if kind == "date" else time
    readers = {"string": str, "binary": bytes, "float": float, "double": float, "boolean": lambda bit: bit == b"\1"}
    return readers.get(kind, Decimal)(value)
