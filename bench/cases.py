"""What is loaded, how large it is, and how fast Lakeload is meant to be. A new shape is a row of CASES."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Column:
    name: str
    # As Lakeload spells it.
    type: str
    # DuckDB SQL over the row number `i` and this column's random number `r`.
    value: str
    null_percent: int = 0
    # Of a STRUCT, or the one element of an ARRAY, which then has no value of its own.
    children: tuple["Column", ...] = ()

    def spelled(self) -> str:
        """The whole type."""
        if self.type == "STRUCT":
            return f"STRUCT<{', '.join(f'{child.name}: {child.spelled()}' for child in self.children)}>"
        return f"ARRAY<{self.children[0].spelled()}>" if self.children else self.type


@dataclass(frozen=True)
class Case:
    name: str
    columns: tuple[Column, ...]
    rows: int
    files: int = 1
    # The ending of the files' names.
    format: str = "csv"
    # For some columns, an expression that Lakeload and DuckDB read alike. Only those two then run.
    transforms: tuple[tuple[str, str], ...] = ()
    partition_by: str = ""
    # No engine is told the columns.
    infers: bool = False
    # Lakeload has a column for what fits no other.
    rescues: bool = False
    # In every 100th row this column holds no number, and the row is to be dropped.
    spoiled: str = ""
    memory_target_mb: int = 400
    # How many times faster than the fastest peer. Without it, peers do not run.
    speed_target: float | None = 1.5
    # How many times faster a rerun is than DuckDB's load.
    rerun_target: float | None = None
    # How many times as long a load with casts and `_metadata` may take as the plain one.
    casts_target: float | None = None
    # How many times as long GROUP_BY may take on the table as DuckDB takes on its files.
    query_target: float | None = None


GROUP_BY = "SELECT city, status, count(*), sum(price), avg(discount), max(quantity) FROM t GROUP BY city, status"
SIZE_TARGET = 1.1

VOCABULARY = (
    "please leave the parcel at back door gate call before after noon customer asked for gift wrap fragile "
    "second attempt address checked invoice attached déjà größe"
)


def one_of(*choices: str, bits: int = 0) -> str:
    literals = ", ".join("'" + choice.replace("'", "''") + "'" for choice in choices)
    return f"[{literals}][1 + (r >> {bits}) % {len(choices)}]"


def words(count: int) -> str:
    return " || ' ' || ".join(one_of(*VOCABULARY.split(), bits=5 * word) for word in range(count))


CITY = one_of("Paris", "São Paulo", "Washington, D.C.", "Lagos", "東京", "Zürich", "Mumbai", "Toronto", "Oslo", "Lima")
STATUS = one_of("delivered", "delivered", "delivered", "shipped", "pending", "returned")
EMAIL = "'user' || r % 3000000 || '@' || " + one_of("example.com", "example.org", "mail.example.net", bits=30)
# Some of these need quotes: for a comma, for quotes of their own, or for a line break.
NOTE = words(4) + " || " + one_of(*[""] * 16, ", thanks", ", urgent", ' 12" box', "\nsee above", bits=40)

ORDERS = (
    Column("order_id", "BIGINT", "1000000000 + i"),
    Column("customer_id", "INT", "r % 2000000"),
    Column("ordered_at", "TIMESTAMP", "TIMESTAMP '2026-01-01' + to_seconds(i * 3 + r % 600)"),
    Column("ship_date", "DATE", "DATE '2026-01-01' + CAST(i // 28800 + r % 9 AS INT)", null_percent=8),
    Column("quantity", "INT", "1 + r % 20"),
    Column("price", "DECIMAL(10,2)", "(r % 100000) * 0.01"),
    Column("discount", "DOUBLE", "(r % 40) / 100", null_percent=30),
    Column("latitude", "DOUBLE", "(r % 180000000 - 90000000) / 1e6", null_percent=2),
    Column("is_gift", "BOOLEAN", "r % 10 = 0"),
    Column("status", "STRING", STATUS),
    Column("city", "STRING", CITY, null_percent=3),
    Column("email", "STRING", EMAIL, null_percent=5),
    Column("note", "STRING", NOTE, null_percent=25),
)

ORDERS_AS_TEXT = tuple(Column(column.name, "STRING", column.value, column.null_percent) for column in ORDERS)

READINGS = (
    Column("device_id", "INT", "r % 5000"),
    Column("read_at", "TIMESTAMP", "TIMESTAMP '2026-01-01' + to_seconds(i // 50)"),
    *(Column(f"counter_{n}", "BIGINT", f"r % {10 ** (1 + n % 9)}", null_percent=n % 3) for n in range(18)),
    *(Column(f"gauge_{n}", "DOUBLE", "(r % 2000000 - 1000000) / 1e3", null_percent=n % 5) for n in range(20)),
)

EVENTS = (
    Column("event_id", "BIGINT", "5000000000 + i"),
    Column("happened_at", "TIMESTAMP", "TIMESTAMP '2026-01-01' + to_seconds(i // 3)"),
    Column("kind", "STRING", one_of("view", "view", "click", "search", "purchase")),
    Column(
        "customer",
        "STRUCT",
        "",
        children=(
            Column("id", "BIGINT", "r % 2000000"),
            Column("email", "STRING", EMAIL, null_percent=5),
            Column("place", "STRUCT", "", children=(Column("city", "STRING", CITY), ORDERS[7])),
        ),
    ),
    Column(
        "items",
        "ARRAY",
        "",
        children=(
            Column(
                "item",
                "STRUCT",
                "",
                children=(
                    Column("sku", "STRING", "'SKU-' || r % 50000"),
                    Column("quantity", "BIGINT", "1 + r % 5"),
                    Column("price", "DOUBLE", "(r % 100000) / 100"),
                ),
            ),
        ),
    ),
    Column("is_mobile", "BOOLEAN", "r % 3 = 0"),
    Column("note", "STRING", NOTE, null_percent=60),
)

LOG_LINES = (Column("value", "STRING", f"i || ' INFO ' || {EMAIL} || ' ' || {words(8)}"),)
ORDERS_WITHOUT_DECIMAL = tuple(column for column in ORDERS if column.name != "price")
CLEAN_UP = (("city", "upper(city)"), ("email", "regexp_extract(email, '@(.+)$', 1)"))

# Each kind has values of its own, as the random number depends on the column's name.
KINDS = (ORDERS[1], ORDERS[4], ORDERS[5], ORDERS[7], ORDERS[9], ORDERS[10], ORDERS[8], ORDERS[3], ORDERS[11], ORDERS[6])


def many(count: int, null_percent: int = 0) -> tuple[Column, ...]:
    kinds = [KINDS[n % len(KINDS)] for n in range(1, count)]
    return ORDERS[0], *(
        replace(kind, name=f"{kind.name}_{n}", null_percent=null_percent or kind.null_percent)
        for n, kind in enumerate(kinds)
    )


def nest(depth: int) -> tuple[Column, ...]:
    own = Column(f"id_{depth}", "BIGINT", "r % 100000"), Column(f"state_{depth}", "STRING", STATUS, null_percent=10)
    return (*own, Column(f"level_{depth}", "STRUCT", "", children=nest(depth - 1))) if depth else own


SENTENCE = words(12) + " || " + one_of(". ", ", ", ", ", ': "see below". ', ".\n", bits=60)
NTH_SENTENCE = f"list_transform([CAST(hash(r, n) >> 1 AS BIGINT)], lambda r: {SENTENCE})[1]"
PARAGRAPHS = f"array_to_string(list_transform(range(5 + r % 20), lambda n: {NTH_SENTENCE}), '')"
REVIEWS = (ORDERS[0], ORDERS[2], Column("title", "STRING", words(5)), Column("body", "STRING", PARAGRAPHS))


def letters(first: int, count: int, length: int) -> str:
    return " || ".join(f"chr({first} + CAST((r >> {5 * n}) % {count} AS INT))" for n in range(length))


SCRIPTS = (
    ORDERS[0],
    Column("family_name", "STRING", letters(0x4E00, 2000, 3)),
    Column("street", "STRING", f"'улица ' || {letters(0x430, 32, 10)} || ', ' || r % 200"),
    Column(
        "greeting",
        "STRING",
        f"{one_of('こんにちは', 'مرحبا', 'Grüß Gott', 'नमस्ते')} || ' ' || {letters(0x1F600, 64, 2)}",
    ),
    ORDERS[10],
    ORDERS[5],
)
FLOATS = tuple(Column(f"x_{n}", "DOUBLE", f"(r / 9.2e18 - 0.5) * 1e{n - 4}") for n in range(12))
STORES = (*ORDERS, Column("store", "INT", "r % 1000"))


def as_json(columns: tuple[Column, ...]) -> tuple[Column, ...]:
    """Polars reads no JSON number as a DECIMAL."""
    return tuple(replace(column, type="DOUBLE") if "DECIMAL" in column.type else column for column in columns)


CASES = (
    Case("typed", ORDERS, rows=4_200_000, speed_target=3.0, casts_target=1.15, query_target=1.5),
    Case("strings", ORDERS_AS_TEXT, rows=4_200_000, speed_target=2.2),
    Case("small-files", ORDERS, rows=4_200_000, files=10_000, speed_target=5.0, rerun_target=5.0),
    Case("json", as_json(ORDERS), rows=2_000_000, format="json", speed_target=3.5),
    Case("parquet", ORDERS, rows=4_200_000, format="parquet", speed_target=2.0),
    Case("numeric", READINGS, rows=1_800_000),
    Case("floats", FLOATS, rows=2_000_000),
    Case("wide", many(500), rows=100_000, memory_target_mb=1000),
    Case("narrow", (ORDERS[0], ORDERS[9], ORDERS[5]), rows=15_000_000),
    Case("nulls", many(60, null_percent=95), rows=3_000_000),
    Case("long-text", REVIEWS, rows=400_000),
    Case("non-ascii", SCRIPTS, rows=4_000_000),
    Case("partitions", STORES, rows=4_200_000, partition_by="store", memory_target_mb=1000),
    Case("inference", ORDERS, rows=4_200_000, infers=True),
    Case("rescue", ORDERS, rows=4_200_000, rescues=True),
    Case("bad-rows", ORDERS, rows=4_200_000, spoiled="quantity"),
    Case("transform", ORDERS, rows=4_200_000, transforms=CLEAN_UP),
    Case("nested-json", EVENTS, rows=1_600_000, format="json"),
    Case("sparse-json", as_json(many(200, null_percent=95)), rows=1_000_000, format="json"),
    Case("deep-json", nest(10), rows=800_000, format="json"),
    Case("gzip", ORDERS, rows=4_200_000, format="csv.gz"),
    Case("avro", ORDERS_WITHOUT_DECIMAL, rows=4_200_000, format="avro"),
    Case("orc", ORDERS, rows=4_200_000, format="orc"),
    Case("text", LOG_LINES, rows=5_000_000, format="txt"),
    # No peer reads XML.
    Case("xml", ORDERS, rows=1_500_000, format="xml", speed_target=None),
    Case("5gb", ORDERS, rows=42_000_000),
)
