"""Drives the built brine-call against a site made in a temporary folder."""

import contextlib
import json
import os
import pty
import select
import shutil
import subprocess
import tempfile
import textwrap
import time
from pathlib import Path

import pytest
import yaml

pytest_plugins = ["fleet"]

CHECKOUT = Path(__file__).resolve().parents[2]
# Point BRINE_CALL at Salt's own salt-call to check an expectation against Salt.
BRINE_CALL = os.environ.get("BRINE_CALL", CHECKOUT / "build/bin/brine-call")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: needs a large package or a slow server; run by `make test-system`")
    config.addinivalue_line("markers", "unsanitized: cannot run under a sanitizer, as when it caps memory")
    if not os.environ.get("BRINE_ISOLATED"):
        pytest.exit("these tests change users, packages and /etc: run them through tests/isolate", returncode=2)
    os.umask(0o022)


def wait_for(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def on_terminal(command, typed=""):
    """All that the command shows on a terminal."""
    process, screen = pty.fork()
    if process == 0:
        os.execvpe(command[0], command, os.environ | {"TERM": "xterm"})
    os.write(screen, typed.encode())
    shown = b""
    with contextlib.suppress(OSError):
        while select.select([screen], [], [], 20)[0] and (more := os.read(screen, 4096)):
            shown += more
    os.close(screen)
    os.waitpid(process, 0)
    return shown.decode()


class Site:
    """A config folder, a state tree, a pillar tree, and `out`, an empty folder for states to manage."""

    def __init__(self, root):
        self.root = root
        self.out = root / "out"
        for folder in ("etc", "salt", "pillar", "out"):
            (root / folder).mkdir()
        self.config = {
            "id": "node.example.test",
            "file_client": "local",
            "root_dir": str(root),
            "enable_fqdns_grains": False,
            "file_roots": {"base": [str(root / "salt")]},
            "pillar_roots": {"base": [str(root / "pillar")]},
        }
        self.configure()

    def configure(self, **options):
        self.config |= options
        (self.root / "etc/minion").write_text(yaml.safe_dump(self.config, sort_keys=False))

    def write(self, path, text):
        """Writes below the site's root, such as salt/app.sls. Text is dedented; bytes are written as they are."""
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).removeprefix("\n").encode())
        return target

    def set_pillar(self, data):
        self.write("pillar/top.sls", "base: {'*': [data]}")
        self.write("pillar/data.sls", yaml.safe_dump(data, sort_keys=False))

    def run(self, *words):
        command = [BRINE_CALL, "-c", self.root / "etc", *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)

    def start(self, *words):
        return subprocess.Popen([BRINE_CALL, "-c", self.root / "etc", *words], stdout=subprocess.DEVNULL)

    def call(self, function, /, *args, **kwargs):
        """What the function returns."""

        def encode(value):
            return json.dumps(value, default=str, ensure_ascii=False).replace("#", "\\u0023")

        words = [*map(encode, args), *(f"{key}={encode(value)}" for key, value in kwargs.items())]
        done = self.run("--out=json", function, *words)
        assert done.stdout, done.stderr
        print(done.stderr, end="")  # Shown if the test fails.
        return json.loads(done.stdout)["local"]

    def state(self, function, name, /, **arguments):
        """The result of one state."""
        results = self.call("state.single", function, name=name, **arguments)
        assert isinstance(results, dict), results
        [result] = results.values()
        return result

    def apply(self, sls, **options):
        """Applies the text of an SLS. Returns results by state ID in the order they ran, or the list of errors."""
        self.write("salt/main.sls", sls)
        results = self.call("state.apply", "main", **options)
        if not isinstance(results, dict):
            return results
        in_order = sorted(results.items(), key=lambda item: item[1]["__run_num__"])
        return {tag.split("_|-")[1]: result for tag, result in in_order}

    def converge(self, function, name, /, **arguments):
        """Previews, applies and reapplies a state, checking what holds for all. Returns the first two results."""
        before = self.snapshot()
        preview = self.state(function, name, test=True, **arguments)
        assert self.snapshot() == before, "the dry run changed something"
        applied = self.state(function, name, **arguments)
        assert applied["result"] is True, applied["comment"]
        again = self.state(function, name, **arguments)
        assert (again["result"], again["changes"]) == (True, {}), "the second run was not settled"
        return preview, applied

    def snapshot(self):
        def describe(path):
            info = path.lstat()
            body = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
            return info.st_mode, info.st_uid, info.st_gid, body

        return {path: describe(path) for path in self.out.rglob("*")}


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def encrypt(site, tmp_path_factory):
    keys = tmp_path_factory.mktemp("k")
    site.configure(gpg_keydir=str(keys))
    gpg = ["gpg", "--homedir", keys, "--quiet", "--batch"]
    subprocess.run([*gpg, "--passphrase=", "--quick-generate-key", "a@example.test", "future-default"], check=True)
    yield lambda text: subprocess.check_output([*gpg, "-aer", "a@example.test"], input=text, text=True)
    subprocess.run(["gpgconf", "--homedir", keys, "--kill", "all"], check=True)


@pytest.fixture(scope="session")
def postgres():
    """A real server on loopback, with a user, password and database that are all `salt`. Yields a way to run SQL."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    folder = Path(tempfile.mkdtemp())
    shutil.chown(folder, "postgres")

    def run(*command):
        return subprocess.check_output(command, user="postgres", cwd=folder, text=True)

    def sql(statement, database="salt"):
        return run(programs / "psql", "-h", folder, "-XAtqc", statement, database).strip()

    run(programs / "initdb", "--no-sync", "--auth-host=scram-sha-256", "--auth-local=trust", "-E", "UTF8", "data")
    run(programs / "pg_ctl", "-D", "data", "-l", "log", "-o", f"-h 127.0.0.1 -k {folder} -F", "start")
    sql("CREATE USER salt SUPERUSER PASSWORD 'salt'", "postgres")
    sql("CREATE DATABASE salt", "postgres")
    yield sql
    run(programs / "pg_ctl", "-D", "data", "-m", "immediate", "stop")
