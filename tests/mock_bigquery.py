"""A mock of the parts of BigQuery's REST API that list and read tables, with Google Analytics' export in mind."""

import base64
import datetime
import itertools
import json

from mock_api import MockApi, OAuth, Reply, create_connection, private_key

PROJECT, DATASET = "acme-prod", "analytics_123"
ACCOUNT = "loader@acme-prod.iam.gserviceaccount.com"
EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


def field(name, kind, *fields, mode="NULLABLE"):
    return {"name": name, "type": kind, "mode": mode} | ({"fields": list(fields)} if fields else {})


VALUE = field("value", "RECORD", field("string_value", "STRING"), field("int_value", "INTEGER"))
EVENTS = [
    field("event_name", "STRING"),
    field("event_timestamp", "INTEGER"),
    field("event_params", "RECORD", field("key", "STRING"), VALUE, mode="REPEATED"),
]
USERS = [field("user_id", "STRING"), field("last_updated_date", "STRING"), field("revenue", "FLOAT")]


def cell(value, column):
    if column["mode"] == "REPEATED":
        return [{"v": cell(item, column | {"mode": "NULLABLE"})} for item in value or []]
    if value is None:
        return None
    match column["type"]:
        case "RECORD":
            return row_of(value, column["fields"])
        case "TIMESTAMP":
            return str((value - EPOCH) // datetime.timedelta(microseconds=1))
        case "BYTES":
            return base64.b64encode(value).decode()
        case "BOOLEAN" | "FLOAT":
            return json.dumps(value)
        case _:
            return str(value)


def row_of(record, fields):
    return {"f": [{"v": cell(record.get(column["name"]), column)} for column in fields]}


class MockBigQuery(MockApi):
    PAGE = 3

    def __init__(self):
        super().__init__()
        self.oauth = OAuth(self.url + "/token")
        self.tables = {}
        self._times = itertools.count(1_700_000_000_000)
        key = {"type": "service_account", "project_id": PROJECT, "client_email": ACCOUNT, "private_key_id": "k1"}
        self.key = json.dumps(key | {"private_key": private_key(), "token_uri": self.url + "/not-to-be-used"})

    def connection(self, name="c"):
        hosts = {"host": self.url, "token_endpoint": self.url + "/token"}
        return create_connection("ga4_raw_data", name, service_account_json=self.key, **hosts)

    def put(self, name, rows, fields=EVENTS, **more):
        """Writes the table anew, as Google's export does."""
        self.tables[name] = {"schema": {"fields": fields}, "lastModifiedTime": str(next(self._times)), "rows": rows}
        self.tables[name] |= more

    def page(self, request, items, name, token):
        start = int(request.query.get("pageToken", "at 0")[3:])
        end = start + self.PAGE
        # An empty list is left out.
        return ({name: items[start:end]} if items else {}) | ({token: f"at {end}"} if end < len(items) else {})

    def answer(self, request):
        if request.path == "/token":
            return self.oauth.grant(request)
        if not self.oauth.admits(request):
            return Reply({"error": {"code": 401, "status": "UNAUTHENTICATED"}}, 401)
        match request.path.removeprefix(f"/bigquery/v2/projects/{PROJECT}/datasets/{DATASET}/").split("/"):
            case ["tables"]:
                listed = [{"tableReference": {"tableId": name}, "type": "TABLE"} for name in self.tables]
                return self.page(request, listed, "tables", "nextPageToken") | {"totalItems": len(listed)}
            case ["tables", name] if name in self.tables:
                table = dict(self.tables[name])
                return table | {"numRows": str(len(table.pop("rows")))}
            case ["tables", name, "data"] if name in self.tables:
                assert request.query["formatOptions.useInt64Timestamp"] == "true"
                rows = [row_of(row, self.tables[name]["schema"]["fields"]) for row in self.tables[name]["rows"]]
                return self.page(request, rows, "rows", "pageToken") | {"totalRows": str(len(rows))}
        return Reply({"error": {"code": 404, "message": f"Not found: {request.path}", "status": "NOT_FOUND"}}, 404)
