"""A master's costs: with one real minion, for each request, and with thousands of simulated minions."""

import contextlib
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from daemons import PORT, Load, running, simulator
from measure import Command, Programs, duration, measure, print_heading, print_row, times, write_files

STATES = """
{% for i in range(300) %}
{{ opts.root_dir }}/out/{{ i }}:
  file.managed: [source: 'salt://t{{ i % 30 }}', template: jinja, makedirs: true]
{% endfor %}
"""
PILLAR = "{% for i in range(50) %}  key{{ i }}: {{ grains.id }}-{{ grains.os | lower }}-{{ i * 7 }}\n{% endfor %}"
FILES = {
    "salt/main.sls": STATES,
    "pillar/top.sls": f"base: {{'*': {[f'p{i}' for i in range(10)]}}}",
    **{f"pillar/p{i}.sls": f"p{i}:\n{PILLAR}" for i in range(10)},
    **{f"salt/t{i}": "listen {{ pillar.p0.key1 }} on {{ grains.os }}\n" * 30 for i in range(30)},
}
GRAINS = {"id": "bench", "os": "Debian", "saltversioninfo": [3008, 4]} | {f"fact{i}": f"value {i}" for i in range(80)}
ASK_PILLAR = {"head": {"op": "pillar", "is_usual": True}, "body": {"grains": GRAINS}}
FILE_HEAD = {"op": "file", "saltenv": "base", "path": "t0", "offset": 0}
# The figure for each title, in seconds or megabytes.
Results = dict[str, float]
PILLAR_CPU = "Master CPU for one pillar of 10 templates and 500 values"
CHANGED_PILLAR_CPU = "The same, when one of its files has changed"
RETURN_CPU, FILE_CPU = "Master CPU for one stored return", "Master CPU for one small file"
MEMORY = "Master memory with 1,000 minions"
TARGETS = {PILLAR_CPU: 40, CHANGED_PILLAR_CPU: 40, RETURN_CPU: 25, FILE_CPU: 15, MEMORY: 10}


@contextlib.contextmanager
def site() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), FILES)
        yield Path(folder)


def seconds_of(command: Command) -> float:
    figures = measure(command)
    assert figures, f"{command} had to be stopped"
    return figures.seconds


def with_one_minion(programs: Programs, product: str) -> Results:
    with (
        site() as root,
        running(programs, product, "master", root) as master,
        running(programs, product, "minion", root) as minion,
    ):
        send: Command = [programs.of(product), "-c", root, "*"]
        while b"True" not in subprocess.run([*send, "test.ping"], capture_output=True, check=False).stdout:
            time.sleep(0.5)
        subprocess.check_output([*send, "state.apply", "main"])
        results = {
            "`test.ping` to one minion": seconds_of([*send, "test.ping"]),
            "300 templates through the master, with nothing to change": seconds_of([*send, "state.apply", "main"]),
        }
        time.sleep(1)
        return results | {"Idle master memory": master.megabytes(), "Idle minion memory": minion.megabytes()}


def salts_requests(programs: Programs) -> Results:
    """Salt's minions keep no state on its master but a subscription, so one identity stands for all."""
    script = Path(__file__).with_name("salt_minion.py")
    pillar = {"cmd": "_pillar", "grains": GRAINS, "saltenv": None, "pillarenv": None, "ver": "2", "pillar_override": {}}
    file = {"cmd": "_serve_file", "path": "t0", "saltenv": "base", "loc": 0}
    returns = [{"cmd": "_return", "jid": f"2027{i:016}", "fun": "test.ping", "return": True} for i in range(500)]
    with (
        site() as root,
        running(programs, "Salt", "master", root) as master,
        contextlib.closing(Load([programs.salt / "python", script, root / "minion", str(PORT - 1)])) as load,
    ):
        load.order(subscribers=1000, loads=[pillar, file] * 20)

        def cpu_each(loads: Sequence[object]) -> float:
            return master.least_cpu_for(lambda: load.order(loads=loads)) / len(loads)

        results = dict.fromkeys([PILLAR_CPU, CHANGED_PILLAR_CPU], cpu_each([pillar] * 50))  # It always compiles.
        results |= {
            RETURN_CPU: master.cpu_for(lambda: load.order(loads=returns)) / len(returns),
            FILE_CPU: cpu_each([file] * 500),
        }
        return results | {MEMORY: master.megabytes()}


def brines_requests(programs: Programs, channel: str) -> Results:
    with (
        site() as root,
        simulator(programs, root, 1000, channel) as load,
        running(programs, "Brine", "master", root) as master,
    ):
        load.order(do="connect", requests=[ASK_PILLAR])
        load.order(do="settle")

        def cpu_each(requests: Sequence[object]) -> float:
            cpu = master.least_cpu_for(lambda: load.order(do="ask", count=1000, requests=requests))
            return cpu / 1000 / len(requests)

        def change_and_ask() -> None:
            write_files(root, {"pillar/p9.sls": f"p9:\n{PILLAR}# {time.time()}"})
            load.order(do="ask", count=1000, requests=[ASK_PILLAR])

        results = {
            PILLAR_CPU: cpu_each([ASK_PILLAR] * 3),
            CHANGED_PILLAR_CPU: master.least_cpu_for(change_and_ask) / 1000,
        }
        load.order(do="serve", requests=[], hold=True, **{"return": True})
        results[RETURN_CPU] = 0
        for _ in range(10):
            subprocess.check_output([programs.of("Brine"), "-c", root, "--async", "*", "test.ping"])
            load.order(do="ask", count=1000, requests=[{"head": {"op": "environments"}}])  # All have the job by now.
            results[RETURN_CPU] += master.cpu_for(lambda: load.order(do="release")) / 10000
        return results | {FILE_CPU: cpu_each([{"head": FILE_HEAD}] * 20), MEMORY: master.megabytes()}


def compare(programs: Programs) -> None:
    print_heading("Measure", "Salt", "Brine", "Ratio", "Wanted")
    requests = salts_requests(programs)
    for salt, brine, remark in (
        (with_one_minion(programs, "Salt"), with_one_minion(programs, "Brine"), ""),
        (requests, brines_requests(programs, "TLS"), ""),
        (requests, brines_requests(programs, "ZeroMQ"), ", on Salt's channel"),
    ):
        for title in salt:
            show = (lambda figure: f"{figure:.1f} MB") if "memory" in title else duration
            wanted = f"{TARGETS[title]} ×" if title in TARGETS else ""
            print_row(title + remark, show(salt[title]), show(brine[title]), times(salt[title] / brine[title]), wanted)


def at_scale(programs: Programs, count: int, channel: str) -> None:
    print_heading(f"{count:,} minions on one master, over {channel}", "Brine", "Wanted")
    with (
        site() as root,
        simulator(programs, root, count, channel) as load,
        running(programs, "Brine", "master", root) as master,
    ):
        send: Command = [programs.of("Brine"), "-c", root]
        load.order(do="connect", requests=[ASK_PILLAR])
        load.order(do="settle")
        print_row("Memory for each, with its pillar", f"{master.megabytes() * 1024 / count:.1f} KB", "40 KB")
        assert len(json.loads(subprocess.check_output([*send, "-s", "--out=json", "*", "test.ping"]))) == count
        print_row("A ping to all", duration(seconds_of([*send, "*", "test.ping"])), "2 s")

        jobs = [
            subprocess.check_output([*send, "--async", "*", "test.ping"]).split()[-1] for _ in range(10**6 // count + 1)
        ]
        subprocess.check_output([*send, "--timeout=600", "*", "test.ping"])  # It waits behind the million.
        commands = {
            "A ping to one": ["", "sim1", "test.ping"],
            "Matching all by a grain": ["", "--preview-target", "-C", "sim1 or G@os:RedHat"],
            "`brine-key -L`": ["-key", "-L"],
            "`manage.present`": ["-run", "manage.present"],
            "`cache.grains` of all": ["-run", "--out=json", "cache.grains", "*"],
            "`jobs.list_jobs` after a million returns": ["-run", "jobs.list_jobs"],
            "`jobs.lookup_jid` of a ping to all": ["-run", "jobs.lookup_jid", jobs[0].decode()],
        }
        for title, (suffix, *words) in commands.items():
            print_row(title, duration(seconds_of([programs.of("Brine", suffix), "-c", root, *words])), "")

        some = min(count, 1000)
        load.order(do="ask", count=some, requests=[{"head": {"op": "mine_set", "name": "ip"}, "body": ["10.0.0.1"]}])
        read = {"head": {"op": "mine_get", "tgt": "*", "names": ["ip"]}}
        print_row(
            f"`mine.get` of {some:,} entries by as many minions",
            duration(load.order(do="ask", count=some, requests=[read])),
            "",
        )

        results = subprocess.check_output(
            [programs.of("Brine", "-call"), "-c", root, "--local", "--out=json", "state.apply", "main"]
        )
        files = [{"head": FILE_HEAD | {"path": f"t{i}"}} for i in range(30)]
        load.order(do="serve", requests=[ASK_PILLAR, *files], **{"return": json.loads(results)["local"]})
        highstate = seconds_of([*send, "-L", ",".join(f"sim{i}" for i in range(some)), "state.apply"])
        print_row(f"The master's side of a highstate of 300 states on {some:,}", duration(highstate), "")

        master.stop()
        master.start()
        back = load.order(do="connect", requests=[ASK_PILLAR])
        print_row("All take jobs again after a restart", duration(back), "30 s")
        print_row("All have a new pillar after that restart", duration(back + load.order(do="settle")), "")
