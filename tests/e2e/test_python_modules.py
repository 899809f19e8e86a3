"""A site's execution modules, states, grains and other Python: what they see, and what happens when they go wrong."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest


@pytest.fixture(autouse=True, params=[{}, {"python_executable": sys.executable}], ids=["system", "newest"])
def interpreter(site, request):
    site.configure(**request.param)


def module(site, body, name="own", kind="modules"):
    return site.write(f"salt/_{kind}/{name}.py", body)


def rendered(site, text):
    return site.call("slsutil.renderer", string=text, default_renderer="jinja")


STATE = """
    def present(name, **kwargs):
        return {{"name": name, "result": True, "changes": {{}}, "comment": str({})}}
"""


def test_one_module_serves_the_command_line_top_files_pillar_and_states(site):
    module(site, "def short():\n    return __grains__['id'].partition('.')[0]")
    site.write("pillar/top.sls", "base: {'{{ salt['own.short']() }}*': [data]}")
    site.write("pillar/data.sls", "label: {{ salt.own.short() }}")
    site.write("salt/top.sls", "base: {'{{ salt['own.short']() }}*': [main]}")
    site.write("salt/main.sls", "{{ pillar.label }}-{{ salt.own.short() }}: test.nop")
    assert site.call("own.short") == "node"
    assert [result["name"] for result in site.call("state.apply").values()] == ["node-node"]


def test_an_edit_counts_at_once_and_the_tree_stays_clean(site):
    module(site, "import helper\nimport salt.utils.json\ndef get():\n    return helper.VALUE")
    for value in (1, 2):
        module(site, f"VALUE = {value}", "helper", "utils")
        assert site.call("own.get") == value
    assert not list(site.root.rglob("__pycache__"))


def test_brines_own_package_is_compiled_once(site):
    module(site, "import salt.utils.json\ndef get():\n    return salt.utils.json.__spec__.cached")
    assert Path(site.call("own.get")).is_file()


def test_a_tree_without_python_never_starts_it(site):
    site.configure(python_executable="/absent/python")
    site.set_pillar({"a": 1})
    assert site.apply("x: test.nop")["x"]["result"] is True
    module(site, "def get():\n    return 1")
    assert site.apply("x: test.nop")["x"]["result"] is True
    assert "python_executable" in site.run("own.get").stderr


def test_pillar_is_compiled_only_if_a_module_reads_it(site):
    site.write("pillar/top.sls", "base: {'*': [data]}")
    site.write("pillar/data.sls", f"a: {{{{ salt['file.touch']('{site.out}/compiled') }}}}")
    module(site, "def plain():\n    return __opts__['id']\ndef reading():\n    return __pillar__['a']")
    site.call("own.plain")
    assert not (site.out / "compiled").exists()
    assert site.call("own.reading") is True


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("__salt__['test.echo']('hi')", "hi"),
        ("__salt__.test.echo(text='hi')", "hi"),
        ("['test.ping' in __salt__, 'test.absent' in __salt__, __salt__.get('no.such')]", [True, False, None]),
        ("[__pillar__['db']['port'], __pillar__.get('absent', 1), list(__pillar__)]", [5432, 1, ["db"]]),
        ("[__grains__['kernel'], __opts__['grains']['kernel'], __opts__['test']]", ["Linux", "Linux", False]),
        ("[__utils__['shared.twice'](2), __utils__['data.is_true']('true')]", [4, True]),
        ("['path.which' in __utils__, 'path.absent' in __utils__]", [True, False]),
        ("__serializers__['json.serialize']([1])", "[1]"),
        ("[__salt__['grains.setval']('role', 'web') and __grains__['role']]", ["web"]),
        ("[2**70, -(2**40), 1.5, (1, 2), 'é', None, range(2), {1: 2}.keys()]",
         [2**70, -(2**40), 1.5, [1, 2], "é", None, [0, 1], [1]]),
        ("__import__('datetime').date(2020, 1, 2)", "2020-01-02"),
    ],
)  # fmt: skip
def test_what_a_module_sees(site, expression, expected):
    site.set_pillar({"db": {"port": 5432}})
    module(site, "def twice(n):\n    return 2 * n", "shared", "utils")
    module(site, f"def get():\n    return {expression}")
    assert site.call("own.get") == expected


def test_names_and_initialization(site):
    module(site, """
        from os.path import join

        __virtualname__ = "renamed"
        __func_alias__ = {"list_": "list"}
        __opts__ = {"own.colour": "red"}

        def __init__(opts):
            __context__["id"] = opts["id"]

        def __virtual__():
            return __virtualname__

        def list_(limit=3, *more):
            "Lists."
            return [__context__["id"], __opts__["own.colour"]]

        def _hidden():
            pass
    """)  # fmt: skip
    module(site, "def __virtual__():\n    return False, 'no hardware'\ndef get():\n    pass", "shy")
    site.write("salt/_modules/pack/__init__.py", "from .part import VALUE\ndef get():\n    return VALUE")
    site.write("salt/_modules/pack/part.py", "VALUE = 7")
    assert site.call("renamed.list") == ["node.example.test", "red"]
    assert site.call("sys.list_functions", "renamed") == ["renamed.list"]
    assert site.call("sys.argspec", "renamed.list")["renamed.list"]["defaults"] == [3]
    assert site.call("pack.get") == 7
    assert not list(site.root.rglob("__pycache__"))
    assert "'shy' __virtual__ returned False: no hardware" in site.run("shy.get").stderr


def test_the_command_line_describes_the_job_and_takes_the_retcode(site):
    module(site, "def get(**kwargs):\n    __context__['retcode'] = 4\n    return kwargs['__pub_fun']")
    done = site.run("--retcode-passthrough", "own.get")
    assert (done.returncode, done.stdout.split()[-1]) == (4, "own.get")


def test_changes_in_place_reach_the_caller(site):
    module(site, """
        def grow(items, table):
            items.append(1)
            table["inner"]["new"] = 2

        def merged():
            table = {"inner": {}}
            inner = table["inner"]
            __salt__["slsutil.update"](table, {"inner": {"a": 1}})
            return inner
    """)  # fmt: skip
    text = "{% set a, b = [], {} %}{% do salt.own.grow(a, table={'inner': b}) %}{{ a }} {{ b }} {{ salt.own.merged() }}"
    assert rendered(site, text) == "[1] {'new': 2} {'a': 1}"


def test_changes_to_the_pillar_reach_the_rest_of_the_job(site):
    site.set_pillar({"table": {"items": []}})
    module(site, """
        def change():
            __pillar__["fresh"] = 1
            items = __pillar__["table"]["items"]
            items.append(2)
            seen = __salt__["pillar.get"]("table:items")
            items.append(3)
            return seen
    """)  # fmt: skip
    text = "{{ salt.own.change() }} {{ salt.pillar.get('fresh') }} {{ salt.pillar.get('table:items') }}"
    assert rendered(site, text) == "[2] 1 [2, 3]"


def test_pillar_keeps_its_order_through_python(site):
    site.set_pillar({"table": {"b": 1, "a": 2}})
    module(site, "def get():\n    return __pillar__['table']\ndef plain():\n    return {'b': 1, 'a': 2}")
    assert rendered(site, "{{ salt.own.get() | yaml }} {{ salt.own.plain() | yaml }}") == "{b: 1, a: 2} {a: 2, b: 1}"


def test_a_template_can_use_an_object(site):
    module(site, """
        import ipaddress

        def network(text):
            return ipaddress.ip_network(text)

        def size(network):
            return network.num_addresses
    """)  # fmt: skip
    text = "{% set n = salt.own.network('10.0.0.0/30') %}{{ n.netmask }} {{ n[1] }} {{ salt.own.size(n) }}"
    assert rendered(site, text) == "255.255.255.252 10.0.0.1 4"


def test_calls_nest_deeply_and_runaway_nesting_is_refused(site):
    module(site, "def down(n):\n    return n and __salt__['test.cross_test']('own.down', [n - 1]) + 1")
    assert site.call("own.down", 300) == 300
    assert "nested more than" in site.run("own.down", "100000").stderr


def test_threads_may_call_brine_and_forked_children_are_refused(site):
    module(site, """
        import multiprocessing
        from concurrent.futures import ThreadPoolExecutor

        def inner(n):
            return __salt__["test.echo"](n)

        def threads():
            with ThreadPoolExecutor(4) as pool:
                return list(pool.map(lambda n: __salt__["test.cross_test"]("own.inner", [n]), range(200)))

        def forks():
            child = multiprocessing.get_context("fork").Process(target=inner, args=[1])
            child.start()
            child.join()
            return [child.exitcode, inner(2)]
    """)  # fmt: skip
    assert site.call("test.cross_test", "own.threads") == list(range(200))
    assert site.call("own.forks") == [1, 2]


def test_the_environment_and_the_umask_are_shared(site):
    module(site, """
        import os

        def get():
            os.environ["FROM_PYTHON"] = "1"
            os.umask(0o027)
            __salt__["environ.setval"]("FROM_BRINE", "2")
            return [os.environ["FROM_BRINE"], __salt__["cmd.shell"]("echo $FROM_PYTHON; umask"), os.umask(0)]
    """)  # fmt: skip
    assert site.call("own.get") == ["2", "1\n0027", 0o027]


def test_exceptions_keep_their_class_through_brine(site):
    module(site, """
        class Own(Exception):
            pass

        def fail():
            raise Own("x")

        def get():
            caught = []
            for call in (("test.cross_test", "own.fail"), ("file.read", "/absent")):
                try:
                    __salt__[call[0]](call[1])
                except (Own, FileNotFoundError) as error:
                    caught.append(type(error).__name__)
            return caught
    """)  # fmt: skip
    assert site.call("own.get") == ["Own", "FileNotFoundError"]


def test_logs_and_prints_stay_out_of_the_result(site):
    module(site, """
        import logging
        log = logging.getLogger(__name__)

        def get():
            print("printed")
            log.warning("warned %s", 1)
            log.trace("traced")
            log.error("%d", "faulty format")
            return 5
    """)  # fmt: skip
    done = site.run("--out=json", "own.get")
    assert json.loads(done.stdout) == {"local": 5}
    assert "printed" in done.stderr
    assert "[WARNING ] warned 1" in done.stderr
    assert "traced" not in done.stderr


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("raise RuntimeError('boom')", "in this state: RuntimeError: boom"),
        ("__salt__['no.such']()", "'no.such' is not available"),
        ("__salt__['test.echo'](1j)", "a type that Brine lacks"),
        ("sys.exit(3)", "exit(3)"),
        ("os._exit(3)", "exited with status 3"),
        ("os.abort()", "Python crashed: Aborted"),
        ("present(name)", "RecursionError"),
        ("subprocess.run(['sleep', '100'])", "python_timeout"),
        ("while True: pass", "python_timeout"),
        ("import salt.utils.cloud", "No module named 'salt.utils.cloud'"),
    ],
)
def test_a_fault_fails_one_state_and_names_its_line(site, statement, message):
    site.configure(python_timeout=3)
    path = module(site, f"import os, subprocess, sys\ndef present(name):\n    {statement}\n", "bad", "states")
    module(site, "VALUE = 'fine'", "helper", "utils")
    module(site, STATE.format("__import__('helper').VALUE"), "good", "states")
    start = time.monotonic()
    results = site.apply("a: good.present\nb: bad.present\nc: good.present")
    assert time.monotonic() - start < 60
    assert [result["result"] for result in results.values()] == [True, False, True]
    assert message in results["b"]["comment"]
    assert f"at {path}:3:" in results["b"]["comment"]


@pytest.mark.parametrize("line", ["def broken(:", "import absent_package", "raise SystemExit", "os.abort()"])
def test_a_module_that_does_not_load_fails_only_its_own_calls(site, line):
    path = module(site, f"import os\n{line}\n", "bad", "states")
    module(site, STATE.format(1), "good", "states")
    results = site.apply("a: bad.present\nb: good.present")
    assert [result["result"] for result in results.values()] == [False, True]
    assert f"{path}:2:" in results["a"]["comment"]


def test_a_module_that_ignores_signals_is_still_stopped(site):
    site.configure(python_timeout=1)
    module(site, "import signal, time\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\ndef get():\n    time.sleep(100)")
    assert "python_timeout" in site.run("own.get").stderr


def test_a_malformed_result_fails_the_state(site):
    module(site, "def present(name):\n    return {'name': name}", kind="states")
    assert "result, changes, comment" in site.state("own.present", "x")["comment"]


def test_what_a_state_sees(site):
    module(site, """
        def mod_init(low):
            __context__["inits"] = __context__.get("inits", 0) + 1
            return True

        def present(name, colour="red"):
            seen = [colour, __env__, __low__["__id__"], __opts__["test"], __context__["inits"], len(__running__)]
            return {"name": name, "result": True, "changes": {}, "comment": repr(seen)}

        def mod_watch(name, sfun=None, **kwargs):
            return {"name": name, "result": True, "changes": {"by": sfun}, "comment": ["one", "two"]}
    """, kind="states")  # fmt: skip
    results = site.apply("""
        a: {own.present: [colour: blue]}
        b: own.present
        c: test.succeed_with_changes
        d: {own.present: [watch: [c]]}
    """)
    assert results["a"]["comment"] == "['blue', 'base', 'a', False, 1, 0]"
    assert results["b"]["comment"] == "['red', 'base', 'b', False, 1, 1]"
    assert (results["d"]["changes"], results["d"]["comment"]) == ({"by": "present"}, "one\ntwo")


def test_a_state_that_wraps_a_native_one_obeys_the_dry_run(site):
    module(site, "def present(name):\n    return __states__['file.managed'](name, contents='x')", kind="states")
    preview, applied = site.converge("own.present", site.out / "file")
    assert (preview["result"], applied["changes"]) == (None, {"diff": "New file"})


def test_a_state_can_hand_a_watch_to_a_native_one(site):
    module(site, """
        def wait(name):
            return __states__["cmd.wait"](name)

        def mod_watch(name, **kwargs):
            return __states__["cmd.mod_watch"](name, **kwargs)
    """, kind="states")  # fmt: skip
    results = site.apply("a: test.succeed_with_changes\necho hi: {own.wait: [watch: [a]]}")
    assert results["echo hi"]["changes"]["stdout"] == "hi"


def test_parallel_states_each_have_their_own_python(site):
    module(site, STATE.format("__import__('os').getpid()"), kind="states")
    results = site.apply(
        "a: own.present\nb: {own.present: [parallel: true]}\nc: {own.present: [parallel: true]}\nd: own.present"
    )
    a, b, c, d = (int(results[name]["comment"]) for name in "abcd")
    assert a == d
    assert len({a, b, c}) == 3


def test_reload_modules_finds_a_new_file_and_keeps_the_context(site):
    module(site, STATE.format("__context__.setdefault('first', name)"), kind="states")
    module(site, STATE.format("__context__['first']"), "template", "unused")
    results = site.apply(f"""
        a: own.present
        b:
          file.managed:
            - name: {site.root}/salt/_states/fresh.py
            - source: salt://_unused/template.py
            - reload_modules: true
        c: fresh.present
    """)
    assert results["c"]["comment"] == "a"


def test_an_override_serves_native_states_and_can_reach_the_built_in(site):
    module(site, """
        import salt.modules.cmdmod

        def retcode(cmd, **kwargs):
            return salt.modules.cmdmod.retcode("false" if cmd == "true" else cmd, ignore_retcode=True)

        def extra():
            return __salt__["cmd.run"]("echo extended")
    """, "cmd")  # fmt: skip
    module(site, """
        from salt.states.test import nop as built_in

        def nop(name):
            return {**built_in(name), "comment": "wrapped"}
    """, "test", "states")  # fmt: skip
    assert site.call("cmd.extra") == "extended"
    assert site.state("test.nop", "x")["comment"] == "wrapped"
    assert site.state("test.nop", "x", onlyif="true")["comment"] == "onlyif condition is false"


FAKE_SERVICE = """
    def __virtual__():
        return False

    def offline():
        return False

    def available(name):
        return True

    def status(name, sig=None):
        return True
"""


def test_providers(site):
    module(site, FAKE_SERVICE, "fake_service")
    assert "already running" in site.state("service.running", "absent", provider="fake_service")["comment"]
    assert "already running" not in site.state("service.running", "absent")["comment"]
    for state, provider in (("service.running", "launchctl"), ("pkg.installed", "yumpkg"), ("user.present", "pw_user")):
        refused = site.state(state, "absent", provider=provider, test=True)
        assert (refused["result"], provider in refused["comment"]) == (False, True)
    site.configure(providers={"service": "fake_service", "cmd": "cmdmod", "pkg": "yumpkg"})
    assert "already running" in site.state("service.running", "absent")["comment"]
    assert site.call("cmd.run", "echo hi") == "hi"
    assert "provider 'yumpkg'" in site.run("pkg.version", "bash").stderr


def test_grains(site):
    module(site, """
        import salt.modules.cmdmod

        __salt__ = {"cmd.run": salt.modules.cmdmod._run_quiet}

        def broken():
            raise ValueError("no")

        def role(grains):
            return {"role": __salt__["cmd.run"]("echo web"), "seen": grains["kernel"], "os": "Own", "fixed": 1}
    """, kind="grains")  # fmt: skip
    site.configure(grains={"fixed": 2})
    expected = {"role": "web", "seen": "Linux", "os": "Own", "fixed": 2}
    assert site.call("grains.item", *expected) == expected


def test_matchers(site):
    module(
        site,
        "def match(tgt, opts=None, minion_id=None):\n    return len(minion_id) == int(tgt)",
        "size_match",
        "matchers",
    )
    site.write("salt/top.sls", "base: {'17': [match: size, hit], '3': [match: size, miss]}")
    assert site.call("state.show_top") == {"base": ["hit"]}
    assert site.call("match.filter_by", {"3": "a", "17": "b"}, tgt_type="size") == "b"
    module(site, "def match(tgt, opts=None):\n    return tgt == 'anything'", "list_match", "matchers")
    assert site.call("match.compound", "L@anything and node*") is True


def test_outputters(site):
    module(site, "def output(data, **kwargs):\n    return str(data['local']).upper()", "loud", "output")
    module(site, "def output(data):\n    raise ValueError('no')", "broken", "output")
    module(site, "__outputter__ = {'get': 'loud'}\ndef get():\n    return 'hi'")
    assert site.run("--out=loud", "test.echo", "hi").stdout == "HI\n"
    assert site.run("own.get").stdout == "HI\n"
    done = site.run("--out=broken", "test.echo", "hi")
    assert (done.stdout, "broken.py:2" in done.stderr) == ("local:\n    hi\n", True)


@pytest.mark.parametrize(
    ("option", "folder"),
    [("module_dirs", "extra/states"), ("extension_modules", "extra/states"), ("states_dirs", "extra")],
)
def test_folders_outside_the_tree(site, option, folder):
    extra = str(site.root / "extra")
    site.configure(**{option: extra if option == "extension_modules" else [extra]})
    site.write(f"{folder}/own.py", STATE.format(1))
    assert site.state("own.present", "x")["comment"] == "1"


def test_an_environment_of_the_top_file_brings_its_modules(site):
    site.configure(file_roots={"base": [str(site.root / "salt")], "dev": [str(site.root / "dev")]})
    site.write("dev/_states/own.py", STATE.format("__env__"))
    site.write("dev/main.sls", "a: own.present")
    site.write("salt/top.sls", "dev: {'*': [main]}")
    assert [result["comment"] for result in site.call("state.apply").values()] == ["dev"]


def test_sync_reports_what_changed(site):
    own = module(site, "def get():\n    return 1")
    module(site, "", "other")
    site.write("salt/_utils/pack/__init__.py", "")
    assert site.call("saltutil.sync_modules", extmod_whitelist="own") == ["modules.own"]
    changed = {kind: names for kind, names in site.call("saltutil.sync_all").items() if names}
    assert changed == {"modules": ["modules.other"], "utils": ["utils.pack.__init__"]}
    assert site.call("saltutil.sync_modules") == []
    own.write_text("def get():\n    return 2")
    site.apply("a: test.nop", sync_mods="modules")
    assert site.call("saltutil.sync_modules") == []
    assert site.call("saltutil.list_extmods")["modules"] == ["other", "own"]


def test_a_highstate_drops_the_copy_of_a_deleted_module(site):
    own = module(site, "def get():\n    return 1")
    site.call("saltutil.sync_all")
    own.unlink()
    site.write("salt/top.sls", "base: {'*': [main]}")
    site.write("salt/main.sls", "{{ 'own.get' in salt }}x: test.nop")
    assert [result["name"] for result in site.call("state.apply").values()] == ["Falsex"]


def test_python_ends_with_the_job(site):
    module(site, """
        import os, threading, time

        def get():
            threading.Thread(target=time.sleep, args=[100]).start()
            return os.getpid()
    """)  # fmt: skip
    assert not Path(f"/proc/{site.call('own.get')}").exists()


def test_the_interpreter_can_be_chosen(site):
    subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", site.root / "venv"], check=True)
    site.configure(python_executable=str(site.root / "venv/bin/python"))
    [packages] = site.root.glob("venv/lib/*/site-packages")
    (packages / "library.py").write_text("import salt.utils.yaml\nVALUE = salt.utils.yaml.safe_load('[1]')")
    module(site, "import library\ndef get():\n    return library.VALUE")
    assert site.call("own.get") == [1]
