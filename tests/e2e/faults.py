"""Rounds of jobs and faults, drawn from a seed, on two real minions and their master, or two on PostgreSQL."""

import collections
import contextlib
import os
import random
import shutil
import signal
import socket
import struct
import subprocess
import threading
import time
from pathlib import Path

from conftest import wait_for
from test_shared_store import ADDRESS, Database

from fleet import Node, RawPeer

PATIENCE = 30
HEARTBEAT = 0.15
LINES = 20_000
# Each job first writes its token into the minion's `runs`.
TREE = {
    "pillar/top.sls": "base: {'*': [data]}",
    "pillar/data.sls": "folder: {{ opts.file_roots.base[0] }}/../out/{{ grains.id }}",
    "salt/main.sls": """
        {% set token = pillar.token %}
        note: {cmd.run: [name: 'echo {{ token }} >>{{ grains.runs }}']}
        {% for name in 'xyz' %}
        {{ pillar.folder }}/{{ name }}: {file.managed: [source: 'salt://texts/{{ token }}', show_changes: false]}
        {% endfor %}
    """,
    "salt/_modules/own.py": """
        import select

        def work(token):
            with open(__grains__["runs"], "a") as runs:
                print(token, file=runs)
            select.select([], [], [], 0.05)  # time.sleep fails under libfaketime.
            return __salt__["test.echo"](token)
    """,
}


def text_for(token):
    return f"{token}\n" * LINES


class Cable:
    """Carries a minion's connections to the master. Whatever a cut holds up arrives later, as with TCP."""

    def __init__(self, master):
        self.master, self.ends, self.is_slow = master, [], False
        self.up, self.down = threading.Event(), threading.Event()
        self.mend()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with self.listener, contextlib.suppress(OSError):
            while near := self.listener.accept()[0]:
                threading.Thread(target=self.serve, args=[near], daemon=True).start()

    def serve(self, near):
        self.up.wait()
        with near, contextlib.suppress(OSError), socket.create_connection(self.master) as far:
            self.ends += [near, far]
            back = threading.Thread(target=self.carry, args=[far, near, self.down], daemon=True)
            back.start()
            self.carry(near, far, self.up)
            back.join()

    def carry(self, source, sink, way):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(256 if self.is_slow else 1 << 16):
                way.wait()
                time.sleep(0.02 * self.is_slow)
                sink.sendall(data)
        way.wait()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def drop_connections(self):
        while self.ends:
            with contextlib.suppress(OSError):
                self.ends.pop().shutdown(socket.SHUT_RDWR)

    def mend(self):
        self.up.set()
        self.down.set()


class Postgres(Database):
    def __init__(self, address):
        self.address = address
        super().__init__()

    def start(self):
        options = f"-h {self.address} -p 5433 -k {self.folder} -F -c dynamic_shared_memory_type=mmap"
        self.run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "start")

    def kill(self):
        server = int((self.folder / "data/postmaster.pid").read_text().split()[0])
        killed = kill_family(server)
        wait_for(lambda: not any(Path(f"/proc/{pid}").exists() for pid in killed))


class Caller(RawPeer):
    def __init__(self, master):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(PATIENCE)
        super().__init__(connection)
        connection.connect(f"{master.root}/var/run/salt/master/master.sock")

    def hear_out(self, last_request):
        """All that the master has sent, up to its answer to this request or to its death."""
        heard = []
        with self.socket, self.reader:
            with contextlib.suppress(BrokenPipeError):
                self.send(last_request | {"ref": 1})
            with contextlib.suppress(ValueError, struct.error):  # It died in mid-message.
                while (message := self.receive()) and message[0].get("ref") != 1:
                    heard.append(message)
        return heard


def returns_in(messages):
    return {head["id"]: (head["retcode"], body) for head, body in messages if head["op"] == "return"}


class Job:
    """Its caller reads nothing until the round is over."""

    def __init__(self, site, token, kind):
        self.site, self.token, self.kind = site, token, kind
        self.caller, self.id, self.started, self.seen = None, None, set(), {}
        note = f"echo {token} >>$RUNS"
        self.call, self.expected = {
            "command": (["cmd.run", f"{note}; sleep 0.05; echo {token}"], token),
            "large return": (["cmd.run", f"{note}; yes {token} | head -{LINES}"], text_for(token).strip()),
            "python": (["own.work", token], token),
            "states": (["state.apply", "main", {"__kwarg__": True, "queue": True, "pillar": {"token": token}}], None),
        }[kind]
        if kind == "states":
            site.fleet.write(f"salt/texts/{token}", text_for(token))

    def publish(self):
        job = {"tgt": "*", "tgt_type": "glob", "fun": self.call[0], "arg": self.call[1:]}
        with contextlib.suppress(ConnectionError, FileNotFoundError):
            self.caller = Caller(self.site.master)
            self.caller.send({"op": "publish", "watch": True, "job": job})

    def read_news(self):
        news = self.caller.hear_out({"op": "runners"}) if self.caller else []
        self.id = next((body["jid"] for head, body in news if head["op"] == "answer" and body), None)
        self.started = {head["id"] for head, _ in news if head["op"] == "started"}
        self.seen = returns_in(news)

    def stored(self):
        return returns_in(Caller(self.site.master).hear_out({"op": "watch", "jid": self.id}))

    def is_success(self, retcode, returned):
        return retcode == 0 and (returned == self.expected if self.expected else len(returned) == 4)


def descendants(pid):
    with contextlib.suppress(OSError):
        for child in map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()):
            yield child
            yield from descendants(child)


def kill_family(parent):
    os.kill(parent, signal.SIGSTOP)
    family = [*descendants(parent), parent]
    for pid in family:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return family


def kill_below(node, program, chance):
    """Waits a little for the daemon to have such a process, and kills it at some moment of its life."""
    deadline = time.monotonic() + 0.1
    while node.process.poll() is None and time.monotonic() < deadline:
        for pid in descendants(node.process.pid):
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/comm").read_text().startswith(program):
                    time.sleep(0.05 * chance**3)
                    return os.kill(pid, signal.SIGKILL)
        time.sleep(0.001)
    return None


# A fault lasts until its `yield` returns. `chance` is between 0 and 1.


def killed_daemon(node, chance):
    node.kill()
    yield
    if node.process.poll() is not None:
        node.start()


def killed_child(node, chance):
    kill_below(node, "brine", chance)
    yield


def killed_python(node, chance):
    kill_below(node, "python", chance)
    yield


def killed_with_children(node, chance):
    if node.process.poll() is None:
        kill_family(node.process.pid)
    yield from killed_daemon(node, chance)


def killed_database(database, chance):
    database.kill()
    yield
    database.start()


def frozen_daemon(node, chance):
    node.process.send_signal(signal.SIGSTOP)
    yield
    node.process.send_signal(signal.SIGCONT)


def full_disk(disk, chance):
    spare = max(0, int((chance - 0.5) * 400_000))
    with (disk / "filler").open("wb") as filler:
        for size in (1 << 20, 1 << 12):
            with contextlib.suppress(OSError):
                while True:
                    os.posix_fallocate(filler.fileno(), os.fstat(filler.fileno()).st_size, size)
        filler.truncate(max(0, os.fstat(filler.fileno()).st_size - spare))
    yield
    (disk / "filler").unlink()


def partition(cable, chance):
    for way in [[cable.up], [cable.down], [cable.up, cable.down]][int(3 * chance)]:
        way.clear()
    yield
    if int(6 * chance) % 2:
        cable.drop_connections()
    cable.mend()


def slow_reader(cable, chance):
    cable.is_slow = True
    yield
    cable.is_slow = False


def clock_jump(node, chance):
    """By less than `keep_jobs_seconds`, after which a job is meant to go."""
    set_clock(node, (chance - 0.5) * 20 * 3600)
    yield


def with_own_clock(node):
    set_clock(node, 0)
    [library] = Path("/usr/lib").glob("*/faketime/libfaketime.so.1")
    node.launcher += ["env", f"LD_PRELOAD={library}", f"FAKETIME_TIMESTAMP_FILE={node.root}/clock"]
    node.launcher += ["FAKETIME_NO_CACHE=1", "DONT_FAKE_MONOTONIC=1", "NO_FAKE_STAT=1"]
    return node


def set_clock(node, offset):
    (node.root / "clock~").write_text(f"{offset:+.0f}\n")
    (node.root / "clock~").rename(node.root / "clock")


# After any other fault, a job that has begun must also succeed.
MAY_FAIL_JOBS = {killed_child, killed_python, killed_with_children, killed_database, full_disk}


class Site:
    """A fleet on an address of its own, in which each daemon has its own disk and clock."""

    def __init__(self, fleet, address, is_shared):
        self.fleet, self.disks, self.cables, self.minions = fleet, [], [], {}
        self.tally = collections.Counter()
        for path, text in TREE.items():
            fleet.write(path, text)
        self.database = Postgres(address) if is_shared else None
        store = {"shared_store": ADDRESS.replace("127.0.0.1", address)} if is_shared else {}
        self.masters = [
            self.equip(
                fleet.add_master(f"master{port}", interface=address, ret_port=port, publish_port=port - 1, **store)
            )
            for port in ([4506, 4516] if is_shared else [4506])
        ]
        self.master = fleet.master = self.masters[0]
        for other in self.masters[1:]:
            shutil.copytree(self.master.pki, other.pki, dirs_exist_ok=True)
        for name, master in (("a", self.master), ("b", self.masters[-1])):
            self.cables.append(Cable((address, master.config["ret_port"])))
            runs = fleet.write(f"runs-{name}", "")
            settings = {"master_alive_interval": HEARTBEAT, "auth_timeout": 1, "grains": {"runs": str(runs)}}
            minion = fleet.add_minion(name, ["env", f"RUNS={runs}"], master_port=self.cables[-1].port, **settings)
            self.minions[name] = self.equip(minion)
            self.add_disk(fleet.out / name)

    def __enter__(self):
        for master in self.masters:
            master.start()
        self.fleet.join(*self.minions.values())
        return self

    def __exit__(self, *error):
        for node in self.fleet.nodes:
            node.kill()
        if self.database:
            self.database.crash()
            shutil.rmtree(self.database.folder)
        for cable in self.cables:
            cable.listener.shutdown(socket.SHUT_RDWR)
        subprocess.run(["umount", "--lazy", *self.disks], check=True)

    def add_disk(self, folder):
        folder.mkdir(parents=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "small", folder], check=True)
        self.disks.append(folder)

    def equip(self, node):
        self.add_disk(node.root / "var/cache")
        return with_own_clock(node)

    def victims(self):
        minions = list(self.minions.values())
        nodes = [self.master, self.masters[-1], *minions]
        return (
            dict.fromkeys([killed_daemon, killed_child, killed_with_children, frozen_daemon, clock_jump], nodes)
            | dict.fromkeys([partition, slow_reader], self.cables)
            | {killed_python: minions, full_disk: self.disks}
            | ({killed_database: [self.database]} if self.database else {})
        )

    def play(self, seed):
        draw = random.Random(seed)
        victims = self.victims()
        faults = draw.sample(list(victims), draw.randint(1, 3))
        kinds = draw.choices(["command", "large return", "states", "python"], [3, 2, 3, 1], k=draw.randint(2, 4))
        kinds += ["python"] * (killed_python in faults)
        jobs = [Job(self, f"job{seed}x{number}", kind) for number, kind in enumerate(kinds)]
        steps = [(draw.uniform(0, 0.15), job.publish) for job in jobs]
        story = [f"round {seed}: {kinds}"]
        for fault in faults:
            victim, begin, lasts = draw.choice(victims[fault]), draw.uniform(0, 0.2), draw.random() ** 2 * 5 * HEARTBEAT
            course = fault(victim, draw.random())
            steps += [(moment, lambda course=course: next(course, None)) for moment in (begin, begin + lasts)]
            name = victim.root if isinstance(victim, Node) else victim
            story.append(f"{fault.__name__} of {name} at {begin:.3f} s for {lasts:.3f} s")
        try:
            self.follow(steps)
            self.recover(seed)
            with contextlib.suppress(AssertionError):
                wait_for(lambda: not self.outboxes(), PATIENCE)
            assert not self.outboxes(), f"{self.outboxes()} stayed"
            for job in jobs:
                self.check(job, set(faults))
            assert max(self.runs().values()) == 1, "a job ran twice"
        except Exception as error:
            error.add_note("\n".join(story + [node.log()[-1500:] for node in self.fleet.nodes]))
            raise
        self.tally.update(["rounds", *(fault.__name__ for fault in faults)])

    def outboxes(self):
        return list(self.fleet.root.glob("?/var/*/salt/minion/outbox/*"))

    def follow(self, steps):
        start = time.monotonic()
        for moment, step in sorted(steps, key=lambda step: step[0]):
            time.sleep(max(0, start + moment - time.monotonic()))
            step()
            self.check_files()

    def check_files(self):
        for path in self.fleet.out.glob("*/[xyz]"):
            text = path.read_text()
            is_whole = text == text_for(text.partition("\n")[0])
            assert is_whole, f"{path} is partial"

    def runs(self):
        texts = {name: (self.fleet.root / f"runs-{name}").read_text() for name in self.minions}
        return collections.Counter((name, token) for name, text in texts.items() for token in text.split())

    def recover(self, seed):
        """With no help, both minions come to apply states again."""
        for master in self.masters:
            # One that starts while its database is down exits, and systemd starts it again.
            if master.process.poll() == 1 and "error: Cannot use the 'shared_store'" in master.log().splitlines()[-1]:
                master.start()
        deadline = time.monotonic() + PATIENCE
        for attempt in range(100):
            job = Job(self, f"after{seed}x{attempt}", "states")
            wait_for(self.is_whole, PATIENCE)
            job.publish()
            job.read_news()
            # On a busy machine, so short a heartbeat may break the line again.
            with contextlib.suppress(AssertionError):
                wait_for(lambda job=job: job.id and len(job.stored()) == len(self.minions), 1 + attempt)
                break
            assert time.monotonic() < deadline, "the fleet has not recovered"
        assert all(job.is_success(*returned) for returned in job.stored().values()), job.stored()
        self.check_files()

    def is_whole(self):
        caller = Caller(self.master)
        with caller.socket, caller.reader:
            answer = caller.ask("preview", job={"tgt": "*", "tgt_type": "glob", "fun": "test.ping"})
        return isinstance(answer, dict) and not answer["offline"]

    def check(self, job, faults):
        job.read_news()
        may_fail = faults & MAY_FAIL_JOBS
        # A job that dies with its daemon before its first step has left no trace, and has done nothing.
        if killed_with_children in faults or {killed_child, killed_daemon} <= faults:
            job.started.clear()
        ran = {name for name, token in self.runs() if token == job.token}
        if job.id is None:
            self.tally["jobs that were not acknowledged"] += 1
            return
        assert self.fleet.runner("jobs.list_job", job.id)["Function"] == job.call[0], f"{job.token} is lost"
        with contextlib.suppress(AssertionError):
            wait_for(lambda: ran | job.started <= job.stored().keys(), PATIENCE)
        stored = job.stored()
        assert ran | job.started <= stored.keys(), f"a return of {job.token} ({job.id}) is lost. It ran on {ran}"
        for name, returned in stored.items():
            is_success, is_unchanged = job.is_success(*returned), job.seen.get(name, returned) == returned
            assert is_unchanged, f"the store has another return of {job.token} than its caller got"
            assert is_success or (may_fail and returned[0] != 0), f"{job.token} on {name}: {returned!s:.1500}"
            assert not is_success or self.runs()[name, job.token] == 1, f"{job.token} only claims to have run"
            self.tally["successes" if is_success else "reported failures"] += 1
        self.tally["never reached their minion"] += len(self.minions) - len(stored)
