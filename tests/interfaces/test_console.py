"""The web console, in headless Chromium."""

import gzip
import shutil

import pytest
from containers import workbook_of, zip_of
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ["gpu", "quic", "background-networking", "component-update", "sync"]
MARKUP = "<img src=x onerror=alert(1)>"

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in FLAGS)]
        with playwright.chromium.launch(executable_path=CHROMIUM, args=flags) as started:
            yield started


def sign_in(page, token):
    page.get_by_label("Access token").fill(token)
    page.keyboard.press("Enter")


@pytest.fixture
def page(browser, server):
    """Signed in. A script's error, a breach of the content policy or an element made from data fails the test."""
    faults = []
    with browser.new_page() as opened:
        opened.on("pageerror", faults.append)
        opened.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        opened.on("request", lambda sent: sent.url.endswith("/x") and faults.append(sent.url))
        opened.goto(server.url)
        sign_in(opened, server.token)
        expect(opened.get_by_role("heading", name="Add data")).to_be_visible()
        yield opened
    assert faults == []


def click(page, name, role="button"):
    page.get_by_role("main").get_by_role(role, name=name, exact=True).click()


def expect_cell(page, text):
    expect(page.get_by_role("cell", name=text, exact=True)).to_be_visible()


def upload(page, name, content):
    file = {"name": name, "mimeType": "text/plain", "buffer": content.encode() if isinstance(content, str) else content}
    page.get_by_label("File to upload").set_input_files(file)


def run(page, script):
    page.get_by_role("link", name="SQL editor").click()
    page.get_by_label("SQL", exact=True).fill(script)
    page.keyboard.press("Control+Enter")


def test_a_file_becomes_a_table_and_its_markup_stays_text(lakeload, page):
    name, column, table = f"{MARKUP} 'a' #1 100%?.csv", f"{MARKUP}`'", "<b>`'"
    upload(page, name, f"id,{column},price\n1,{MARKUP},2.5\n2,it's,4\n")
    expect(page.get_by_role("heading", name=name)).to_be_visible()
    expect_cell(page, MARKUP)
    page.get_by_label("Type of price").fill("decimal(6,2)")
    page.get_by_label(f"Type of {column}").fill("string")
    expect_cell(page, "2.50")
    page.get_by_label("Table name").fill(table)
    click(page, "Create table and load")
    expect(page.get_by_role("heading", name=f"Loaded 2 rows into {table}")).to_be_visible()
    assert [list(row.values()) for row in lakeload.sql("SELECT * FROM `<b>``'`")] == [[1, MARKUP, 2.5], [2, "it's", 4]]

    click(page, "Open the table", "link")
    expect_cell(page, column)
    expect_cell(page, "decimal(6,2)")
    expect(page.locator(".chart rect")).to_contain_text("2 rows")
    for tab, text in [("Sample", MARKUP), ("History", "COPY INTO"), ("Loaded files", name), ("Lineage", "uploads")]:
        click(page, tab, "tab")
        expect(page.get_by_role("tabpanel")).to_contain_text(text)
    page.get_by_role("tabpanel").get_by_role("link").click()
    expect_cell(page, name)
    expect(page.get_by_role("navigation", name="Catalogs").get_by_role("link", name=table)).to_be_visible()


def test_a_failed_load_leaves_no_table_and_bad_rows_can_be_rejected(lakeload, page):
    upload(page, "counts.csv", f"n\n1\n{MARKUP}\n")
    page.get_by_label("Type of n").fill("int")
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Reset the types")).to_be_visible()
    click(page, "Create table and load")
    expect(page.get_by_role("alert")).to_contain_text(MARKUP)
    assert lakeload.sql("SHOW TABLES") == []
    page.get_by_label("Bad rows").select_option("DROPMALFORMED")
    click(page, "Create table and load")
    click(page, "Open the table", "link")
    click(page, "Rejects", "tab")
    expect_cell(page, MARKUP)
    assert lakeload.sql("SELECT * FROM counts") == [{"n": 1}]


def test_a_dropped_file_is_added_to_a_table_once_and_replaces_none_unasked(lakeload, page):
    lakeload.sql("CREATE TABLE t (id INT)")
    page.get_by_label("Refresh the catalogs").click()
    page.get_by_role("link", name="t", exact=True).click()
    click(page, "Load a file", "link")
    files = page.evaluate_handle(
        """() => { const data = new DataTransfer(); data.items.add(new File(['{"id": 7}'], "a.json")); return data; }"""
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": files})
    click(page, "Load")
    click(page, "Add another file", "link")
    upload(page, "a.json", '{"id": 88}')
    click(page, "Replace it")
    expect_cell(page, "88")
    click(page, "Load")
    expect(page.get_by_role("main")).to_contain_text("No new rows for t")
    assert lakeload.sql("SELECT * FROM t") == [{"id": 7}]


@pytest.mark.parametrize(
    ("name", "content", "setting"),
    [
        ("t", gzip.compress(b'{"id": 71}'), {}),
        ("t.xls", "id\tnote\n71\tx\n", {}),
        ("t.zip", zip_of({"a.xlsx": workbook_of(A=[["id"], [5]], B=[["id"], [71]])}), {"Sheet": "B"}),
        ("t.zip", zip_of({"a.csv": "id\n71\n", "README": "Hello"}), {"Members of an archive": "*.csv"}),
    ],
    ids=["gzip", "text", "sheet", "member"],
)
def test_an_upload_is_read_by_its_content(lakeload, page, name, content, setting):
    upload(page, name, content)
    for label, value in setting.items():
        page.get_by_label(label).fill(value)
        page.get_by_label(label).blur()
    expect_cell(page, "71")
    click(page, "Create table and load")
    expect(page.get_by_role("main")).to_contain_text("Loaded 1 row")
    assert lakeload.sql("SELECT id FROM t") == [{"id": 71}]


def test_the_editor_shows_rows_notices_and_errors_as_text(lakeload, page):
    run(page, f"CREATE SCHEMA s; USE s; CREATE TABLE t AS SELECT '{MARKUP}' AS `{MARKUP}`; SELECT * FROM t")
    expect_cell(page, MARKUP)
    expect(page.get_by_role("columnheader", name=MARKUP)).to_be_visible()
    expect(page.get_by_role("link", name="s", exact=True)).to_be_visible()
    page.get_by_label("Current schema").select_option("main.s")
    folder = lakeload.write("in/a.csv", "1").parent
    page.get_by_label("SQL", exact=True).fill(
        f"COPY INTO t FROM '{folder}' FILEFORMAT = CSV PATTERN = '{MARKUP}'; SELECT `<b>` FROM t"
    )
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_role("alert")).to_contain_text("UNRESOLVED_COLUMN")
    expect(page.get_by_role("alert")).to_contain_text("<b>")
    expect(page.locator(".message", has_text="No file under")).to_contain_text(MARKUP)
    run(page, "SELECT * FROM range(5000)")
    expect(page.get_by_text("Only the first 1,000 are shown.")).to_be_visible()


def test_a_query_can_be_cancelled(page):
    run(page, "SELECT sum(id % 7) FROM range(1000000000000)")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("The statement was cancelled.")).to_be_visible()
    expect(page.get_by_role("button", name="Run")).to_be_enabled()


def test_a_tables_grants_and_what_it_feeds_are_a_key_away(lakeload, page, server):
    lakeload.sql("""CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE `t-2` AS SELECT * FROM t;
        CREATE USER ada; GRANT SELECT ON TABLE t TO ada""")
    page.goto(f"{server.url}/#/table/main/default/t")
    page.get_by_role("tab", name="Overview").press("ArrowLeft")
    expect_cell(page, "ada")
    expect_cell(page, "SELECT")
    page.keyboard.press("ArrowLeft")
    page.get_by_role("list", name="Feeds").get_by_role("link").click()
    expect(page.get_by_role("heading", name="t-2")).to_be_visible()
    expect(page.get_by_role("list", name="Fed by")).to_contain_text("main.default.t")


def test_signing_out_forgets_the_token_and_a_wrong_one_is_refused(page):
    page.get_by_label("Sign out").click()
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_be_visible()
    assert page.evaluate("() => sessionStorage.length") == 0
