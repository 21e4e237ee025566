"""XML against Python's ElementTree."""

import bz2
import gzip
import os
import random
import re
from collections import Counter
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

import pytest
from readers import corpus_files, delta_rs_rows, inserted, table_rows
from test_history import load as load_folder


def load(row_tag="r", options=""):
    return (
        "CREATE TABLE IF NOT EXISTS t; COPY INTO t FROM 'in' FILEFORMAT = XML "
        f"FORMAT_OPTIONS ('rowTag' = '{row_tag}'{options}) COPY_OPTIONS ('mergeSchema' = 'true')"
    )


def leaves_of_element(element, path=()):
    for name, value in element.attrib.items():
        yield (*path, "_" + name), value.strip()
    for text in (element.text, *(child.tail for child in element)):
        yield path, (text or "").strip()
    for child in element:
        yield from leaves_of_element(child, (*path, child.tag))


def leaves_of_value(value, path=()):
    if isinstance(value, dict):
        for name, item in value.items():
            yield from leaves_of_value(item, path if name == "_VALUE" else (*path, name.replace(":", "--")))
    elif isinstance(value, list):
        for item in value:
            yield from leaves_of_value(item, path)
    else:
        yield path, value


def outermost(element, tag):
    return [element] if element.tag == tag else [found for child in element for found in outermost(child, tag)]


def assert_same_values(lakeload, text, row_tag):
    # Prefixes are part of names.
    text = re.sub(r"(</?\w+|\s\w+):(?=\w+[\s=>/])(?=[^<>]*>)", r"\1--", text).replace(" xmlns=", " xmlns--=")
    elements = outermost(ElementTree.fromstring(re.sub(r"<\?xml.*?\?>", "", text.lstrip("\ufeff")).strip()), row_tag)
    rows = delta_rs_rows(lakeload.location("t"))

    def counts(leaves):
        return Counter((tuple(name.removesuffix("--") for name in path), value) for path, value in leaves if value)

    assert [counts(leaves_of_value(row)) for row in rows] == [counts(leaves_of_element(one)) for one in elements]


ROW_TAGS = "person|note|basket|book|書|ROW|entry|House|row|PMSetup|root|parent|item|T|foo|Foo|Topic|Book"
MALFORMED = {
    "books-malformed-attributes.xml": "not well-formed",
    "cars-malformed.xml": "not well-formed",
    "unclosed_tag.xml": "not well-formed",
    "manual_schema_corrupt_record.xml": None,
    "empty.xml": None,
}


@pytest.mark.parametrize("path", corpus_files("spark-xml/*.xml*"))
def test_public_files_keep_every_value_or_are_refused(lakeload, path):
    content = {".gz": gzip.decompress, ".bz2": bz2.decompress}.get(path.suffix, bytes)(path.read_bytes())
    encoding = "ISO-8859-1" if "8859" in path.name else "UTF-8"
    text = content.decode(encoding)
    lakeload.write(f"in/{path.name}", path.read_bytes())
    names = re.findall(rf"<({ROW_TAGS})[\s>/]", text)
    statement = load(names[0] if names else "r", f", 'inferSchema' = 'false', 'encoding' = '{encoding}'")
    if MALFORMED.get(path.name):
        assert MALFORMED[path.name] in lakeload.error(statement)
    elif not text.strip():
        assert inserted(lakeload, statement) == 0
    else:
        lakeload.sql(statement)
        assert_same_values(lakeload, f"<all>{re.sub(r'<[?]xml.*?>', '', text)}</all>", names[0])
        lakeload.sql(f"DROP TABLE t; {statement.replace('false', 'true')}")


def random_element(rng, name, depth):
    def text():
        return "".join(rng.choices("ab <&>\"'/é😀", k=rng.randrange(6)))

    attributes = "".join(f" {key}={quoteattr(text())}" for key in rng.sample("xyz", rng.randrange(3)))
    parts = [escape(text()), "<!-- <r> -->", "<![CDATA[</r>]]>"][: rng.randrange(4)]
    parts += [random_element(rng, rng.choice("abr"), depth + 1) for _ in range(rng.randrange(3 - depth))]
    rng.shuffle(parts)
    return f"<{name}{attributes}>{''.join(parts)}</{name}>" if parts else f"<{name}{attributes}/>"


@pytest.mark.parametrize(("seed", "count"), [(1, 50), (2, 500), (3, 30_000)])
def test_random_records_keep_every_value_however_they_are_cut(lakeload, seed, count):
    rng = random.Random(seed)
    padding = " " * 200
    text = f"<all>{padding.join(random_element(rng, 'r', 0) for _ in range(count))}</all>"
    lakeload.write("in/a.xml", text)
    numbered = load().replace("FROM 'in'", "FROM (SELECT * FROM 'in')")
    assert inserted(lakeload, numbered, env=os.environ | {"LAKELOAD_THREADS": "3"}) == count
    expected = Counter(leaf for row in ElementTree.fromstring(text) for leaf in leaves_of_element(row) if leaf[1])
    rows = delta_rs_rows(lakeload.location("t"))
    assert Counter(leaf for row in rows for leaf in leaves_of_value(row) if leaf[1]) == expected


def test_types_are_inferred_as_spark_nests_them(lakeload):
    lakeload.write("in/a.xml", '<all><r id="1"><p cur="EUR">1.5</p><tag>007</tag></r><r><tag/><tag>x</tag></r></all>')
    assert [tuple(row.values())[:2] for row in lakeload.sql(f"{load()}; DESCRIBE t")[1:]] == [
        ("_id", "bigint"),
        ("p", "struct<_VALUE:double,_cur:string>"),
        ("tag", "array<string>"),
    ]


def test_a_typed_table_takes_nil_maps_and_markup_and_loses_no_attribute(lakeload):
    lakeload.write("in/a.xml", '<r><n xsi:nil="true"/><m><a>1</a></m><s>x <i>y</i></s><p cur="EUR">2</p></r>')
    lakeload.sql("CREATE TABLE t (n INT, m MAP<STRING, INT>, s STRING, p INT)")
    assert "excludeAttribute" in lakeload.error(load())
    lakeload.sql(load(options=", 'excludeAttribute' = 'true'"))
    assert table_rows(lakeload) == [(None, [("a", 1)], "x <i>y</i>", 2)]


def test_options_name_and_trim(lakeload):
    lakeload.write("in/a.xml", '<x:r a="1"><x:s b="2"> t </x:s><n>-</n></x:r>')
    options = (
        "attributePrefix => '@', valueTag => 'v', ignoreNamespace => true, ignoreSurroundingSpaces => false, "
        "nullValue => '-'"
    )
    assert lakeload.sql(f"SELECT * EXCEPT (_rescued_data) FROM read_files('in', rowTag => 'r', {options})") == [
        {"@a": 1, "n": None, "s": {"@b": 2, "v": " t "}}
    ]


def test_a_bad_record_spoils_no_other(lakeload):
    lakeload.write("in/a.xml", "<all>\n<r><n>1</n></r>\n<r><n>2</r>\n<r><n>3</n>\n<r><n>4</n></r>\n</all>")
    lakeload.sql(load(options=", 'mode' = 'DROPMALFORMED'"))
    assert table_rows(lakeload) == [(1,), (4,)]
    assert [row["line"] for row in lakeload.sql("SELECT * FROM load_rejects('t')")] == [3, 4]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "secret">]><a><r><s>&e;</s></r></a>', "Entity 'e' not defined"),
        ("<all><r><n>1</n></r>", "cut short"),
        ("<all><r><n>1</n></r><r><n>", "cut short"),
        ("<all><row><n>1</n></row></all>", "Set rowTag to one of its own"),
        ("n\n1\n", "not XML"),
        ("<r>" + "<a>" * 200 + "</a>" * 200 + "</r>", "128"),
        ("<r><s>é</s></r>".encode("latin-1"), "Set encoding"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_names_the_cause(lakeload, content, cause):
    lakeload.write("secret", "kept apart")
    lakeload.write("in/a.xml", content)
    assert cause in lakeload.error(load())


@pytest.mark.parametrize("encoding", ["windows-1252", "UTF-16"])
def test_load_finds_the_row_and_the_declared_encoding(lakeload, encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?><all><head/><r><s>é€</s></r><r><s>b</s></r></all>'
    lakeload.write("in/a.xml", text.encode(encoding))
    assert load_folder(lakeload, "t", "in").returncode == 0
    assert table_rows(lakeload) == [("é€",), ("b",)]
