"""A mock of Workday's reports as a service."""

from mock_api import MockApi, OAuth, Reply, create_connection

USER, PASSWORD = "isu_reports", "hush-workday"
REPORT = "/ccx/service/customreport2/acme/isu_reports/Workers"


class MockWorkday(MockApi):
    """It has one report, of `rows`, with the prompt `Updated_From` for their field `Updated`."""

    def __init__(self):
        super().__init__()
        self.oauth = OAuth()
        self.rows = []
        self.report_url = self.url + REPORT

    def connection(self, name="c", **options):
        return create_connection("workday_raas", name, host=self.url, **options or {"user": USER, "password": PASSWORD})

    def answer(self, request):
        if request.path == "/ccx/oauth2/acme/token":
            return self.oauth.grant(request) if request.login else Reply({"error": "invalid_client"}, 401)
        if request.login != (USER, PASSWORD) and not self.oauth.admits(request):
            return Reply(b"401 : invalid username or password", 401)
        if request.path != REPORT:
            return Reply(b"Validation error occurred. Report not found", 400)
        if request.query.get("format") != "json":
            return b"<?xml version='1.0' encoding='UTF-8'?><wd:Report_Data/>"
        rows = [row for row in self.rows if row.get("Updated", "") >= request.query.get("Updated_From", "")]
        # Each value is a text, and an empty one is left out.
        return {"Report_Entry": [{name: str(value) for name, value in row.items() if value} for row in rows]}
