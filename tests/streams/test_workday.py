"""read_api on Workday's mock."""

import json
import re

import pytest
from conftest import ROOT
from mock_api import CLIENT_ID, CLIENT_SECRET, REFRESH_TOKEN, MockApi, read_api
from mock_workday import PASSWORD, REPORT, USER, MockWorkday


@pytest.fixture
def workday(lakeload):
    with MockWorkday() as mock:
        mock.rows = [
            {"Employee_ID": "007", "Name": "Ann", "Pay": 10, "Updated": "2026-10-01"},
            {"Employee_ID": "008", "Name": "Bob", "Pay": None, "Updated": "2026-10-20"},
        ]
        lakeload.sql(mock.connection())
        yield mock


def test_a_report_with_prompts(lakeload, workday):
    prompts = {"parameters__Org!WID": "a!b", "parameters__Updated_From": "{ date_add('2026-09-29', 1) }"}
    call = read_api(sourceUrl=workday.report_url + "?format=csv&Fixed=1", schemaHints="Pay INT", **prompts)
    assert lakeload.rows(f"SELECT Employee_ID, Pay FROM {call}") == [("007", 10), ("008", None)]
    sent = {"Fixed": "1", "format": "json", "Org!WID": "a!b", "Updated_From": "2026-09-30"}
    assert [request.query for request in workday.requests] == [sent]


def test_snapshots_follow_deletes(lakeload, workday):
    flow = f"AUTO CDC INTO t FROM SNAPSHOT (SELECT * FROM {read_api(sourceUrl=REPORT)}) KEYS (Employee_ID)"
    lakeload.sql(f"CREATE STREAMING TABLE t; {flow}")
    del workday.rows[0]
    workday.requests.clear()
    assert lakeload.rows("REFRESH STREAMING TABLE t; SELECT Name, Pay FROM t") == [("Bob", None)]
    assert len(workday.requests) == 1


def test_signing_in(lakeload, workday):
    client = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, "refresh_token": REFRESH_TOKEN}
    lakeload.sql(workday.connection("oauth", **client, token_endpoint=workday.url + "/ccx/oauth2/acme/token"))
    assert len(lakeload.sql(f"SELECT * FROM {read_api('oauth', sourceUrl=REPORT)}")) == 2
    lakeload.sql(workday.connection("wrong", user=USER, password="hush-wrong"))
    error = lakeload.error(f"SELECT * FROM {read_api('wrong', sourceUrl=REPORT)}")
    assert "ACCESS_DENIED" in error
    assert "hush" not in error


def test_a_report_on_another_host_is_refused(lakeload, workday):
    with MockApi(lambda _: {"Report_Entry": []}) as other:
        assert "on the connection's host" in lakeload.error(f"SELECT * FROM {read_api(sourceUrl=other.url + REPORT)}")
        assert other.requests == []


def test_the_manual_s_example_loads_only_changes(lakeload, workday):
    page = (ROOT / "docs/apis.md").read_text().replace("https://wd2-impl-services1.workday.com", workday.url)
    script = re.search(r"^```sql workday\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1]
    lakeload.sql(script, "--param", f"password={PASSWORD}")
    assert [request.query["Updated_From"] for request in workday.requests] == ["2020-01-01"]
    workday.rows[1]["Name"] = "Robert"
    workday.requests.clear()
    assert lakeload.rows("REFRESH STREAMING TABLE workers; SELECT Name FROM workers") == [("Ann",), ("Robert",)]
    assert [request.query["Updated_From"] for request in workday.requests] == ["2026-10-18"]


@pytest.mark.parametrize("options", ["", ", primary_keys 'Employee_ID'"])
def test_a_pipeline_keeps_a_whole_report_current(lakeload, workday, options):
    report = f"TABLE workers OPTIONS (source_url '{workday.report_url}'{options})"
    lakeload.sql(f"CREATE OR REFRESH INGESTION PIPELINE p FROM CONNECTION c {report} INTO main.hr")
    workday.rows = [workday.rows[1] | {"Name": "Robert", "Desk": "4b"}]
    workday.requests.clear()
    lakeload.sql("REFRESH INGESTION PIPELINE p")
    assert lakeload.rows("SELECT Employee_ID, Name, Desk FROM hr.workers") == [("008", "Robert", "4b")]
    assert len(workday.requests) == 1


def test_a_pipeline_s_file_loads_only_changes(lakeload, workday):
    prompts = {
        "incremental": True,
        "parameters": {"Updated_From": "{ coalesce(current_offset(), date('2020-01-01')) }"},
    }
    report = {"source_url": workday.report_url, "destination_table": "workers"}
    report |= {"destination_catalog": "main", "destination_schema": "hr"}
    report["table_configuration"] = {
        "primary_keys": ["Employee_ID"],
        "workday_report_parameters": prompts,
        "query_based_connector_config": {"cursor_columns": ["Updated"]},
    }
    definition = {"connection_name": "c", "objects": [{"report": report}]}
    lakeload.write("p.json", json.dumps({"name": "p", "ingestion_definition": definition}))
    lakeload.pipeline("p.json")
    workday.rows[1]["Name"] = "Robert"
    workday.requests.clear()
    lakeload.pipeline("p.json")
    assert lakeload.rows("SELECT Name FROM hr.workers") == [("Ann",), ("Robert",)]
    assert [request.query["Updated_From"] for request in workday.requests] == ["2026-10-18"]
