"""OpenSSH on loopback, serving SFTP. `./dev test` installs it."""

import contextlib
import getpass
import os
import signal
import subprocess
from pathlib import Path

from postgres import literal
from servers import CACHE, await_port, free_port

BIN = CACHE / "servers/bin"
PASSWORD, PASSPHRASE = "it's a test password", "phrase-of-the-key"
KEY_TYPES = ("ed25519", "ecdsa", "rsa")
# sshd takes passwords only from /etc/passwd, so it gets one of its own, in a namespace.
IN_NAMESPACE = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
WITH_OWN_USERS = 'mount --bind passwd /etc/passwd && exec unshare --user --map-user=4242 --map-group=4242 "$@"'


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


class OpenSsh:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        for kind in KEY_TYPES:
            for name, phrase in (("host", ""), ("user", PASSPHRASE if kind == "rsa" else "")):
                output(BIN / "ssh-keygen", "-q", "-t", kind, "-N", phrase, "-f", folder / f"{name}_{kind}")
        (folder / "authorized").write_text("".join(path.read_text() for path in folder.glob("user_*.pub")))
        digest = output(CACHE / "build/bin/openssl", "passwd", "-6", PASSWORD).strip()
        (folder / "passwd").write_text(f"vendor:{digest}:4242:4242::/:/bin/sh\n")
        self._prefix = [*IN_NAMESPACE, WITH_OWN_USERS, "sh"]
        self.takes_passwords = subprocess.run([*self._prefix, "true"], cwd=folder, check=False).returncode == 0
        self.user = "vendor" if self.takes_passwords else getpass.getuser()
        settings = [f"HostKey {folder}/host_{kind}" for kind in KEY_TYPES]
        settings += [f"ListenAddress 127.0.0.1:{self.port}", f"AuthorizedKeysFile {folder}/authorized", "PidFile none"]
        settings += ["StrictModes no", "PerSourcePenalties no", "Subsystem sftp internal-sftp", "LogLevel VERBOSE"]
        (folder / "config").write_text("\n".join(settings) + "\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        command = [*(self._prefix if self.takes_passwords else []), BIN / "sshd", "-D", "-e", "-f", "config"]
        with (self.folder / "log").open("a") as log:
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        await_port(self.port, lambda: self._process.poll() is None)

    def kill(self):
        """With its sessions, each of which leads a process group of its own."""
        parents = {}
        for status in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                parents[int(status.parent.name)] = int(status.read_text().rsplit(")", 1)[1].split()[1])
        family = [self._process.pid]
        for pid in family:
            family += [child for child, parent in parents.items() if parent == pid]
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._process.wait()

    def log(self):
        return (self.folder / "log").read_text()

    def fingerprint(self, key="host_ed25519"):
        return output(BIN / "ssh-keygen", "-l", "-f", self.folder / f"{key}.pub").split()[1]

    def private_key(self, kind="ed25519"):
        return (self.folder / f"user_{kind}").read_text()

    def url(self, path):
        return f"sftp://{self.user}@127.0.0.1:{self.port}{path}"

    def options(self, **changed):
        """For CREATE CONNECTION."""
        options = {"host": "127.0.0.1", "port": self.port, "user": self.user, "private_key": self.private_key()}
        options |= {"key_fingerprint": self.fingerprint(), "settle_seconds": 0} | changed
        return ", ".join(f"{key} {literal(value)}" for key, value in options.items() if value is not None)
