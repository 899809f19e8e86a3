"""How the results of some states decide whether and when others run."""

import time

import pytest

CAST = """
changes: test.succeed_with_changes
quiet: test.succeed_without_changes
fails: test.fail_without_changes
"""
RAN = (True, True)
SKIPPED = (True, False)
FAILED = (False, False)


@pytest.mark.parametrize(
    ("requisite", "targets", "expected"),
    [
        ("require", ["changes", "quiet"], RAN),
        ("require", ["changes", "fails"], FAILED),
        ("require_any", ["fails", "quiet"], RAN),
        ("require_any", ["fails"], FAILED),
        ("watch", ["fails", "changes"], FAILED),
        ("watch_any", ["fails", "changes"], RAN),
        ("onchanges", ["quiet", "changes"], RAN),
        ("onchanges", ["quiet", "fails"], SKIPPED),
        ("onchanges_any", ["fails", "changes"], RAN),
        ("onfail", ["quiet", "fails"], RAN),
        ("onfail", ["quiet", "changes"], SKIPPED),
        ("onfail_any", ["quiet", "fails"], RAN),
        ("onfail_all", ["quiet", "fails"], SKIPPED),
        ("onfail_all", ["fails"], RAN),
        ("require", [{"test": "f*"}], FAILED),
        ("require", [{"id": "quiet"}], RAN),
    ],
)
def test_requisite_decides_whether_a_state_runs(site, requisite, targets, expected):
    results = site.apply(f"subject:\n  test.succeed_with_changes:\n    - {requisite}: {targets}\n{CAST}")
    assert (results["subject"]["result"], bool(results["subject"]["changes"])) == expected


@pytest.mark.parametrize("requisite", ["require", "watch", "onchanges", "onfail"])
@pytest.mark.parametrize("reference", ["second", {"test": "second"}, {"test": "its name"}])
def test_reverse_requisite_puts_its_state_first(site, requisite, reference):
    results = site.apply(f"""
        second:
          test.nop:
            - name: its name
        first:
          test.succeed_with_changes:
            - {requisite}_in: [{reference}]
    """)
    assert list(results) == ["first", "second"]


def test_order_and_names(site):
    results = site.apply("""
        end: {test.nop: [order: last]}
        later: {test.nop: [order: -1]}
        plain: test.nop
        early: {test.nop: [order: 5]}
        start: {test.nop: [order: first]}
    """)
    assert list(results) == ["start", "early", "plain", "later", "end"]
    site.write("salt/names.sls", "all: {test.nop: [names: [z, a, z, m]]}")
    assert [chunk["name"] for chunk in site.call("state.show_low_sls", "names")] == ["z", "a", "m"]


def test_watch_calls_the_handler_only_on_a_change(site):
    results = site.apply(f"""
handled: {{cmd.wait: [name: echo one, watch: [changes]]}}
idle: {{cmd.wait: [name: echo two, watch: [quiet]]}}
{CAST}""")
    assert results["handled"]["changes"]["stdout"] == "one"
    assert results["idle"]["changes"] == {}


def test_listeners_run_once_at_the_end(site):
    results = site.apply("""
        restart: {cmd.wait: [name: echo restart, listen: [test: a]]}
        a: test.succeed_with_changes
        b: {test.succeed_with_changes: [listen_in: [cmd: restart]]}
        c: test.nop
    """)
    assert list(results) == ["restart", "a", "b", "c", "listener_restart"]
    assert results["listener_restart"]["changes"]["stdout"] == "restart"


def test_prereq_runs_only_before_a_change(site):
    sls = f"""
        deploy: {{file.managed: [name: {site.out}/app, contents: v2]}}
        drain: {{cmd.run: [name: test ! -e {site.out}/app, prereq: [file: deploy]]}}
    """
    first = site.apply(sls)
    assert list(first) == ["drain", "deploy"]
    assert first["drain"]["changes"]["retcode"] == 0
    assert site.apply(sls)["drain"]["comment"] == "No changes detected"


def test_failed_prereq_keeps_its_target_and_what_follows_from_running(site):
    results = site.apply(f"""
        deploy: {{file.managed: [name: {site.out}/app, contents: v2]}}
        drain: {{test.fail_without_changes: [prereq: [deploy]]}}
        resume: {{test.nop: [require: [deploy]]}}
    """)
    assert [result["result"] for result in results.values()] == [False, None, False]
    assert not (site.out / "app").exists()


def test_use_lends_arguments_that_are_not_set(site):
    site.apply(f"""
        model: {{file.managed: [name: {site.out}/a, contents: shared, mode: 600, use_in: [file: c]]}}
        b: {{file.managed: [name: {site.out}/b, contents: own, use: [file: model]]}}
        c: {{file.managed: [name: {site.out}/c]}}
    """)
    found = [((site.out / name).read_text(), (site.out / name).stat().st_mode & 0o777) for name in "bc"]
    assert found == [("own\n", 0o600), ("shared\n", 0o600)]


def test_requiring_an_sls_covers_what_it_includes(site):
    site.write("salt/leaf.sls", "leaf: test.fail_without_changes")
    site.write("salt/group.sls", "include: [leaf]")
    site.write("salt/empty.sls", "# nothing on this system")
    results = site.apply("""
        include: [leaf, group, empty]
        blocked: {test.nop: [require: [sls: group]]}
        free: {test.nop: [require: [sls: empty]]}
    """)
    assert (results["blocked"]["result"], results["free"]["result"]) == (False, True)


def test_failhard_stops_the_run(site):
    assert list(site.apply("a: {test.fail_without_changes: [failhard: True]}\nb: test.nop")) == ["a"]


@pytest.mark.parametrize(("stop", "status"), [(True, 1), (False, 0)])
def test_onfail_stop_decides_the_exit_status(site, stop, status):
    site.write("salt/t.sls", f"a: test.fail_without_changes\nb: {{test.nop: [onfail: [test: a], onfail_stop: {stop}]}}")
    assert site.run("state.apply", "t").returncode == status


@pytest.mark.parametrize(
    ("guards", "comment"),
    [
        ("onlyif: 'true'", None),
        ("onlyif: ['true', 'false']", "onlyif condition is false"),
        ("unless: ['true', 'false']", None),
        ("unless: ['true', 'true']", "unless condition is true"),
        ("onlyif: 'true', unless: 'true'", "onlyif condition is true\nunless condition is true"),
        ("creates: /etc", "/etc exists"),
        ("creates: [/etc, /no/such]", None),
        ("onlyif: [{fun: test.false}]", "onlyif condition is false"),
        ("unless: [{fun: test.arg, k: x, get_return: 'kwargs:k'}]", "unless condition is true"),
        ("unless: [{fun: cmd.run, args: ['exit 3'], python_shell: True}]", None),
    ],
)
def test_guards(site, guards, comment):
    result = site.apply(f"a: {{test.succeed_with_changes: [{guards}]}}")["a"]
    assert result["result"] is True
    assert (result["comment"] if not result["changes"] else None) == comment


def test_check_cmd_overrules_the_state(site):
    results = site.apply("""
        a: {test.fail_without_changes: [check_cmd: ['true']]}
        b: {test.nop: [check_cmd: ['true', 'false']]}
    """)
    assert (results["a"]["result"], results["b"]["result"]) == (True, False)


def test_retry_until_it_works(site):
    command = f"echo >>{site.out}/tries; test $(wc -l <{site.out}/tries) = 3"
    result = site.state("cmd.run", command, retry={"attempts": 5, "interval": 0})
    assert result["result"] is True
    assert result["comment"].count("Returned a result of") == 2


def test_parallel_states_overlap_and_are_waited_for(site):
    meet = "touch {0}/{1}; until test -e {0}/{2}; do sleep 0.01; done"
    results = site.apply(f"""
        a: {{cmd.run: [name: {meet.format(site.out, "a", "b")}, parallel: True, timeout: 20]}}
        after-a: {{cmd.run: [name: touch {site.out}/c, parallel: True, require: [a]]}}
        b: {{cmd.run: [name: {meet.format(site.out, "b", "a")}, parallel: True, timeout: 20]}}
        last: {{cmd.run: [name: test -e {site.out}/c, require: [after-a]]}}
    """)
    assert [result["result"] for result in results.values()] == [True] * 4


def test_slots_are_filled_when_the_state_runs(site):
    results = site.apply(f"""
        write: {{file.managed: [name: {site.out}/word, contents: late]}}
        read:
          test.show_notification:
            - text: __slot__:salt:cmd.run_all("cat {site.out}/word", cwd=/).stdout ~ "st news"
    """)
    assert results["read"]["comment"] == "latest news"


def test_umask_applies_to_one_state(site):
    site.apply(
        f"{site.out}/a: {{file.managed: [umask: '077', contents: x]}}\n{site.out}/b: {{file.managed: [contents: x]}}"
    )
    assert [(site.out / name).stat().st_mode & 0o777 for name in "ab"] == [0o600, 0o644]


def test_reload_pillar_and_grains(site):
    site.set_pillar({"word": "old"})
    site.apply(f"""
        {site.root}/pillar/data.sls: {{file.managed: [contents: 'word: new', reload_pillar: True]}}
        {site.root}/etc/grains: {{file.managed: [contents: 'role: db', reload_grains: True]}}
        {site.out}/word: {{file.managed: [contents_pillar: word]}}
        {site.out}/role: {{file.managed: [contents_grains: role]}}
    """)
    assert [(site.out / name).read_text() for name in ("word", "role")] == ["new\n", "db\n"]


def test_no_log_hides_the_state_everywhere(site):
    site.write("salt/t.sls", "a: {cmd.run: [name: echo hunter2; false, no_log: True]}")
    done = site.run("state.apply", "t", "--out=yaml")
    assert "stdout: '**********'" in done.stdout
    assert "stdout: hunter2" not in done.stdout + done.stderr


def test_sls_id_runs_only_what_it_needs(site):
    site.write("salt/t.sls", "a: test.nop\nb: test.nop\nc: {test.nop: [require: [a]]}")
    assert [result["__id__"] for result in site.call("state.sls_id", "c", "t").values()] == ["a", "c"]


def test_a_long_chain_needs_no_deep_stack(site):
    chain = "{% for i in range(20000) %}\ns{{ i }}: {test.nop: [require: [s{{ i + 1 }}]]}{% endfor %}\ns20000: test.nop"
    assert next(iter(site.apply(chain))) == "s20000"


def test_one_run_at_a_time(site):
    site.write("salt/t.sls", "a: test.nop")
    hold = f"touch {site.out}/started; until test -e {site.out}/release; do sleep 0.01; done"
    with site.start("state.single", "cmd.run", hold, "timeout=60"):
        while not (site.out / "started").exists():
            time.sleep(0.01)
        [refusal] = site.call("state.apply", "t")
        assert refusal.startswith('The function "state.single" is running as PID')
        assert site.run("state.apply", "t", "concurrent=True").returncode == 0
        with site.start("state.single", "cmd.run", f"test -e {site.out}/release", "queue=True") as queued:
            while not list(site.root.glob("var/cache/salt/minion/waiting/*")):
                time.sleep(0.01)
            (site.out / "release").touch()
            assert queued.wait() == 0


def test_a_live_salt_run_holds_brine_back_and_a_dead_one_does_not(site):
    def announce(pid):
        record = b"\x83\xa3fun\xabstate.apply\xa3jid\xb420260102030405000006\xa3pid\xce" + pid.to_bytes(4, "big")
        site.write("var/cache/salt/minion/proc/20260102030405000006", record)

    with site.start("test.sleep", "60") as stand_in:
        announce(stand_in.pid)
        refusal = site.call("state.single", "test.nop", "a")
        stand_in.kill()
    assert "was started at 2026, Jan 02 03:04:05.000006" in refusal[0]
    assert site.state("test.nop", "a")["result"] is True


def test_files_that_include_each_other_can_require_each_other(site):
    site.write("salt/service.sls", "include: [users]\nservice: test.nop")
    site.write("salt/users.sls", "include: [service]\nusers: {test.nop: [require: [sls: service]]}")
    assert list(site.apply("include: [service]")) == ["service", "users"]
