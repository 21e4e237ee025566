"""What `./dev package` leaves in dist/, used where neither the checkout nor the cache folder can be seen."""

import filecmp
import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import servers
from conftest import ROOT
from mysql import mysql
from proxy import proxy
from servers import CACHE

pytestmark = pytest.mark.xdist_group("packages")

# Only the oldest Python stays in reach, and it moves. It has none of the toolchain's C++ libraries.
HIDE = 'mount --bind "$1/package" "$3"; mount -t tmpfs none "$1"; mount -t tmpfs none "$2"; shift 3; exec "$@"'

FEATURES = """
SELECT count(DISTINCT order_id) AS value FROM quickstart.orders;
CREATE CONNECTION shop TYPE SQLITE OPTIONS (path 'shop.db');
SELECT name AS value FROM read_database('shop', table => 'people');
SET TIME ZONE 'Asia/Kathmandu';
SELECT CAST(TIMESTAMP '2024-01-01 00:00:00Z' AS STRING) AS value;
"""

PEERS = """
import importlib, sys
for name in sys.argv[1:]:
    importlib.import_module(name)
import deltalake, duckdb, lakeload, polars, pyarrow, pyarrow.compute

db = lakeload.connect("warehouse")
db.sql("CREATE TABLE t AS SELECT regexp_extract(text, '[0-9]+', 0) AS n FROM VALUES ('a12') AS v(text)")
folder = db.sql("DESCRIBE DETAIL t")[0].location
deltalake.write_deltalake(folder, pyarrow.table({"n": ["34"]}), mode="append")
result = db.sql("SELECT n FROM t WHERE n RLIKE '^[0-9]+$' ORDER BY n")
table = pyarrow.table(result)
assert pyarrow.compute.replace_substring_regex(table["n"], "[13]", "").to_pylist() == ["2", "4"]
assert polars.DataFrame(result)["n"].to_list() == sorted(polars.read_delta(folder)["n"]) == ["12", "34"]
assert duckdb.sql("SELECT max(n) FROM result").fetchall() == [("34",)]
print(lakeload.__file__)
"""


def run(*command, cwd=None, status=0, **variables):
    env = {"PATH": os.defpath} | servers.OFFLINE | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def only(pattern):
    found = list(ROOT.glob(f"dist/{pattern}"))
    if not found:
        pytest.skip("./dev package has not run")
    return found[0]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Has the wheel in `venv` and in `target`, and the archive in `archive`."""
    home = tmp_path_factory.mktemp("packages") / "a [new] home"
    for folder in ("python", "archive"):
        (home / folder).mkdir(parents=True)
    pip = [CACHE / "package/bin/python", "-m", "pip"]
    install = ["install", "--no-index", "--no-compile", only("*.whl")]
    run(pip[0], "-m", "venv", "--without-pip", home / "venv")
    run(*pip, "--python", home / "venv/bin/python", *install)
    run(*pip, *install, "--target", home / "target")
    run("tar", "-xzf", only("*.tar.gz"), "--strip-components=1", "-C", home / "archive")
    yield home
    shutil.rmtree(home)


@pytest.fixture(scope="module")
def hidden(home):
    """The start of a command line that hides the build from the rest."""
    for unshare in (["unshare", "-m"], ["unshare", "-Urm"]):
        command = [*unshare, "sh", "-ec", HIDE, "sh", CACHE, ROOT, home / "python"]
        if subprocess.run([*command, "true"], capture_output=True, check=False).returncode == 0:
            assert run(*command, "find", CACHE, ROOT, "-mindepth", "1") == ""
            return command
    pytest.skip("this machine allows no mount namespace")


@pytest.fixture
def folder(tmp_path, home):
    shutil.copytree(home / "archive/examples", tmp_path / "examples")
    people = "CREATE TABLE people AS SELECT 'ana' AS name"
    run(sys.executable, "-m", "sqlite3", tmp_path / "shop.db", people)
    return tmp_path


def column(output, name):
    return [row[name] for row in map(json.loads, output.splitlines()) if name in row]


@pytest.mark.parametrize("place", ["archive", "venv", "target"])
def test_the_command_needs_nothing_of_the_build(home, hidden, folder, place):
    sql = [*hidden, home / place / "bin/lakeload", "sql", "--format", "jsonl"]
    assert column(run(*sql, "-f", "examples/quickstart.sql", cwd=folder), "num_inserted_rows") == [5, 0]
    assert column(run(*sql, FEATURES, cwd=folder), "value") == [5, "ana", "2024-01-01 05:45:00"]
    assert "TABLE_OR_VIEW_NOT_FOUND" in run(*sql, "SELECT * FROM absent", cwd=folder, status=1)


def test_the_oldest_python_needs_nothing_of_the_build(home, hidden, folder):
    script = """
import sys, lakeload, lakeload.spark.functions, lakeload.spark.delta
lakeload.connect().sql(open("examples/quickstart.sql").read())
print(sys.version_info[:2], lakeload.connect().sql(sys.argv[1])[0].value)"""
    output = run(*hidden, home / "python/bin/python", "-c", script, FEATURES, cwd=folder, PYTHONPATH=home / "target")
    assert output == "(3, 11) 2024-01-01 05:45:00\n"


@pytest.mark.parametrize("order", ["lakeload pyarrow", "pyarrow.compute polars deltalake duckdb pyspark ssl lakeload"])
def test_the_wheel_shares_a_process_with_other_engines(home, tmp_path, order):
    output = run(sys.executable, "-c", PEERS, *order.split(), cwd=tmp_path, PYTHONPATH=home / "target")
    assert Path(output.strip()).is_relative_to(home)


@pytest.mark.parametrize("order", ["lakeload pyarrow", "pyarrow.compute polars deltalake duckdb lakeload"])
def test_the_development_build_shares_a_process_too(tmp_path, order):
    variables = {"PYTHONPATH": ROOT / "python", "LD_PRELOAD": CACHE / "build/lib/libstdc++.so.6"}
    output = run(sys.executable, "-c", PEERS, *order.split(), cwd=tmp_path, **variables)
    assert Path(output.strip()).is_relative_to(ROOT)


def test_tls_trusts_the_machines_certificates(home, hidden, tmp_path):
    with servers.minio(tmp_path / "minio", tls=True) as s3:
        bucket = s3.new_bucket()
        s3.put(f"{bucket}/a.csv", b"id\n7\n")
        query = [home / "archive/bin/lakeload", "sql", "--format", "jsonl", f"SELECT id FROM read_files('{bucket}')"]
        options = {"cwd": tmp_path, "AWS_ENDPOINT_URL": s3.endpoint}
        certificate = s3.env["AWS_CA_BUNDLE"]
        # Where SUSE has it, which is not where curl looks.
        as_suse = [
            "sh",
            "-c",
            'mount -t tmpfs none /etc/ssl && cp "$0" /etc/ssl/ca-bundle.pem && exec "$@"',
            certificate,
        ]
        assert column(run(*hidden, *as_suse, *query, **options), "id") == [7]
        assert column(run(*hidden, *query, SSL_CERT_FILE=certificate, **options), "id") == [7]
        assert "certificate" in run(*hidden, *query, status=1, **options)


@pytest.mark.parametrize("cloud", ["azurite", "gcs"])
def test_the_other_clouds_clients_trust_them_too(home, tmp_path, request, cloud):
    store = request.getfixturevalue(cloud)
    bucket = store.new_bucket()
    store.put(f"{bucket}/a.csv", b"id\n7\n")
    certificate, key = tmp_path / "certificate", tmp_path / "key"
    make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    run(CACHE / "build/bin/openssl", *make.split(), "-out", certificate, "-keyout", key)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    query = [home / "archive/bin/lakeload", "sql", "--format", "jsonl", f"SELECT id FROM read_files('{bucket}')"]
    with proxy(store.endpoint, lambda exchange: exchange.reply(*exchange.forward()), tls) as endpoint:
        variables = {name: value.replace(store.endpoint, endpoint) for name, value in store.env.items()}
        assert column(run(*query, cwd=tmp_path, SSL_CERT_FILE=certificate, **variables), "id") == [7]
        assert "certificate" in run(*query, cwd=tmp_path, status=1, **variables)


def test_it_signs_in_to_mysql(home, hidden, tmp_path):
    (tmp_path / "mysql").mkdir()
    with mysql(tmp_path / "mysql") as server:
        script = f"""CREATE CONNECTION c TYPE mysql OPTIONS ({server.options()});
                     SELECT * FROM read_database('c', query => 'SELECT 7 AS id')"""
        output = run(*hidden, home / "archive/bin/lakeload", "sql", "--format", "jsonl", script, cwd=tmp_path)
    assert column(output, "id") == [7]


def test_the_library_replaces_no_function_of_a_host_program(home):
    library = home / "archive/lib/lakeload/liblakeload.so"
    names = run(CACHE / "build/bin/x86_64-conda-linux-gnu-nm", "--dynamic", "--defined-only", "-j", library).split()
    assert names
    assert [name for name in names if not re.match("_ZNK?8lakeload", name)] == []


def test_install_leaves_the_archives_tree_and_other_files_alone(home, hidden, tmp_path):
    (tmp_path / "bin").mkdir()
    other = shutil.copy("/bin/true", tmp_path / "bin")
    # As `./dev install` does, but without building while other tests run.
    install = [ROOT / "tools/package.py", "install", CACHE / "build", ROOT / "build/release", tmp_path]
    run(CACHE / "package/bin/python", *install, PATH=f"{CACHE}/build/bin:{CACHE}/package/bin")
    assert filecmp.cmp(other, "/bin/true", shallow=False)
    installed, packed = ({path.relative_to(top) for path in top.rglob("*")} for top in (tmp_path, home / "archive"))
    assert installed - {Path("bin/true")} == {path for path in packed if path.parts[0] != "examples"}
    query = [tmp_path / "bin/lakeload", "sql", "--format", "jsonl", "SELECT 7 AS id"]
    assert column(run(*hidden, *query, cwd=tmp_path), "id") == [7]
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("library", ["libcrypto.so.3", "libssl.so.3", "libstdc++.so.6"])
def test_a_host_program_may_have_the_machines_libraries(home, tmp_path, library):
    [machines] = re.findall(rf"{re.escape(library)} .*x86-64.* => (.+)", run("/sbin/ldconfig", "-p"))[:1]
    with servers.minio(tmp_path / "minio", tls=True) as s3:
        bucket = s3.new_bucket()
        s3.put(f"{bucket}/a.csv", b"id\n7\n")
        query = [home / "archive/bin/lakeload", "sql", "--format", "jsonl", f"SELECT id FROM read_files('{bucket}')"]
        assert column(run(*query, cwd=tmp_path, LD_PRELOAD=machines, **s3.env), "id") == [7]


def test_no_file_names_a_folder_of_the_build(home):
    for place in ("archive", "target"):
        assert run("grep", "-rlF", "-e", f"{CACHE}/", "-e", ROOT / "build", home / place, status=1) == ""


def test_the_wheel_has_the_licences_of_its_libraries():
    with zipfile.ZipFile(only("*.whl")) as wheel:
        licensed = {name.partition("/licenses/")[2].split("/")[0] for name in wheel.namelist()}
    assert licensed >= {"LICENSE", "BUNDLED", "libarrow", "libduckdb", "openssl", "nanobind", "adbc_driver_sqlite"}
    assert licensed >= {"libpq", "mariadb-connector-c"}


def test_the_cpp_example_links_an_installed_tree(home, folder):
    tools = {"PATH": f"{CACHE}/build/bin:{os.defpath}", "CXX": "g++", "cwd": folder}
    # CMake cannot take brackets in a path.
    (folder / "prefix").symlink_to(home / "archive")
    run("cmake", "-S", "examples/cpp", "-B", "out", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={folder}/prefix", **tools)
    run("cmake", "--build", "out", **tools)
    loads = [run(folder / "out/load_folder", "orders", "examples/orders", cwd=folder) for _ in range(2)]
    assert column("".join(loads), "num_inserted_rows") == [5, 0]
    assert "PATH_NOT_FOUND" in run(folder / "out/load_folder", "orders", "absent", cwd=folder, status=1)
