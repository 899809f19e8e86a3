"""The test, module and environ states, and small execution modules."""

import base64
import hashlib
import hmac
import json
import random
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

SIGNATURE = hmac.new(b"key", b"text", "sha256")


@pytest.mark.parametrize(
    ("function", "arguments", "expected"),
    [
        ("hashutil.digest", ["text", "sha256"], hashlib.sha256(b"text").hexdigest()),
        ("hashutil.base64_encodestring", ["x" * 60], base64.encodebytes(b"x" * 60).decode()),
        ("hashutil.base64_b64decode", ["w6k="], "é"),
        ("hashutil.hmac_signature", ["text", "key", base64.b64encode(SIGNATURE.digest()).decode()], True),
        ("hashutil.github_signature", ["text", "other", f"sha256={SIGNATURE.hexdigest()}"], False),
        ("random.seed", [60], random.Random("node.example.test").randrange(60)),
        ("random.rand_int", [5, 500, 9], random.Random(9).randint(5, 500)),
        (
            "random.shuffle",
            [[1, 2, 3, 4], "s"],
            random.Random(hashlib.sha512(b"s").hexdigest()).sample([1, 2, 3, 4], 4),
        ),
        ("random.get_str", [3, "é"], "ééé"),
        ("environ.item", [["BRINE_ISOLATED", "UNSET"]], {"BRINE_ISOLATED": "1", "UNSET": ""}),
        ("alternatives.show_current", ["no-such-group"], False),
        ("status.time", ["%Y"], time.strftime("%Y")),
        ("test.cross_test", ["test.echo", ["again"]], "again"),
    ],
)
def test_functions(site, function, arguments, expected):
    assert site.call(function, *arguments) == expected


def test_zone_serials_rise_and_last(site):
    first = site.call("dnsutil.serial", "example.test", update=True)
    second = site.call("dnsutil.serial", "example.test", update=True)
    assert (first[-2:], int(second)) == ("01", int(first) + 1)
    assert site.call("dnsutil.serial", "example.test") == second


def test_http_query(site):
    class Echo(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            self.send_response(200 if self.headers["Token"] else 403)
            self.end_headers()
            self.wfile.write(json.dumps([self.path, body]).encode())

    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        request = {"method": "POST", "params": {"q": "a b"}, "data": {"x": "&"}, "decode": True}
        assert site.call("http.query", url, header_list=["Token: 1"], **request)["dict"] == ["/?q=a+b", "x=%26"]
        refused = site.call("http.query", url, **request)
        server.shutdown()
    assert (refused["status"], "dict" in refused, "error" in refused) == (403, False, True)
    assert list(site.call("http.query", url)) == ["error"]


def test_current_branch(site):
    commit = "git init -qb trunk && git -c user.name=a -c user.email=a@example.test commit -qm a --allow-empty"
    subprocess.run(commit, shell=True, cwd=site.out, check=True)
    assert site.call("git.current_branch", site.out) == "trunk"


@pytest.mark.parametrize(
    ("function", "dry", "real", "changed"),
    [
        ("nop", True, True, False),
        ("succeed_with_changes", None, True, True),
        ("fail_with_changes", None, False, True),
        ("fail_without_changes", False, False, False),
        ("configurable_test_state", None, True, True),
    ],
)
def test_states_that_only_report(site, function, dry, real, changed):
    for expected, options in ((dry, {"test": True}), (real, {})):
        result = site.state(f"test.{function}", "x", **options)
        assert (result["result"], bool(result["changes"])) == (expected, changed)


def test_a_watching_test_state_names_what_changed(site):
    results = site.apply("""
        quiet: test.nop
        noisy: test.succeed_with_changes
        watcher: {test.nop: [watch: [quiet, noisy]]}
    """)
    assert results["watcher"]["changes"] == {"Requisites with changes": ["test: noisy"]}


def test_check_pillar(site):
    site.set_pillar({"port": "80", "hosts": []})
    result = site.state("test.check_pillar", "x", present="name", integer="port", listing="hosts")
    assert result["result"] is False
    assert result["comment"].startswith('Pillar key "name" is missing.\nPillar key "port" is not <class \'int\'>.\n')


@pytest.mark.parametrize(
    ("arguments", "result", "changes"),
    [
        ("[test.echo: [a], 'test.echo:again': [text: b]]", True, {"test.echo": "a", "test.echo:again": "b"}),
        ("[test.ping: null]", True, {"test.ping": True}),
        ("[test.false: []]", False, {}),
        ("[test.echo: []]", False, {}),
        ("[cmd.run_all: ['false']]", False, {}),
        ("[no.such: [], test.ping: []]", False, {}),
        ("[name: test.echo, text: a]", True, {"ret": "a"}),
        ("[name: test.arg, args: [1], kwargs: {b: 2}]", True, {"ret": {"args": [1], "kwargs": {"b": 2}}}),
        ("[name: user.primary_group, m_name: root]", True, {"ret": "root"}),
        ("[name: test.echo]", False, {}),
    ],
)
def test_module_run(site, arguments, result, changes):
    outcome = site.apply(f"call: {{module.run: {arguments}}}")["call"]
    assert (outcome["result"], outcome["changes"]) == (result, changes)


def test_module_wait(site):
    sls = f"""
        change: test.succeed_with_changes
        idle: {{module.wait: [test.ping: []]}}
        fired: {{module.wait: [cmd.run: [touch {site.out}/ran], watch: [change]]}}
    """
    assert site.apply(sls, test=True)["fired"]["result"] is None
    assert not (site.out / "ran").exists()
    assert site.apply(sls)["idle"]["changes"] == {}
    assert (site.out / "ran").exists()


def test_setenv_reaches_later_commands(site):
    results = site.apply("""
        set: {environ.setenv: [value: {GREETING: hello, BRINE_ISOLATED: false}, false_unsets: true]}
        echo $GREETING ${BRINE_ISOLATED-unset}: cmd.run
    """)
    assert results["set"]["changes"] == {"GREETING": "hello", "BRINE_ISOLATED": None}
    assert results["echo $GREETING ${BRINE_ISOLATED-unset}"]["changes"]["stdout"] == "hello unset"


def test_sequences_and_schemas(site):
    assert site.call("test.fib", 10)[0] == 55
    assert site.call("test.collatz", 6)[0] == [6, 3, 10, 5, 16, 8, 4, 2]
    assert site.call("sys.state_schema", "file.absent")[0]["required"] == ["name"]
    assert "syslog" in site.call("sys.list_returners")
    assert site.call("test.versions_information")["Salt Version"]["Salt"] == site.call("test.version")


def test_matching_stored_data(site):
    site.call("data.update", "role", ["web", "db"])
    assert (site.call("match.data", "role:w*"), site.call("match.data", "role:mail")) == (True, False)


def test_the_caches_of_files_and_jobs(site):
    copy = site.call("cp.cache_local_file", site.write("out/f", "x"))
    assert site.call("cp.list_minion") == [copy]
    site.configure(cache_jobs=True)
    jid = json.loads(site.run("--out=json", "--metadata", "test.echo", "hi").stdout)["local"]["jid"]
    assert site.call("saltutil.find_cached_job", jid)["return"] == "hi"
    site.call("saltutil.clear_job_cache", hours=0)
    assert "not found" in site.call("saltutil.find_cached_job", jid)
    site.call("saltutil.clear_cache")
    assert site.call("cp.list_minion") == []


def test_a_cloud_is_only_asked_about_where_there_is_none(site):
    assert site.call("cloud.get_instance", "web") is None
    site.write("etc/cloud.providers.d/own.conf", "own: {driver: ec2}")
    assert "does not support salt-cloud" in site.run("cloud.get_instance", "web").stderr
