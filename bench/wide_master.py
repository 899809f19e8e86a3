"""The runners and commands of a master, with one fleet and with ten times that."""

import json
import shlex
import subprocess

from daemons import running, simulator
from fleet import ASK_PILLAR, site
from measure import Programs, duration, measure, print_heading, print_row, write_files

MINIONS = 5000
# As they are typed. ALL is the list of minions, and JID a ping to them.
COMMANDS = [
    "brine '*' test.ping",
    "brine -L ALL test.ping",
    "brine -C 'L@ALL or G@os:Debian' test.ping",
    "brine -E 'sim.*' test.ping",
    "brine -G os:Debian test.ping",
    "brine -P 'os:Deb.*' test.ping",
    "brine -I 'p0:key1:*' test.ping",
    "brine -J 'p0:key1:.*' test.ping",
    "brine -C 'G@os:Debian and not sim1' test.ping",
    "brine -S 10.0.0.0/8 --preview-target",
    "brine --batch 100 '*' test.ping",
    "brine --subset 100 '*' test.ping",
    "brine --static --summary --out=yaml '*' test.ping",
    "brine-cp '*' ROOT/salt/t0 /tmp/t0",
    "brine-key -L",
    "brine-key -F",
    "brine-key -P",
    "brine-run manage.status",
    "brine-run manage.present",
    "brine-run manage.not_present",
    "brine-run manage.versions",
    "brine-run cache.grains '*'",
    "brine-run cache.pillar 'sim*1'",
    "brine-run cache.mine '*'",
    "brine-run mine.get '*' ip",
    "brine-run jobs.list_jobs",
    "brine-run jobs.lookup_jid JID",
    "brine-run jobs.print_job JID",
    "brine-run jobs.exit_success JID",
    "brine-run jobs.active",
    "brine-run match.compound_matches G@os:Debian sim1",
    "brine-run pillar.show_pillar sim1",
    "brine-run fileserver.file_list",
    "brine-run salt.execute '*' test.ping",
    "brine-run state.orchestrate orch",
    "brine-run event.send a",
]
ORCHESTRATION = "a: {salt.function: [name: test.ping, tgt: '*']}\nb: {salt.wheel: [name: key.list_all]}"


def time_commands(programs: Programs, count: int, commands: list[str]) -> list[float]:
    """The file roots have a file for each minion."""
    with (
        site() as root,
        simulator(programs, root, count, "TLS") as load,
        running(programs, "Brine", "master", root),
    ):
        write_files(root, {"salt/orch.sls": ORCHESTRATION} | {f"salt/many/{i}": "" for i in range(count)})
        mine = {"head": {"op": "mine_set", "name": "ip"}, "body": ["10.0.0.1"]}
        load.order(do="connect", requests=[ASK_PILLAR])
        load.order(do="ask", count=count, requests=[ASK_PILLAR, mine])
        job = subprocess.check_output([programs.of("Brine"), "-c", root, "--async", "*", "test.ping"], text=True)
        ids = json.loads(subprocess.check_output([programs.of("Brine", "-key"), "-c", root, "--out=json"]))["minions"]
        seconds = []
        for command in commands:
            for mark, text in {"ALL": ",".join(ids), "JID": job.split()[-1], "ROOT": str(root)}.items():
                command = command.replace(mark, text)
            program, *words = shlex.split(command)
            figures = measure([programs.build / "bin" / program, "-c", root, *words], seconds=0.3)
            assert figures, command
            seconds.append(figures.seconds)
        return seconds


def compare(programs: Programs, only: str) -> None:
    commands = [command for command in COMMANDS if only in command]
    if not commands:
        return
    print_heading("Command", f"{MINIONS:,} minions", "A tenth of those")
    large, small = (time_commands(programs, count, commands) for count in (MINIONS, MINIONS // 10))
    for command, *seconds in zip(commands, large, small, strict=True):
        print_row(f"`{command}`", *map(duration, seconds))
