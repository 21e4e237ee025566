"""useNotifications without a queue, against moto."""

import json
import os
import re

import pytest
from conftest import ROOT
from proxy import proxy
from servers import AWS_SECRET, new_name
from waiting import eventually


class Account:
    """A new bucket that has a rule of its own."""

    def __init__(self, moto):
        self.moto, self.url, self.sqs, self.sns = moto, moto.new_bucket(), moto.connect("sqs"), moto.connect("sns")
        queue = self.sqs.create_queue(QueueName=new_name())["QueueUrl"]
        rule = {"Id": "theirs", "QueueArn": self.attributes(queue)["QueueArn"], "Events": ["s3:ObjectRemoved:*"]}
        rule["Filter"] = {"Key": {"FilterRules": [{"Name": "suffix", "Value": ".jpg"}]}}
        setting = {"QueueConfigurations": [rule]}
        moto.client.put_bucket_notification_configuration(Bucket=self.url[5:], NotificationConfiguration=setting)
        self._before = self._all()
        self.at_first = self.state()

    def attributes(self, queue):
        return self.sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["All"])["Attributes"]

    def _all(self):
        return {
            *self.sqs.list_queues()["QueueUrls"],
            *(topic["TopicArn"] for topic in self.sns.list_topics()["Topics"]),
        }

    def state(self):
        """The bucket's rules, and the new queues and topics."""
        rules = self.moto.client.get_bucket_notification_configuration(Bucket=self.url[5:])
        del rules["ResponseMetadata"]
        new = sorted(self._all() - self._before)
        return rules, [name for name in new if name.startswith("http")], [n for n in new if n.startswith("arn")]

    def land(self, key, number):
        self.moto.put(f"{self.url}/{key}", json.dumps({"id": number}))

    def refresh(self, table="t", folder="in", option="useNotifications => true"):
        source = f"read_files('{self.url}/{folder}', format => 'json', {option})"
        return f"CREATE OR REFRESH STREAMING TABLE {table} AS SELECT id FROM STREAM {source}"


@pytest.fixture
def account(moto, monkeypatch):
    for name, value in moto.env.items():
        monkeypatch.setenv(name, value)
    return Account(moto)


def test_streams_share_a_rule_and_remove_only_their_own(lakeload, account):
    account.land("in/sub/a.json", 1)
    lakeload.sql(account.refresh())
    rules, [queue], [topic] = first = account.state()
    [rule] = rules["TopicConfigurations"]
    assert (rule["TopicArn"], rule["Filter"]["Key"]["FilterRules"][0]["Value"]) == (topic, "in/")
    assert rules["QueueConfigurations"] == account.at_first[0]["QueueConfigurations"]
    for policy, sender in (
        (account.attributes(queue)["Policy"], topic),
        (account.sns.get_topic_attributes(TopicArn=topic)["Attributes"]["Policy"], f"arn:aws:s3:::{account.url[5:]}"),
    ):
        [statement] = json.loads(policy)["Statement"]
        assert statement["Condition"] == {"ArnEquals": {"aws:SourceArn": sender}}
    account.land("in/b.json", 2)
    assert account.attributes(queue)["ApproximateNumberOfMessages"] != "0"
    lakeload.sql("REFRESH STREAMING TABLE t; REFRESH STREAMING TABLE t FULL")
    assert account.attributes(queue)["ApproximateNumberOfMessages"] == "0"
    assert (lakeload.rows("SELECT id FROM t"), account.state()) == ([(1,), (2,)], first)

    lakeload.sql(f"{account.refresh('dropped')}; DROP TABLE dropped; {account.refresh('below', 'in/sub')}")
    assert (account.state()[0], len(account.state()[1])) == (rules, 3)
    lakeload.sql(account.refresh("below", "in/sub", "tearDownNotifications => 'stream'"))
    assert (account.state()[0], len(account.state()[1])) == (rules, 2)
    lakeload.sql(account.refresh(option="tearDownNotifications => 'source'") + "; REFRESH STREAMING TABLE t")
    assert (lakeload.rows("SELECT id FROM t"), account.state()) == ([(1,), (2,)], account.at_first)


def test_a_waiting_stream_hears_of_new_files(spark, account):
    account.land("in/a.json", 1)
    options = {"cloudFiles.format": "json", "cloudFiles.useNotifications": "true"}
    writer = spark.readStream.format("cloudFiles").options(**options).schema("id INT").load(f"{account.url}/in")
    query = writer.writeStream.option("checkpointLocation", "checkpoint").toTable("t")
    eventually(lambda: query.exception() or query.lastProgress)
    assert spark.table("t").count() == 1
    account.land("in/b c.json", 2)
    [queue] = account.state()[1]
    counts = ("ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible")
    eventually(lambda: all(account.attributes(queue)[count] == "0" for count in counts))
    query.stop()
    assert spark.table("t").count() == 2


@pytest.mark.parametrize(
    ("status", "code", "message", "expected"),
    [
        (400, "InvalidArgument", "Configurations overlap.", "name it in queueUrl"),
        (403, "AccessDenied", f"Not with {AWS_SECRET}", "s3:PutBucketNotification failed"),
    ],
)
def test_a_refused_rule_leaves_nothing_behind(lakeload, account, status, code, message, expected):
    def refuse(exchange):
        if exchange.command != "PUT":
            return exchange.reply(*exchange.forward())
        return exchange.reply(status, body=f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode())

    with proxy(account.moto.endpoint, refuse) as endpoint:
        error = lakeload.error(account.refresh(), env=os.environ | {"AWS_ENDPOINT_URL_S3": endpoint})
    assert expected in error
    assert AWS_SECRET not in error
    assert account.state() == account.at_first


def test_only_an_administrator_changes_a_bucket(lakeload, account):
    account.land("in/a.json", 1)
    lakeload.sql(f"""
        CREATE USER ann; CREATE EXTERNAL LOCATION l URL '{account.url}/in';
        GRANT READ FILES ON EXTERNAL LOCATION l TO ann;
        GRANT USE CATALOG, USE SCHEMA, CREATE TABLE ON CATALOG main TO ann""")
    lakeload.sql(account.refresh(option="useNotifications => false"), "--as", "ann")
    for option in ("useNotifications => true", "tearDownNotifications => 'source'"):
        assert "a bucket's notifications" in lakeload.error(account.refresh(option=option), "--as", "ann")
    assert account.state() == account.at_first


def test_the_page(lakeload, account):
    account.land("orders/a.json", 1)
    page = (ROOT / "docs/clouds.md").read_text(encoding="utf-8").replace("s3://vendor-drop", account.url)
    set_up, tear_down = re.findall(r"^```sql notifications\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    lakeload.sql(set_up)
    assert len(account.state()[1]) == 1
    lakeload.sql(tear_down)
    assert (lakeload.rows("SELECT id FROM orders"), account.state()) == ([(1,)], account.at_first)
