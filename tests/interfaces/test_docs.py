"""The examples run: the quickstart, and each page's ```sql blocks in order, in a folder with a copy of examples/."""

import re
import shutil

import pytest
from conftest import ROOT


def sql_blocks(page):
    return re.findall(r"^```sql\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


PAGES = [page for page in (*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))) if sql_blocks(page)]


@pytest.fixture(autouse=True)
def examples(lakeload):
    shutil.copytree(ROOT / "examples", lakeload.folder / "examples")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(lakeload, page):
    # One script, so that a USE holds for the blocks after it.
    lakeload.sql("\n;\n".join(sql_blocks(page)))


def test_the_vendor_feed_ends_as_its_page_shows(lakeload):
    page = ROOT / "docs/quickstart.md"
    shown = re.search(r"^```text\n(\+-.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    assert lakeload.run(input="".join(sql_blocks(page))).stdout.endswith(shown[1])


def test_the_pipelines_page_shows_what_its_examples_do(lakeload):
    page = (ROOT / "docs/pipelines.md").read_text(encoding="utf-8")
    command, shown = re.search(r"^\$ lakeload pipeline run (.*?)\n(.*?)^```", page, re.MULTILINE | re.DOTALL).groups()
    assert re.sub(r" \([\d.]+ s\)", "", lakeload.pipeline(*command.split())).startswith(shown)
    assert lakeload.sql(re.search(r"^SELECT timestamp.*?(?=^```)", page, re.MULTILINE | re.DOTALL)[0])
    lakeload.write(
        "p/transformations/orders.py", re.search(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1]
    )
    lakeload.write("p/spark-pipeline.yml", re.search(r"^```yaml\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1])
    lakeload.pipeline("p")
    assert lakeload.rows("SELECT sum(orders) FROM shop.products") == [(4,)]


def test_links_lead_to_pages_and_headings():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page.name}: {path}#{anchor}"


def test_quickstart_loads_each_file_once(lakeload):
    for _ in range(2):
        rows = lakeload.sql("", "-f", "examples/quickstart.sql")
        assert [row["num_inserted_rows"] for row in rows if "num_inserted_rows" in row] == [5, 0]
