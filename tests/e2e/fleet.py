"""A real master and real minions, on loopback, and a hand-made minion for sending what a real one would not."""

import contextlib
import functools
import json
import os
import signal
import socket
import ssl
import struct
import subprocess
import textwrap
import threading
import time
from fnmatch import fnmatch

import msgpack
import pytest
import yaml
from conftest import CHECKOUT, wait_for

PROGRAMS = CHECKOUT / "build/bin"


class Listener:
    """Follows a daemon's events. `poke` fires one, which shows when the listener has begun to listen."""

    def __init__(self, command, poke):
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.events = []
        threading.Thread(target=self.read, daemon=True).start()
        wait_for(lambda: poke() and self.events, 60)

    def read(self):
        with self.process:
            for line in self.process.stdout:
                tag, _, data = line.partition("\t")
                self.events.append((tag, json.loads(data)))

    def tagged(self, glob):
        return [data for tag, data in self.events if fnmatch(tag, glob)]

    def first(self, glob):
        wait_for(lambda: self.tagged(glob))
        return self.tagged(glob)[0]


class Node:
    """One config folder, and the daemon that runs from it."""

    def __init__(self, root, role, config, launcher=()):
        self.root, self.role, self.launcher = root, role, list(launcher)
        self.config = {"root_dir": str(root)} | config
        self.pki = root / "etc/salt/pki" / role
        self.process = None
        self.salt = None  # The `bin` of a stock Salt, whose programs then stand in for Brine's.
        root.mkdir()
        self.configure()

    def configure(self, **options):
        self.config |= options
        (self.root / self.role).write_text(yaml.safe_dump(self.config))

    def command(self, program, *words):
        path = self.salt / program.replace("brine", "salt") if self.salt else PROGRAMS / program
        return [*self.launcher, path, "-c", self.root, *map(str, words)]

    def run(self, program, *words, **options):
        return subprocess.run(
            self.command(program, *words), capture_output=True, text=True, timeout=60, check=False, **options
        )

    def data(self, program, *words):
        done = self.run(program, "--out=json", *words)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def call(self, *words):
        return self.data("brine-call", *words)["local"]

    def start(self):
        with (self.root / "stderr").open("a") as log:
            self.process = subprocess.Popen(self.command(f"brine-{self.role}"), stderr=log, start_new_session=True)
        wait_for(lambda: self.salt or self.pid_written() or self.process.poll() is not None)
        return self

    def swap(self, salt):
        """Stops the daemon, and starts that of Salt or of Brine on the same files."""
        self.kill()
        self.salt = salt
        self.start()

    @contextlib.contextmanager
    def running(self, salt):
        """For commands of the other kind than the daemon."""
        self.salt, usual = salt, self.salt
        try:
            yield
        finally:
            self.salt = usual

    def pid_written(self):
        path = self.root / f"var/run/salt-{self.role}.pid"
        return path.exists() and path.read_text() == str(self.process.pid)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            with contextlib.suppress(ProcessLookupError):
                while self.salt:  # Its other processes hold the ports.
                    os.killpg(self.process.pid, signal.SIGKILL)
                    time.sleep(0.02)

    def log(self):
        return (self.root / "stderr").read_text()


class Fleet:
    def __init__(self, root, keys):
        self.root, self.spare_keys = root, list(keys)
        self.out = root / "out"
        self.out.mkdir()
        self.nodes = []

    def add_node(self, name, role, config, launcher=()):
        node = Node(self.root / name, role, config, launcher)
        self.nodes.append(node)
        node.pki.mkdir(parents=True)
        key = self.spare_keys.pop()
        for suffix in (".pem", ".pub"):
            (node.pki / f"{role}{suffix}").write_bytes(key.with_suffix(suffix).read_bytes())
        return node

    def add_master(self, name="master", **options):
        roots = {"file_roots": {"base": [f"{self.root}/salt"]}, "pillar_roots": {"base": [f"{self.root}/pillar"]}}
        # The runners with which tests wait for things would crowd the jobs that they look for.
        usual = {"interface": "127.0.0.1", "auto_accept": True, "runner_returns": False}
        return self.add_node(name, "master", usual | roots | options)

    def add_minion(self, name, launcher=(), **options):
        timing = {"recon_default": 50, "recon_max": 200, "acceptance_wait_time": 0.2}
        return self.add_node(name, "minion", {"id": name, "master": "127.0.0.1"} | timing | options, launcher)

    def start(self, *names, **master_options):
        """Starts a master and these minions, and returns the minions once all are connected."""
        self.master = self.add_master(**master_options).start()
        return self.join(*(self.add_minion(name) for name in names))

    def join(self, *minions):
        for minion in minions:
            minion.start()
        self.wait_until_present(*minions)
        return minions

    def wait_until_present(self, *minions):
        wait_for(lambda: {minion.config["id"] for minion in minions} <= set(self.runner("manage.present")), 30)

    def write(self, path, text):
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(textwrap.dedent(text).removeprefix("\n"))
        return target

    def brine(self, *words, **options):
        return self.master.run("brine", *words, **options)

    def returns(self, *words):
        return self.master.data("brine", "--static", *words)

    def in_background(self, *words):
        return subprocess.Popen(self.master.command("brine", *words), stdout=subprocess.PIPE, text=True)

    def send(self, *words):
        """Starts a job, and returns its id."""
        return self.brine("--async", *words).stdout.split()[-1]

    def runner(self, *words):
        return self.master.data("brine-run", *words)

    def listen(self):
        poke = functools.partial(self.master.run, "brine-run", "event.send", "poke")
        return Listener(self.master.command("brine-run", "state.event"), poke)

    def key(self, *words):
        return self.master.run("brine-key", "-y", *words).stdout


@pytest.fixture(scope="session")
def spare_keys(tmp_path_factory):
    """Making keys would take most of each test's time."""
    folder = tmp_path_factory.mktemp("keys")
    for number in range(22):
        subprocess.run([PROGRAMS / "brine-key", f"--gen-keys={number}", f"--gen-keys-dir={folder}"], check=True)
    return sorted(folder.glob("*.pem"))


@pytest.fixture
def fleet(tmp_path, spare_keys):
    fleet = Fleet(tmp_path, spare_keys)
    yield fleet
    for node in fleet.nodes:
        node.kill()
    # Jobs outlive their daemons, and would find the next test's master.
    wait_for(lambda: subprocess.run(["pkill", "-9", "-f", f"{tmp_path}/"], check=False).returncode == 1)


class RawPeer:
    """Speaks the protocol by hand, as docs/protocol.md gives it."""

    def __init__(self, connection):
        self.socket, self.reader = connection, connection.makefile("rb")

    def send(self, head, body=b""):
        packed = b"" if head is None else msgpack.packb(head)
        self.socket.sendall(struct.pack(">II", len(packed), len(body)) + packed + body)

    def receive(self):
        """The head and the unpacked body, or None if the master has hung up."""
        try:
            sizes = self.reader.read(8)
        except ConnectionResetError:
            return None
        if not sizes:
            return None
        head, body = map(self.reader.read, struct.unpack(">II", sizes))
        return msgpack.unpackb(head), msgpack.unpackb(body) if body else None

    def ask(self, operation, data=None, **fields):
        self.send({"op": operation} | fields, b"" if data is None else msgpack.packb(data))
        head, answer = self.receive()
        return head.get("error", answer)


class RawMinion(RawPeer):
    def __init__(self, fleet, name, key=None, port=4506):
        self.key = key or fleet.spare_keys.pop()
        certificate = fleet.root / "raw.crt"
        subprocess.run(["openssl", "req", "-x509", "-key", self.key, "-subj", "/CN=x", "-out", certificate], check=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.load_cert_chain(certificate, self.key)
        super().__init__(context.wrap_socket(socket.create_connection(("127.0.0.1", port), timeout=20)))
        if name is not None:
            self.send(None, os.fsencode(name))
            self.verdict = (self.receive() or [{}])[0].get("op")
