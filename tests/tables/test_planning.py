"""Statements whose plans could outgrow their text. Each runs under a cap on memory and processor time."""

import resource

import pytest


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


@pytest.fixture
def values(lakeload, monkeypatch):
    monkeypatch.setenv("LAKELOAD_THREADS", "2")
    return lambda script: [tuple(row.values()) for row in lakeload.sql(script, preexec_fn=cap)]


def chain(step, count, first="SELECT 1 AS a"):
    steps = "".join(f", c{n + 1} AS ({step.format(f'c{n}')})" for n in range(count))
    return f"WITH c0 AS ({first}){steps} SELECT * FROM c{count}"


def aliases(step, count):
    return "id AS a0" + "".join(f", {step.format(f'a{n}')} AS a{n + 1}" for n in range(count))


SELF_JOIN = "SELECT x.a FROM {0} x JOIN {0} y ON x.a = y.a"


def test_random_values_are_drawn_once(values):
    halves = "SELECT count(*) AS n, count(DISTINCT id) FROM (FROM_C WHERE r < .5 UNION ALL FROM_C WHERE r >= .5)"
    halves, drawn = halves.replace("FROM_C", "SELECT id FROM c"), "SELECT id, rand() AS r FROM range(10000)"
    assert values(f"WITH c AS ({drawn}) {halves}") == [(10000, 10000)]
    assert values(f"CREATE VIEW c AS {drawn}; {halves}") == [(10000, 10000)]
    for query in (
        "WITH c AS (SELECT uuid() AS u) SELECT a.u = b.u FROM c a, c b",
        "WITH c AS (SELECT uuid() AS u), d AS (TABLE c) SELECT u = (SELECT u FROM d) FROM c",
        "WITH c(u) AS (SELECT (SELECT uuid())) SELECT EXISTS (SELECT 1 FROM c WHERE u = o.u) FROM c o",
        "SELECT u = v FROM (SELECT uuid() AS u, u AS v)",
        "SELECT u = v FROM (SELECT count(*), uuid() AS u, u AS v FROM range(5))",
        "SELECT bool_and(u = v) FROM (SELECT explode(array(1, 2)), uuid() AS u, lower(u) AS v)",
        "SELECT bool_and(r < .5) FROM (SELECT rand() AS r FROM range(999) GROUP BY id HAVING r < .5)",
        "SELECT bool_and(r < .5) FROM (SELECT rand() AS r FROM range(999) QUALIFY r < .5 AND count(*) OVER () > 0)",
    ):
        assert values(query) == [(True,)], query


def test_a_common_table_can_use_the_row_around_it(values):
    inner = "WITH c AS (SELECT count(*) AS n FROM range(5) r WHERE r.id < o.id) SELECT a.n + b.n FROM c a, c b"
    assert values(f"SELECT ({inner}) FROM range(3) o ORDER BY id") == [(0,), (2,), (4,)]


def test_a_shared_table_keeps_its_own_conditions_first(values):
    numbers = "SELECT s, rand() AS r FROM VALUES ('1'), ('x'), ('7') t(s) WHERE s <> 'x'"
    query = "SELECT s FROM c WHERE int(s) < 5 UNION ALL SELECT s FROM c WHERE int(s) > 5 ORDER BY s"
    assert values(f"WITH c AS ({numbers}) {query}") == [("1",), ("7",)]


def test_conditions_skip_files_through_common_tables(lakeload, values):
    lakeload.sql("CREATE TABLE t PARTITIONED BY (p) AS SELECT id AS p, id AS n FROM range(3)")
    for file in lakeload.location("t").glob("p=2/*"):
        file.unlink()
    twice = "WITH c AS (TABLE t) SELECT n FROM c WHERE p = 0 UNION ALL SELECT n FROM c WHERE p = 1 ORDER BY n"
    assert values(twice) == [(0,), (1,)]
    assert values("WITH c AS (SELECT *, rand() FROM t), d AS (TABLE c) SELECT n FROM d WHERE p = 1") == [(1,)]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (SELF_JOIN, 1),
        ("SELECT a FROM {0} UNION SELECT a FROM {0}", 1),
        ("SELECT a + (SELECT max(a) FROM {0}) AS a FROM {0}", 2**50),
        ("SELECT a + a AS a FROM {0}", 2**50),
    ],
)
def test_chains_of_common_tables(values, step, expected):
    assert values(chain(step, 50, "SELECT id AS a FROM range(1, 2)") + " WHERE a > 0") == [(expected,)]


def test_views_over_views(values):
    views = "".join(f"CREATE VIEW v{n + 1} AS {SELF_JOIN.format(f'v{n}')};" for n in range(40))
    assert values(f"CREATE VIEW v0 AS SELECT 1 AS a; {views} TABLE v40") == [(1,)]


def test_aliases_of_aliases(values):
    query = f"SELECT a60 FROM (SELECT {aliases('{0} + {0}', 60)} FROM range(2)) WHERE a60 > 0"
    assert values(query) == [(2**60,)]


def test_long_conditions(values):
    numbers = range(5, 10_000)
    count = "SELECT count(*) FROM range(1, 9) WHERE "
    assert values(count + " OR ".join(f"id = {n}" for n in numbers)) == [(4,)]
    assert values(count + " AND ".join(f"id <> {n}" for n in numbers)) == [(4,)]
    assert values(count + f"id IN ({', '.join(map(str, numbers))})") == [(4,)]
    assert values(count + f"CASE {' '.join(f'WHEN id = {n} THEN true' for n in numbers)} END") == [(4,)]


def test_a_long_condition_keeps_null_and_its_order(values):
    ids = "FROM (SELECT nullif(id, 0) - 1 AS id FROM range(4)) ORDER BY id"
    assert values(f"SELECT {' OR '.join(f'id = {n}' for n in range(2, 500))} AS b {ids}") == [
        (None,),
        (False,),
        (False,),
        (True,),
    ]
    guarded = " AND ".join(["id <> 0", *(f"{n} / id > 1" for n in range(2, 500))])
    assert values(f"SELECT {guarded} AS b {ids}") == [(None,), (False,), (True,), (False,)]


def joined(count):
    return "SELECT 1 AS a FROM range(1)" + ", range(1)" * count


TOO_COMPLEX = {
    "nested": chain(SELF_JOIN, 300),
    "correlated": f"SELECT ({chain(SELF_JOIN, 40, 'SELECT o.id AS a')}) FROM range(1) o",
    "grouped aliases": f"SELECT {aliases('{0} + {0}', 40)} FROM range(1) GROUP BY id",
    "types": f"SELECT {aliases('struct({0}, {0})', 40)} FROM range(1)",
    "columns": chain("SELECT *, * FROM {0}", 40),
    "joins": f"SELECT 1 FROM ({joined(150)}), ({joined(150)})",
    "subqueries": "SELECT " + ", ".join(f"(SELECT {n})" for n in range(2001)),
    "repeated operands": "SELECT " + "(" * 40 + "id > 0" + " AND id / 2 > 0 OR 1 / id > 1)" * 40 + " FROM range(1)",
}


@pytest.mark.parametrize("name", TOO_COMPLEX)
def test_a_statement_past_a_limit_is_refused(lakeload, name):
    assert "[STATEMENT_TOO_COMPLEX]" in lakeload.error(TOO_COMPLEX[name], preexec_fn=cap)
