"""sftp:// sources against OpenSSH."""

import contextlib
import gzip
import os
import random
import re
import socket
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import ROOT
from openssh import KEY_TYPES, PASSPHRASE, PASSWORD, OpenSsh
from servers import free_port
from waiting import refresh_until_commit


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    with OpenSsh(tmp_path_factory.mktemp("sshd")) as started:
        yield started


@pytest.fixture
def url(lakeload, sshd):
    """Of the folder `in`, which has one file with the id 1."""
    lakeload.write("in/a.csv", "id\n1\n")
    connect(lakeload, sshd)
    return sshd.url(lakeload.folder / "in")


def connect(lakeload, sshd, **options):
    lakeload.sql(f"DROP CONNECTION IF EXISTS s; CREATE CONNECTION s TYPE sftp OPTIONS ({sshd.options(**options)})")


def needs_passwords(sshd):
    if not sshd.takes_passwords:
        pytest.skip("passwords need user namespaces")


def read(url):
    return f"SELECT id FROM read_files('{url}', format => 'csv', header => true)"


def copy(url):
    into = f"CREATE TABLE IF NOT EXISTS t (id INT); COPY INTO t FROM '{url}'"
    return f"{into} FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true')"


def refresh(url, more=""):
    source = f"read_files('{url}', format => 'csv', header => true{more})"
    return f"CREATE OR REFRESH STREAMING TABLE t AS SELECT id FROM STREAM {source}"


def ids(lakeload, query="SELECT id FROM t", *args):
    return sorted(row["id"] for row in lakeload.sql(query, *args))


@pytest.mark.parametrize("statement", [copy, refresh])
def test_each_file_loads_once(lakeload, url, statement):
    lakeload.write("in/sub dir/é #1.csv.gz", gzip.compress(b"id\n2\n"))
    for name in ("_hidden.csv", "b.csv.filepart"):
        lakeload.write(f"in/{name}", "id\n-1\n")
    folder = lakeload.folder / "in"
    os.mkfifo(folder / "pipe.csv")
    for link, target in {"loop": ".", "latest.csv": "a.csv", "gone.csv": "none", "far.csv": "../far.csv"}.items():
        (folder / link).symlink_to(target)
    lakeload.write("far.csv", "id\n3\n")
    lakeload.sql(statement(url))
    assert ids(lakeload) == [1, 2, 3]
    lakeload.write("in/c.csv", "id\n4\n")
    lakeload.sql(statement(url.replace("sftp:", "SFTP:") + "/"))
    assert ids(lakeload) == [1, 2, 3, 4]


def test_large_files_are_read_in_ranges(lakeload, url):
    count = 1_500_000
    lakeload.write("in/big.csv", "id\n" + "".join(f"{i}\n" for i in range(count)))
    pq.write_table(pa.table({"id": range(count)}), lakeload.folder / "in/big.parquet", row_group_size=100_000)
    for name in ("big.csv", "big.parquet", "b*.csv"):
        assert lakeload.rows(f"SELECT count(*), sum(id) FROM read_files('{url}/{name}')") == [
            (count, sum(range(count)))
        ]
    assert "PATH_NOT_FOUND" in lakeload.error(read(f"{url}/none"))


@pytest.mark.parametrize("statement", [copy, refresh])
def test_an_upload_waits_until_it_has_settled(lakeload, sshd, url, statement):
    connect(lakeload, sshd, settle_seconds=None)
    old = (time.time() - 60,) * 2
    os.utime(lakeload.folder / "in/a.csv", old)
    half = lakeload.write("in/b.csv", "id\n2")
    lakeload.sql(statement(url))
    assert "b.csv" in lakeload.notices
    assert ids(lakeload) == [1]
    half.write_text("id\n23\n")
    os.utime(half, old)
    lakeload.sql(statement(url))
    assert ids(lakeload) == [1, 23]


def test_kills_of_either_side_lose_and_double_nothing(lakeload, sshd, url):
    lakeload.sql(refresh(url, ", maxFilesPerTrigger => 2"))
    for n in range(2, 200):
        lakeload.write(f"in/{n}.csv", f"id\n{n}\n")
    log, chance = lakeload.location("t") / "_delta_log", random.Random(1)
    for step in range(11):
        with contextlib.ExitStack() as stack:
            run = refresh_until_commit(lakeload, log, stack)
            time.sleep(chance.uniform(0, 0.02))
            assert run.poll() is None, run.stderr.read()
            if step == 10:
                sshd.kill()
                sshd.start()
                assert (run.communicate()[1], run.returncode) == ("", 0)
    assert ids(lakeload) == list(range(1, 200))


@pytest.mark.parametrize("kind", KEY_TYPES)
def test_each_type_of_key(lakeload, sshd, url, kind):
    fingerprints = f"{sshd.fingerprint('user_rsa')}, {sshd.fingerprint(f'host_{kind}')}"
    key = {"private_key": sshd.private_key(kind), "private_key_passphrase": PASSPHRASE if kind == "rsa" else None}
    connect(lakeload, sshd, key_fingerprint=fingerprints, **key)
    assert ids(lakeload, read(url)) == [1]


def test_no_login_goes_to_an_unknown_host(lakeload, sshd, url):
    before = len(sshd.log())
    connect(lakeload, sshd, key_fingerprint=sshd.fingerprint("user_rsa"))
    assert "SFTP_HOST_KEY_MISMATCH" in lakeload.error(read(url))
    connect(lakeload, sshd, key_fingerprint=None)
    error = lakeload.error(read(url))
    assert "SFTP_HOST_KEY_UNKNOWN" in error
    assert sshd.user not in sshd.log()[before:]
    for options in (
        {"key_fingerprint": re.search("key_fingerprint '(.*?)'", error)[1]},
        {"key_fingerprint": None, "enforce_host_key_fingerprint": "false"},
    ):
        connect(lakeload, sshd, **options)
        assert ids(lakeload, read(url)) == [1]


def test_a_wrong_login_is_tried_once(lakeload, sshd, url):
    needs_passwords(sshd)
    before = len(sshd.log())
    for options, expected in (
        ({"private_key": None, "password": "hush"}, "the login was refused"),
        ({"private_key": (sshd.folder / "host_ed25519").read_text()}, "the login was refused"),
        ({"private_key": sshd.private_key("rsa"), "private_key_passphrase": "hush"}, "private_key_passphrase"),
    ):
        connect(lakeload, sshd, **options)
        error = lakeload.error(copy(url))
        assert "SFTP_LOGIN_FAILED" in error
        assert expected in error
        assert "hush" not in error
    assert sshd.log()[before:].count("Failed password") == 1


def test_a_server_that_refuses_or_stays_silent(lakeload, sshd):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port in (free_port(), silent.getsockname()[1]):
            connect(lakeload, sshd, port=port)
            assert "SFTP_UNAVAILABLE" in lakeload.error(read(f"sftp://{sshd.user}@127.0.0.1:{port}/in"), timeout=20)


def test_the_connection_is_granted_and_keeps_its_secrets(lakeload, sshd, url):
    connect(lakeload, sshd, password="hush")
    lakeload.sql("CREATE USER ann")
    assert "PERMISSION_DENIED" in lakeload.error(read(url), "--as", "ann")
    lakeload.sql("GRANT USE CONNECTION ON CONNECTION s TO ann")
    assert ids(lakeload, read(url), "--as", "ann") == [1]
    assert "CONNECTION_NOT_FOUND" in lakeload.error(read(url.replace(sshd.user, "other", 1)))
    assert "Grant USE CONNECTION" in lakeload.error(f"CREATE EXTERNAL LOCATION l URL '{url}'")
    error = lakeload.error(read(url.replace("@", ":hush@")))
    assert "must not hold a credential" in error
    lakeload.sql(refresh(url))
    shown = error + str(lakeload.sql("DESCRIBE CONNECTION s; SHOW CONNECTIONS; DESCRIBE HISTORY t"))
    files = [path for path in lakeload.warehouse.rglob("*") if path.is_file() and "secrets" not in path.name]
    for secret in ("hush", sshd.private_key().split("\n")[3]):
        assert secret not in shown
        assert not [path for path in files if secret.encode() in path.read_bytes()]


def test_nothing_is_written_there(lakeload, url):
    for statement in (
        refresh(url, ", cleanSource => 'DELETE'"),
        f"CREATE TABLE there LOCATION '{url}/t' AS SELECT 1 AS id",
        f"SELECT * FROM read_files('{url}', badRecordsPath => '{url}/bad')",
    ):
        assert "can only be read" in lakeload.error(statement)
    assert [path.name for path in (lakeload.folder / "in").iterdir()] == ["a.csv"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"private_key": None}, "password or private_key"),
        ({"private_key": "~/.ssh/id_rsa"}, "not the name of its file"),
        ({"host": "sftp://127.0.0.1"}, "without a scheme"),
        ({"port": "65536"}, "up to 65535"),
        ({"key_fingerprint": "MD5:00:11"}, "ssh-keygen -l"),
        ({"pasword": "hush"}, "password"),
    ],
)
def test_wrong_options(lakeload, sshd, options, expected):
    assert expected in lakeload.error(f"CREATE CONNECTION s TYPE sftp OPTIONS ({sshd.options(**options)})")


def test_the_page(lakeload, sshd):
    needs_passwords(sshd)
    os.utime(lakeload.write("outbox/a.csv", "id,total\n1,2.50\n"), (time.time() - 60,) * 2)
    [block] = re.findall(r"^```sql sftp\n(.*?)^```", (ROOT / "docs/sftp.md").read_text(), re.MULTILINE | re.DOTALL)
    block = block.replace("sftp://acme@sftp.example.com:22", sshd.url(lakeload.folder))
    for shown, real in {"sftp.example.com": "127.0.0.1", "22": sshd.port, "acme": sshd.user}.items():
        block = block.replace(f"'{shown}'", f"'{real}'")
    block = re.sub("SHA256:[^']*", sshd.fingerprint(), block).replace("'change-me'", f'"{PASSWORD}"')
    lakeload.sql(block)
    assert lakeload.rows("SELECT count(*) FROM orders JOIN live_orders USING (id)") == [(1,)]
