"""The runners and commands of a master, with one fleet and with ten times that."""

import json
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from daemons import running, simulator
from fleet import ASK_PILLAR, site
from measure import Command, Programs, duration, measure, print_heading, print_row, run_once, write_files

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
    "brine-run manage.up",
    "brine-run manage.down",
    "brine-run manage.channels",
    "brine-run manage.allow_salt",
    "brine-run mine.update '*'",
    "brine-run jobs.list_job JID",
    "brine-run jobs.list_jobs_filter 10",
    "brine-run jobs.last_run",
    "brine-run jobs.master",
    "brine-run cache.store bank key ALL",
    "brine-run cache.fetch bank key",
    "brine-run cache.list bank",
    "brine-run cache.flush bank",
    "brine-run pillar.show_top sim1",
    "brine-run pillar.clear_pillar_cache",
    "brine-run fileserver.dir_list",
    "brine-run fileserver.empty_dir_list",
    "brine-run fileserver.symlink_list",
    "brine-run fileserver.envs",
    "brine-run fileserver.clear_file_list_cache",
    "brine-run saltutil.sync_all",
    "brine-run salt.cmd test.ping",
    "brine-run salt.wheel key.list_all",
    "brine-run state.orchestrate fan_out",
    "brine-run state.orchestrate_show_sls many_steps",
    "brine-run state.orchestrate_single test.nop a",
    "brine-run state.orchestrate_high '{a: {test: [nop]}}'",
    "brine-run state.graph many_steps",
    "brine-run state.graph_highstate",
    "brine-run state.pause JID",
    "brine-run state.soft_kill JID",
    "brine-run state.resume JID",
    "brine-run reactor.add a salt://orch.sls",
    "brine-run reactor.list",
    "brine-run reactor.delete a",
    "brine-run reactor.set_leader",
    "brine-run reactor.is_leader",
    "brine-run auth.mk_token eauth=file username=bench password=bench",
    "brine-run auth.del_token 0",
    "brine-run config.get file_roots",
    "brine-run doc.execution",
    "brine-run doc.runner",
    "brine-run doc.wheel",
    "brine-run test.arg ALL",
    "brine-run test.get_opts",
    "brine-run test.metasyntactic",
    "brine-run test.sleep 0",
    "brine-run test.stdout_print",
]
# Each leaves nothing for a second run to do. Nothing works after the last.
ONCE = [
    "brine-run cache.clear_mine_func '*' clear_mine_func_flag=ip",
    "brine-run cache.clear_mine '*'",
    "brine-run cache.clear_pillar '*'",
    "brine-run cache.clear_grains '*'",
    "brine-run cache.clear_all '*'",
    "brine-run manage.key_regen",
]
# For a master that serves its file roots and pillar from a repository.
WITH_GIT = [
    "brine-run fileserver.update",
    "brine-run git_pillar.update",
    "brine-run fileserver.clear_cache",
    "brine-run fileserver.lock",
    "brine-run fileserver.clear_lock",
]
FILES = {
    "salt/orch.sls": "a: {salt.function: [name: test.ping, tgt: '*']}\nb: {salt.wheel: [name: key.list_all]}",
    "salt/fan_out.sls": """
        a: {salt.state: [tgt: '*', sls: main]}
        b: {salt.runner: [name: manage.present]}
        c: {salt.parallel_runners: [runners: {manage.present: {}, manage.not_present: {}}]}
    """,
    "salt/top.sls": "base: {'*': [many_steps]}",
    "passwords": "bench:bench\n",
}
STATE_RETURN = {"test_|-a_|-a_|-nop": {"result": True, "changes": {}, "comment": "", "__run_num__": 0}}


def files_for(root: Path, count: int) -> dict[str, str]:
    """The file roots have a file, and an SLS has a state, for each minion."""
    logins = {"external_auth": {"file": {"^filename": f"{root}/passwords", "bench": [".*"]}}}
    steps = "".join(f"s{i}: {{test.nop: [require: [s{i // 2}]]}}\n" for i in range(1, count))
    own = {"master.d/logins.conf": json.dumps(logins), "salt/many_steps.sls": f"s0: test.nop\n{steps}"}
    return FILES | own | {f"salt/many/{i}": "" for i in range(count)}


def seconds_for(programs: Programs, root: Path, command: str, marks: dict[str, str]) -> float:
    typed = command
    for mark, text in marks.items():
        typed = typed.replace(mark, text)
    program, *words = shlex.split(typed)
    argv: Command = [programs.build / "bin" / program, "-c", root, *words]
    if command in ONCE:
        run = run_once(argv)
        assert run, command
        return run[0]
    figures = measure(argv, seconds=0.3)
    assert figures, command
    return figures.seconds


def time_with_fleet(programs: Programs, count: int, commands: list[str]) -> Iterator[float]:
    with site() as root:
        write_files(root, files_for(root, count))
        with simulator(programs, root, count, "TLS") as load, running(programs, "Brine", "master", root):
            mine = {"head": {"op": "mine_set", "name": "ip"}, "body": ["10.0.0.1"]}
            load.order(do="connect", requests=[ASK_PILLAR])
            load.order(do="ask", count=count, requests=[ASK_PILLAR, mine])
            job = subprocess.check_output([programs.of("Brine"), "-c", root, "--async", "*", "test.ping"], text=True)
            keys = json.loads(subprocess.check_output([programs.of("Brine", "-key"), "-c", root, "--out=json"]))
            marks = {"ALL": ",".join(keys["minions"]), "JID": job.split()[-1], "ROOT": str(root)}
            for command in commands:
                load.order(do="serve", requests=[], **{"return": STATE_RETURN if "fan_out" in command else True})
                if command in ONCE:  # Puts back what those before it have cleared.
                    load.order(do="ask", count=count, requests=[ASK_PILLAR, mine] if "clear_all" in command else [mine])
                yield seconds_for(programs, root, command, marks)


def time_with_git(programs: Programs, count: int, commands: list[str]) -> Iterator[float]:
    with site() as root:
        remote = f"file://{root}/salt"
        options = {
            "fileserver_backend": ["gitfs"],
            "gitfs_remotes": [remote],
            "ext_pillar": [{"git": [f"master {remote}"]}],
        }
        write_files(root, {"master.d/git.conf": json.dumps(options)} | {f"salt/many/{i}": str(i) for i in range(count)})
        git = ["git", "-C", f"{root}/salt", "-c", "user.name=bench", "-c", "user.email=bench@example.test"]
        for step in ("init -q -b master", "add .", "-c gc.auto=0 commit -qm all", "repack -adq"):
            subprocess.run([*git, *step.split()], check=True)
        with running(programs, "Brine", "master", root):
            for command in commands:
                yield seconds_for(programs, root, command, {})


def compare(programs: Programs, only: str) -> None:
    for every, time_all, unit in (
        (COMMANDS + ONCE, time_with_fleet, "minions"),
        (WITH_GIT, time_with_git, "files in git"),
    ):
        commands = [command for command in every if only in command]
        if not commands:
            continue
        print_heading("Command", f"{MINIONS:,} {unit}", "A tenth of those")
        large, small = (list(time_all(programs, count, commands)) for count in (MINIONS, MINIONS // 10))
        for command, *seconds in zip(commands, large, small, strict=True):
            print_row(f"`{command}`", *map(duration, seconds))
