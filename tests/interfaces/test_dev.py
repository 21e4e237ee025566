"""./dev setting up from nothing, with stand-ins for the tools and a download server on loopback."""

import functools
import hashlib
import http.server
import shutil
import subprocess
import threading

import pytest
from conftest import ROOT

SYSTEM_TOOLS = "bash cat chmod cmp cp curl dirname flock mkdir mv nproc readlink rm sed sha256sum uname"

# Logs its arguments, and installs a cmake and a ninja that leave a program which shows how it was run.
MICROMAMBA = rb"""#!/usr/bin/env bash
echo "$*" >>"$HOME/calls"
echo chatter
cat >/dev/null
mkdir -p "$5/conda-meta" "$5/bin"
echo 'mkdir -p "$2/build/release"; : >"$2/build/release/build.ninja"' >"$5/bin/cmake"
cat >"$5/bin/ninja" <<'END'
[[ -e $HOME/broken ]] && echo "error: broken" && exit 1
[[ -e $2/lakeload ]] && echo "ninja: no work to do." && exit
echo "[1/1] Linking"
printf '#!/usr/bin/env bash\necho "$PWD|$1|$(cat)"; exit 7' >"$2/lakeload"
chmod +x "$2/lakeload"
END
chmod +x "$5"/bin/*
"""


class Machine:
    """A checkout in an empty home folder, with no conda of any kind on PATH."""

    def __init__(self, home, url):
        self.home = home
        self.checkout = home / "check out"
        self.checkout.mkdir()
        for name in ("dev", "environment.yml"):
            shutil.copy(ROOT / name, self.checkout)
        (home / "bin").mkdir()
        for tool in SYSTEM_TOOLS.split():
            if path := shutil.which(tool):
                (home / "bin" / tool).symlink_to(path)
        self.env = {
            "HOME": str(home),
            "PATH": str(home / "bin"),
            "LAKELOAD_MICROMAMBA_URL": url,
            "LAKELOAD_MICROMAMBA_SHA256": hashlib.sha256(MICROMAMBA).hexdigest(),
        }

    def dev(self, *args):
        command = [self.checkout / "dev", *args]
        return subprocess.run(
            command, cwd=self.home, env=self.env, input="in", capture_output=True, text=True, check=False
        )

    def installs(self):
        return (self.home / "calls").read_text().splitlines()


@pytest.fixture
def machine(tmp_path):
    (tmp_path / "served").write_bytes(MICROMAMBA)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield Machine(tmp_path, f"http://127.0.0.1:{server.server_port}/served")
        server.shutdown()


def test_run_sets_up_once_and_leaves_the_folder_streams_and_status_to_the_program(machine):
    first = machine.dev("run", "a b")
    assert (first.returncode, first.stdout) == (7, f"{machine.home}|a b|in\n"), first.stderr
    assert "downloading" in first.stderr
    again = machine.dev("run", "a b")
    assert (again.stdout, again.stderr) == (first.stdout, "")
    [install] = machine.installs()
    assert install.startswith("create")
    assert " gxx=" in install


def test_a_changed_list_is_installed_into_the_same_environment(machine):
    machine.dev("build")
    with (machine.checkout / "environment.yml").open("a") as spec:
        spec.write("  - extra=1  # new\n")
    assert machine.dev("build").returncode == 0
    assert machine.installs()[1].startswith("install")
    assert machine.installs()[1].endswith(" extra=1")


def test_two_at_once_install_once(machine):
    processes = [subprocess.Popen([machine.checkout / "dev", "build"], env=machine.env) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(machine.installs()) == 1


@pytest.mark.parametrize(("setting", "cause"), [("SHA256", "checksum"), ("URL", "download failed")])
def test_a_bad_download_is_never_run(machine, setting, cause):
    machine.env[f"LAKELOAD_MICROMAMBA_{setting}"] += "0"
    done = machine.dev("build")
    assert done.returncode == 1
    assert cause in done.stderr
    assert not (machine.home / "calls").exists()


def test_a_conda_on_path_is_used(machine):
    (machine.home / "bin/conda").write_bytes(MICROMAMBA)
    (machine.home / "bin/conda").chmod(0o755)
    done = machine.dev("build")
    assert done.returncode == 0
    assert "downloading" not in done.stderr


def test_a_failed_build_runs_no_stale_program(machine):
    machine.dev("build")
    (machine.home / "broken").touch()
    done = machine.dev("run")
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "error: broken\n")


def test_an_unknown_command_is_wrong_usage(machine):
    assert machine.dev("frobnicate").returncode == 2
