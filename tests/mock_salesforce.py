"""A mock of Salesforce's REST API and Bulk API 2.0. `client` gives simple-salesforce on it."""

import csv
import datetime
import io
import itertools
import json
import operator
import re
import time
import urllib.parse

import requests
from mock_api import CLIENT_ID, CLIENT_SECRET, MockApi, OAuth, Reply, create_connection
from simple_salesforce import Salesforce

SYSTEM_FIELDS = {"Id": "id", "IsDeleted": "boolean", "SystemModstamp": "datetime"}
ACCOUNT_FIELDS = {
    "Name": "string",
    "Description": "textarea",
    "AnnualRevenue": "currency",
    "NumberOfEmployees": "int",
    "Active__c": "boolean",
    "Renewal__c": "date",
    "LastCall__c": "datetime",
    "BillingAddress": "address",
}
OPERATORS = {">=": operator.ge, "<": operator.lt, "=": operator.eq, "IN": lambda value, among: value in among}
DAY = 86400


def spelled(seconds):
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.000+0000")


def seconds_of(text):
    return datetime.datetime.fromisoformat(text).timestamp()


class Refusal(Exception):
    def __init__(self, code, message="", status=400):
        self.reply = Reply([{"message": message, "errorCode": code}], status)


class SObject:
    def __init__(self, name, fields, formulas, traits):
        self.name, self.fields, self.formulas = name, fields, formulas
        self.traits = {"queryable": True, "replicateable": True, "deletable": True, "updateable": True} | traits
        self.records = {}
        # The time of deletion, by Id.
        self.delete_log = {}

    def value(self, record, name):
        if name in self.formulas:
            return self.formulas[name](record)
        return record.get(name, False if self.fields[name] == "boolean" else None)

    def describe(self):
        fields = [
            {"name": name, "type": kind, "calculatedFormula": "1" if name in self.formulas else None}
            for name, kind in self.fields.items()
        ]
        return {"name": self.name, "fields": fields} | self.traits


class MockSalesforce(MockApi):
    """It starts with an empty object Account. Its clock can be put forward."""

    def __init__(self):
        super().__init__()
        self.oauth = OAuth("https://login.salesforce.com")
        self.oauth.extra = {"instance_url": self.url}
        self.objects = {}
        self.page_size = 2000
        self.used, self.allowed = 0, 15000
        self.refuses_bulk = False
        self.last_job_state = "JobComplete"
        self.purged_at = self.ahead = 0
        self._numbers = itertools.count(1)
        self._cursors, self._jobs = {}, {}
        self.define("Account", SYSTEM_FIELDS | ACCOUNT_FIELDS)

    def connection(self, name="c", **options):
        options = options or {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
        return create_connection("salesforce", name, instance_url=self.url, **options)

    def client(self, **login):
        """Whatever host it names, it reaches only this mock."""
        session = requests.Session()
        session.trust_env = False
        for scheme in ("http://", "https://"):
            session.mount(scheme, _Redirection(self.url))
        login = login or {"consumer_key": CLIENT_ID, "consumer_secret": CLIENT_SECRET, "domain": "acme.my"}
        return Salesforce(session=session, version="62.0", **login)

    def now(self):
        return time.time() + self.ahead

    def advance(self, seconds):
        self.ahead += seconds

    def define(self, name, fields, formulas=None, **traits):
        """`formulas` has a function of the record for some of the fields."""
        self.objects[name] = SObject(name, fields, formulas or {}, traits)

    def insert(self, name, **values):
        key = f"001{next(self._numbers):012}AAA"
        self.objects[name].records[key] = {"Id": key}
        self.update(name, key, **values)
        return key

    def update(self, name, key, **values):
        """A SystemModstamp among the values stands for a transaction that commits late."""
        with self.lock:
            self.objects[name].records[key] |= {"SystemModstamp": spelled(self.now())} | values

    def delete(self, name, key, for_good=False):
        with self.lock:
            self.update(name, key, IsDeleted=True)
            self.objects[name].delete_log[key] = int(self.now())
            if for_good:
                del self.objects[name].records[key]

    def undelete(self, name, key):
        with self.lock:
            self.update(name, key, IsDeleted=False)
            del self.objects[name].delete_log[key]

    def purge_delete_log(self):
        self.purged_at = int(self.now())
        for sobject in self.objects.values():
            sobject.delete_log.clear()

    def answer(self, request):
        if request.path == "/services/oauth2/token":
            return self.oauth.grant(request)
        try:
            if not self.oauth.admits(request):
                raise Refusal("INVALID_SESSION_ID", "Session expired or invalid", 401)
            if self.used >= self.allowed:
                raise Refusal("REQUEST_LIMIT_EXCEEDED", "TotalRequests Limit exceeded.", 403)
            self.used += 1
            reply = self._route(request, request.path.removeprefix("/services/data/v62.0/").strip("/").split("/"))
        except Refusal as refusal:
            return refusal.reply
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        reply.headers["Sforce-Limit-Info"] = f"api-usage={self.used}/{self.allowed}"
        return reply

    def _route(self, request, parts):
        match request.method, *parts:
            case "GET", "sobjects":
                return {"sobjects": [{"name": name} | one.traits for name, one in self.objects.items()]}
            case "GET", "sobjects", name, "describe":
                return self._find(name).describe()
            case "GET", "sobjects", name, "deleted":
                return self._deleted(self._find(name), request.query)
            case "POST", "sobjects", name:
                return Reply({"id": self.insert(name, **json.loads(request.body)), "success": True, "errors": []}, 201)
            case "PATCH", "sobjects", name, key:
                self.update(name, key, **json.loads(request.body))
                return Reply(status=204)
            case "DELETE", "sobjects", name, key:
                self.delete(name, key)
                return Reply(status=204)
            case "GET", ("query" | "queryAll") as operation:
                return self._query(request.query["q"], operation)
            case "GET", "query" | "queryAll", locator:
                cursor, start = locator.split("-")
                return self._page(cursor, int(start))
            case "POST", "jobs", "query":
                return self._create_job(json.loads(request.body))
            case "GET", "jobs", "query", job:
                return self._job_status(job)
            case "GET", "jobs", "query", job, "results":
                return self._results(job, request.query)
        raise Refusal("NOT_FOUND", "The requested resource does not exist", 404)

    def _find(self, name):
        for known, sobject in self.objects.items():
            if known.lower() == name.lower():
                return sobject
        raise Refusal("NOT_FOUND", "The requested resource does not exist", 404)

    def _select(self, soql, operation):
        """The object, the fields and the records."""
        parsed = re.fullmatch(r"SELECT (.+?) FROM (\w+)(?: WHERE (.+?))?(?: LIMIT (\d+))?", soql)
        sobject, fields = self._find(parsed[2]), [name.strip() for name in parsed[1].split(",")]
        if fields != ["COUNT()"] and (len(set(fields)) < len(fields) or set(fields) - set(sobject.fields)):
            raise Refusal("INVALID_FIELD", soql)
        records = [one for one in sobject.records.values() if operation == "queryAll" or not one.get("IsDeleted")]
        for condition in parsed[3].split(" AND ") if parsed[3] else []:
            name, sign, text = condition.split(" ", 2)
            if sobject.fields[name] == "datetime":
                if not re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d)", text):
                    raise Refusal("MALFORMED_QUERY", condition)
                wanted = spelled(seconds_of(text))
            else:
                wanted = set(re.findall(r"'(\w+)'", text)) if sign == "IN" else json.loads(text)
            records = [one for one in records if OPERATORS[sign](sobject.value(one, name), wanted)]
        return sobject, fields, records[: int(parsed[4]) if parsed[4] else None]

    def _query(self, soql, operation):
        sobject, fields, records = self._select(soql, operation)
        if fields == ["COUNT()"]:
            return {"totalSize": len(records), "done": True, "records": []}
        cursor = f"01g{next(self._numbers):015}"
        self._cursors[cursor] = [
            {"attributes": {"type": sobject.name}} | {name: sobject.value(one, name) for name in fields}
            for one in records
        ]
        return self._page(cursor, 0)

    def _page(self, cursor, start):
        records, end = self._cursors[cursor], start + self.page_size
        more = {"nextRecordsUrl": f"/services/data/v62.0/query/{cursor}-{end}"} if end < len(records) else {}
        return {"totalSize": len(records), "done": not more} | more | {"records": records[start:end]}

    def _deleted(self, sobject, query):
        start, end = (seconds_of(query[name]) // 60 * 60 for name in ("start", "end"))
        if end <= start or start < max(self.purged_at // 60 * 60, self.now() - 30 * DAY):
            raise Refusal("INVALID_REPLICATION_DATE")
        found = [(key, at) for key, at in sobject.delete_log.items() if start <= at < end]
        if len(found) > 10 * self.page_size:
            raise Refusal("EXCEEDED_ID_LIMIT")
        return {
            "deletedRecords": [{"id": key, "deletedDate": spelled(at)} for key, at in found],
            "earliestDateAvailable": spelled(max(self.purged_at, self.now() - 15 * DAY)),
            "latestDateCovered": spelled(end),
        }

    def _create_job(self, wanted):
        sobject, fields, records = self._select(wanted["query"], wanted["operation"])
        if self.refuses_bulk or any(sobject.fields[name] == "address" for name in fields):
            raise Refusal("API_ERROR", "Selecting compound data not supported in Bulk Query")

        def cell(record, name):
            value = sobject.value(record, name)
            if value is None or isinstance(value, str):
                return value.replace("+0000", "Z") if value and sobject.fields[name] == "datetime" else value
            return json.dumps(value)

        job = f"750{next(self._numbers):015}"
        rows = [[cell(one, name) for name in fields] for one in records]
        self._jobs[job] = {"fields": fields, "rows": rows, "states": ["InProgress"]}
        return {"id": job, "operation": wanted["operation"], "object": sobject.name, "state": "UploadComplete"}

    def _job_status(self, job):
        states = self._jobs[job]["states"]
        status = {"id": job, "state": states.pop() if states else self.last_job_state}
        failure = {"errorMessage": "QUERY_TIMEOUT"} if status["state"] == "Failed" else {}
        return status | failure | {"numberRecordsProcessed": len(self._jobs[job]["rows"])}

    def _results(self, job, query):
        rows, start = self._jobs[job]["rows"], int(query.get("locator", "at0")[2:])
        end = start + min(int(query.get("maxRecords", len(rows))), 3 * self.page_size)
        text = io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerows([self._jobs[job]["fields"], *rows[start:end]])
        locator = f"at{end}" if end < len(rows) else "null"
        headers = {"Sforce-Locator": locator, "Sforce-NumberOfRecords": len(rows[start:end])}
        return Reply(text.getvalue().encode(), headers=headers | {"Content-Type": "text/csv"})


class _Redirection(requests.adapters.HTTPAdapter):
    def __init__(self, origin):
        super().__init__()
        self.origin = urllib.parse.urlsplit(origin)

    def send(self, request, *args, **options):
        url = urllib.parse.urlsplit(request.url)
        request.url = url._replace(scheme=self.origin.scheme, netloc=self.origin.netloc).geturl()
        return super().send(request, *args, **options)
