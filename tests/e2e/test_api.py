"""Logging in, and brine-api, with a real master and real minions."""

import base64
import contextlib
import hashlib
import http.client
import io
import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import tarfile
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from conftest import wait_for

from fleet import PROGRAMS, Fleet

PORT = 8000
CLIENTS = ["local", "local_async", "local_batch", "local_subset", "runner", "runner_async", "wheel", "wheel_async"]
RULES = {
    "admin": [".*", "@runner", "@wheel"],
    "weak": ["test.version$"],
    "web-*": [
        "test.ping$",
        {"a": [{"test.echo": {"args": ["hi$"]}}, {"test.kwarg": {"kwargs": {"k": "v$"}}}]},
        {"@wheel": ["key.list_all", {"key.finger$": {"kwargs": {"match": "a$"}}}]},
        {"@manage": ["up$"]},
        "@jobs",
    ],
    "scraper": ["@metrics", "@hook"],
}
PING = {"client": "local", "tgt": "*", "fun": "test.ping"}


def credentials(user):
    return {"eauth": "file", "username": user, "password": f"{user} knows"}


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def data(self):
        assert self.status < 300, self.body
        return json.loads(self.body)


class Api:
    def __init__(self, fleet):
        self.fleet, self.process = fleet, None
        self.certificate = fleet.root / "api.crt"

    def start(self, *minions, settings=(), **options):
        key = self.fleet.spare_keys.pop()
        subject = ["-subj", "/CN=api", "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run(["openssl", "req", "-x509", "-key", key, *subject, "-out", self.certificate], check=True)
        users = [*RULES, "web-1", "nobody"]
        passwords = self.fleet.write("passwords", "".join(f"{user}:{user} knows\r\n" for user in users))
        tls = {"ssl_crt": str(self.certificate), "ssl_key": str(key)}
        usual = {
            "external_auth": {"file": {"^filename": str(passwords)} | RULES},
            "rest_cherrypy": {"host": "127.0.0.1", "port": PORT} | tls | dict(settings),
            "netapi_enable_clients": CLIENTS,
        }
        self.fleet.start(*minions, **usual | options)
        self.process = subprocess.Popen(self.fleet.master.command("brine-api"))
        pid_file = self.fleet.master.root / "var/run/salt-api.pid"
        wait_for(lambda: pid_file.exists() and pid_file.read_text())
        self.trust = ssl.create_default_context(cafile=self.certificate)

    def connect(self):
        return http.client.HTTPSConnection("127.0.0.1", PORT, context=self.trust, timeout=20)

    def ask(self, path, body=None, token=None, headers=(), method=None):
        """A body that is not bytes goes as JSON."""
        headers = {"Content-Type": "application/json"} | ({"X-Auth-Token": token} if token else {}) | dict(headers)
        sent = body if body is None or isinstance(body, bytes) else json.dumps(body)
        with contextlib.closing(self.connect()) as connection:
            connection.request(method or ("GET" if body is None else "POST"), path, sent, headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def log_in(self, user, **more):
        return self.ask("/login", credentials(user) | more).data["return"][0]["token"]

    def run(self, token, low):
        return self.ask("/", low, token).data["return"][0]

    def listen(self, token):
        """A list, which the events join as they come, and None when the stream has ended."""
        connection, events = self.connect(), []
        connection.request("GET", "/events", headers={"Cookie": f"session_id={token}"})
        stream = connection.getresponse()
        assert stream.readline() == b"retry: 400\n"

        def read():
            with contextlib.suppress(OSError, http.client.HTTPException), stream:
                for line in stream:
                    if line.startswith(b"data: "):
                        events.append(json.loads(line[6:]))
            events.append(None)

        threading.Thread(target=read, daemon=True).start()
        return events


@pytest.fixture
def api(fleet):
    api = Api(fleet)
    yield api
    if api.process:
        api.process.terminate()
        assert api.process.wait() == 0


def test_every_client(api):
    api.start("a", "b")
    token = api.log_in("admin")
    assert api.ask("/", [PING, PING | {"tgt": "none"}], token).data == {"return": [{"a": True, "b": True}, {}]}
    echo = PING | {"tgt": ["a"], "tgt_type": "list", "fun": "test.arg", "arg": ["1", "k=2"], "kwarg": {"l": "3"}}
    assert api.run(token, echo) == {"a": {"args": ["1"], "kwargs": {"k": 2, "l": "3"}}}
    both = PING | {"tgt": "a", "fun": ["test.ping", "test.echo"], "arg": [[], ["x"]]}
    assert api.run(token, both) == {"a": {"test.ping": True, "test.echo": "x"}}
    assert api.run(token, PING | {"full_return": True})["a"].keys() == {"ret", "retcode", "jid"}
    assert api.ask("/", PING | {"client": "local_batch", "batch": 1}, token).data["return"] == [
        {"a": True},
        {"b": True},
    ]
    assert len(api.run(token, PING | {"client": "local_subset", "subset": 1})) == 1

    started = api.ask("/minions", {"tgt": "*", "fun": "test.ping"}, token)
    [link] = started.data["_links"]["jobs"]
    assert (started.status, started.data["return"][0]["minions"]) == (202, ["a", "b"])
    wait_for(lambda: api.ask(link["href"], token=token).data["return"] == [{"a": True, "b": True}])
    assert api.ask("/jobs", token=token).data["return"][0][link["href"][6:]]["User"] == "admin"
    assert api.ask("/minions/a", token=token).data["return"][0]["a"]["id"] == "a"

    runner = {"client": "runner", "fun": "test.arg", "arg": ["1"], "kwarg": {"k": "2"}, "l": 3}
    assert api.run(token, runner) == {"args": [1], "kwargs": {"k": "2", "l": 3}}
    assert api.run(token, runner | {"fun": "no.such", "full_return": True})["data"]["success"] is False
    assert api.ask("/", {"client": "runner", "fun": "test.sleep", "arg": 5, "timeout": 0.1}, token).status == 504
    events = api.listen(token)
    for low in (runner | {"client": "runner_async"}, {"client": "wheel_async", "fun": "key.gen"}):
        tag = api.run(token, low)["tag"] + "/ret"
        wait_for(lambda tag=tag: tag in [event["tag"] for event in events])
    assert events[-1]["data"]["return"]["priv"].strip("*\n") == ""
    listing = api.run(token, {"client": "wheel", "fun": "key.list_all", "match": "*"})
    assert listing["data"]["return"] == api.ask("/keys", token=token).data["return"]
    assert api.ask("/keys/a", token=token).data["return"] == api.fleet.master.data("brine-key", "-f", "a")

    archive = api.ask("/keys", credentials("admin") | {"mid": "new"})
    with tarfile.open(fileobj=io.BytesIO(archive.body)) as keys:
        assert keys.extractfile("minion.pub").read() == (api.fleet.master.pki / "minions/new").read_bytes()
        assert b"PRIVATE KEY" in keys.extractfile("minion.pem").read()
    assert api.run(token, PING) == {"a": True, "b": True, "new": False}


def attempts(out):
    """Every endpoint and client, each with something that would leave a trace."""
    touch = {"tgt": "*", "fun": "file.touch", "arg": [f"{out}/trace"]}
    lows = {
        "local": touch,
        "runner": {"fun": "salt.cmd", "arg": ["file.touch", f"{out}/trace"]},
        "wheel": {"fun": "key.delete", "match": "*"},
    }
    for client in CLIENTS:
        for path in ("/", "/run"):
            yield path, lows[client.partition("_")[0]] | {"client": client}
    yield from [("/minions", touch), ("/keys", {"mid": "new"}), ("/hook/x", {"a": 1})]
    for path in ("/minions", "/minions/a", "/jobs", "/jobs/1", "/keys", "/keys/a", "/stats", "/metrics"):
        yield path, None


def test_a_missing_expired_or_weak_token_can_do_nothing(api):
    api.start("a", token_expire_user_override={"file": ["admin"]})
    expired, ended, admin = api.log_in("admin", token_expire=0.5), api.log_in("admin"), api.log_in("admin")
    weak = api.log_in("weak", token_expire=0.01)
    streams = {token: api.listen(token) for token in (ended, weak, admin)}
    assert api.ask("/logout", b"", ended).status == 200
    wait_for(lambda: api.ask("/stats", token=expired).status == 401)
    stored = hashlib.sha256(admin.encode()).hexdigest()
    for token in (None, "0" * 40, stored, expired, ended, weak):
        for path, low in attempts(api.fleet.out):
            answer = api.ask(path, low and low | ({"token": token} if token else {}), token)
            assert answer.status == 401, (token, path, low, answer.body)
        if token != weak:
            assert (api.ask("/events", token=token).status, api.ask("/logout", b"", token).status) == (401, 401)
    assert (list(api.fleet.out.iterdir()), streams[admin]) == ([], [])
    assert api.fleet.runner("jobs.list_jobs") == {}

    # One sees the events of one's own jobs, and no others.
    api.run(admin, PING)
    api.run(admin, {"client": "wheel", "fun": "key.gen_accept", "id_": "new"})
    api.fleet.runner("event.send", "custom")
    api.run(weak, PING | {"fun": "test.version"})
    wait_for(lambda: len(streams[weak]) >= 2)
    assert [event["data"]["fun"] for event in streams[weak]] == ["test.version"] * 2
    wait_for(lambda: streams[ended] == [None])
    files = list((api.fleet.master.root / "var").glob("cache/salt/master/fleet.sqlite3*"))
    assert (
        any(stored.encode() in file.read_bytes() for file in files),
        any(admin.encode() in file.read_bytes() for file in files),
    ) == (True, False)


def test_rules_limit_targets_functions_and_arguments(api):
    api.start("a", "b", publisher_acl_blacklist={"modules": ["test.sleep"]})
    token = api.log_in("web-1")
    echo, finger = {"tgt": "a", "fun": "test.echo", "arg": "hi"}, {"client": "wheel", "fun": "key.finger", "match": "a"}
    keywords = {"tgt": "a", "fun": "test.kwarg", "kwarg": {"k": "v"}}
    allowed = [
        {},
        echo,
        keywords,
        finger,
        {"client": "runner", "fun": "manage.up"},
        {"client": "runner", "fun": "jobs.list_jobs"},
    ]
    denied = [
        echo | {"tgt": "*"},
        echo | {"tgt": "b", "client": "local_batch"},
        echo | {"arg": "other"},
        echo | {"arg": "text=other"},
        keywords | {"kwarg": {"k": "w"}, "arg": "k=v"},
        {"fun": ["test.ping", "test.version"]},
        {"jid": "20270101000000000000"},
        {"ret": "rawfile_json", "ret_kwargs": {"filename": "/etc/passwd"}},
        finger | {"match": "b", "kwarg": {"match": "a"}},
        finger | {"fun": "key.delete"},
        {"client": "runner", "fun": "manage.down"},
        {"client": "runner", "fun": "test.ping"},
        {"client": "runner", "fun": "salt.wheel", "arg": "key.list_all"},
    ]
    for low in allowed + denied:
        answer = api.ask("/", low if low.get("client") in ("runner", "wheel") else PING | low, token)
        assert answer.status == (200 if low in allowed else 401), (low, answer.body)
    assert api.ask("/", PING | {"fun": "test.sleep"}, api.log_in("admin")).status == 401


def test_logging_in(api):
    api.start("a", token_expire=100)
    wrong = [
        {"password": "x"},
        {"password": ""},
        {"password": "admin knows\0"},
        {"eauth": "pam"},
        credentials("nobody"),
    ]
    with ThreadPoolExecutor(10) as pool:
        answers = pool.map(lambda low: api.ask("/login", credentials("admin") | low), wrong)
        direct = pool.submit(api.ask, "/run", PING | credentials("admin") | wrong[0])
        assert len({(answer.status, answer.body) for answer in [*answers, direct.result()]}) == 1
    assert direct.result().status == 401
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    answer = api.ask("/login", b"eauth=file&username=weak&password=weak+kn%6Fws&token_expire=1000", headers=form)
    [login] = answer.data["return"]
    assert (login["user"], login["perms"], round(login["expire"] - login["start"])) == ("weak", RULES["weak"], 100)
    assert answer.headers["X-Auth-Token"] == login["token"]
    assert answer.headers["Set-Cookie"].endswith("HttpOnly; SameSite=Lax; Secure")
    assert api.ask("/run", PING | credentials("admin")).data["return"] == [{"a": True}]

    token = api.ask("/token", credentials("admin")).data[0]["token"]
    assert api.ask("/run", PING, token).status == 401
    api.fleet.master.kill()
    assert (api.ask("/health").status, api.ask("/", PING, token).status) == (503, 503)
    api.fleet.master.config["external_auth"]["file"].pop("weak")
    api.fleet.master.configure()
    api.fleet.master.start()
    assert (api.ask("/health").status, api.ask("/stats", token=token).status) == (200, 200)
    assert api.ask("/", PING | {"fun": "test.version"}, login["token"]).status == 401
    events = api.listen(token)
    made = api.fleet.runner("auth.mk_token", *(f"{key}={value}" for key, value in credentials("admin").items()))
    assert api.ask("/stats", token=made["token"]).status == 200
    wait_for(lambda: len(events) >= 2)
    assert made["token"] not in str(events)
    assert [api.fleet.runner("auth.del_token", token) for _ in range(2)] == [True, False]


def test_formats_and_bad_requests(api):
    api.start("a", netapi_enable_clients=["local"], settings={"max_request_body_size": 2000})
    token = api.log_in("admin")
    wanted = {"return": [{"a": {"args": [1, "x y"], "kwargs": {}}}]}
    for kind, body in {
        "application/x-www-form-urlencoded": b"client=local&tgt=a&fun=test.arg&arg=1&arg=x+y",
        "application/x-yaml": b"- {client: local, tgt: a, fun: test.arg, arg: [1, x y]}",
        "text/plain;charset=UTF-8": b'{"client": "local", "tgt": "a", "fun": "test.arg", "arg": [1, "x y"]}',
    }.items():
        answer = api.ask("/", body, token, {"Content-Type": kind, "Accept": "application/x-yaml, */*"})
        assert (yaml.safe_load(answer.body), answer.headers["Content-Type"]) == (wanted, "application/x-yaml")
    aliases = "- &a0 [x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(12))
    for status, path, body, headers in [
        (400, "/", b"{", {}),
        (400, "/", b"", {}),
        (400, "/", [1], {}),
        (400, "/login", [], {}),
        (400, "/", b"[" * 900, {}),
        (400, "/", {"client": "local", "fun": "test.ping"}, {}),
        (400, "/", PING | {"client": "ssh"}, {}),
        (400, "/", PING | {"client": "local_async"}, {}),
        (400, "/", PING | {"kwarg": [1]}, {}),
        (400, "/", PING | {"timeout": "soon"}, {}),
        (400, "/", PING | {"tgt_type": "nothing"}, {}),
        (400, "/hook/a%0Ab", {}, {}),
        (400, f"/events?token={token}", None, {}),
        (404, "/nothing", None, {}),
        (405, "/run", None, {}),
        (406, "/", PING, {"Content-Type": "application/xml"}),
        (406, "/", PING, {"Accept": "application/xml"}),
        (413, "/", b" " * 2001, {}),
        (413, "/run", aliases.encode(), {"Content-Type": "text/yaml"}),
    ]:
        assert api.ask(path, body, token, headers).status == status, (path, body)
    ask_first = {"Origin": "https://gui.test", "Access-Control-Request-Method": "POST"}
    headers = api.ask("/", headers=ask_first, method="OPTIONS").headers
    assert (headers["Access-Control-Allow-Origin"], headers["Access-Control-Allow-Methods"]) == (
        "https://gui.test",
        "GET, POST",
    )


def test_hooks_and_metrics(api):
    api.fleet.write(
        "salt/hook.sls", f"x: {{caller.file.write: [args: [{api.fleet.out}/seen, {{{{ data | json | json }}}}]]}}"
    )
    api.start("a", reactor=[{"salt/netapi/hook/ci/done": "salt://hook.sls"}])
    token = api.log_in("scraper")
    assert api.ask("/hook/ci/done", {"n": 1}, token, {"x-build": "7"}).data == {"success": True}
    seen = api.fleet.out / "seen"
    wait_for(lambda: seen.exists() and seen.read_text())
    event = json.loads(seen.read_text())
    assert (event["post"], event["body"], event["headers"]["X-Build"]) == ({"n": 1}, '{"n": 1}', "7")
    assert token not in seen.read_text()
    assert "may not fire" in api.fleet.brine("a", "event.send", "salt/netapi/hook/ci/done").stdout
    basic = {"Authorization": "Basic " + base64.b64encode(b"scraper:scraper knows").decode()}
    lines = api.ask("/metrics?eauth=file", headers=basic).body.decode().splitlines()
    assert {"brine_minions_connected 1", "brine_failed_returns_total 1", "brine_reactions_total 1"} <= set(lines)
    assert "# TYPE brine_jobs_total counter" in lines


def test_an_application_and_open_endpoints_below_a_prefix(api):
    page, script = api.fleet.write("gui/index.html", "page"), api.fleet.write("gui/static/js/a.js", "script")
    settings = {"app": str(page), "static": str(script.parents[1]), "root_prefix": "/salt", "webhook_url": "/in"}
    waivers = {"webhook_disable_auth": True, "metrics_disable_auth": True}
    limits = {"api_acl": {"users": {"admin": ["10.0.0.1"], "*": ["*"]}}, "log_access_file": f"{api.fleet.out}/access"}
    api.start(settings=settings | waivers | limits)
    assert api.ask("/salt/").data["clients"] == CLIENTS
    for path in ("/salt/", "/salt/jobs/1", "/salt/app"):
        assert api.ask(path, headers={"Accept": "text/html,*/*;q=0.8"}).body == b"page"
    answer = api.ask("/salt/static/js/a.js")
    assert (answer.body, answer.headers["Content-Type"]) == (b"script", "text/javascript;charset=utf-8")
    for path in (
        "/",
        "/salt/static/../index.html",
        "/salt/static/%2e%2e/index.html",
        f"/salt/static/{page}",
        "/salt/static/js",
    ):
        assert api.ask(path).status == 404, path
    assert [
        api.ask(f"/salt/{path}", body).status for path, body in [("in/x", {}), ("metrics", None), ("stats", None)]
    ] == [200, 200, 401]
    assert [api.ask("/salt/login", credentials(user)).status for user in ("admin", "weak")] == [401, 200]
    assert '"POST /salt/login HTTP/1.1" 401' in (api.fleet.out / "access").read_text()


def takes_a_byte(connection):
    with contextlib.suppress(OSError):
        return connection.send(b"x")
    return False


def test_slow_clients_are_dropped_and_slow_jobs_are_not(api):
    api.start("a", settings={"socket_timeout": 1, "thread_pool": 3})
    token = api.log_in("admin")
    with ThreadPoolExecutor() as pool:
        slow_job = pool.submit(api.run, token, PING | {"fun": "test.sleep", "arg": 1.5})
        silent = socket.create_connection(("127.0.0.1", PORT), timeout=10)
        trickling = api.trust.wrap_socket(socket.create_connection(("127.0.0.1", PORT)), server_hostname="127.0.0.1")
        queued = pool.submit(api.ask, "/health")
        trickling.sendall(b"GET / HTTP/1.1\r\nX: ")
        with silent, trickling:
            wait_for(lambda: not takes_a_byte(trickling))
            assert silent.recv(1) == b""
        assert (slow_job.result(), queued.result().status) == ({"a": True}, 200)


def test_pepper(api):
    api.start("a")
    variables = {
        "SALTAPI_URL": f"https://127.0.0.1:{PORT}/",
        "SSL_CERT_FILE": str(api.certificate),
        "HOME": str(api.fleet.out),
    }
    login = ["--auth=file", "--username=admin", "--password=admin knows"]

    def pepper(*words):
        program = Path(sys.executable).with_name("pepper")
        return json.loads(subprocess.check_output([program, *login, *words], env=variables, timeout=60))["return"][0]

    assert pepper("*", "test.arg", "x", "k=1")["a"]["ret"] == {"args": ["x"], "kwargs": {"k": 1}}
    assert pepper("--run-uri", "-G", "id:a", "test.ping")["a"]["ret"] is True
    assert pepper("--client=runner", "manage.up")["data"]["return"] == ["a"]
    assert pepper("--client=wheel", "key.list", "match=acc")["data"]["return"] == {"minions": ["a"]}


@pytest.fixture
def public_fleet(spare_keys):
    """One whose files and programs other users can reach."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        fleet = Fleet(Path(folder), spare_keys)
        for name in ("brine", "brine-run", "brine-key"):
            shutil.copy(PROGRAMS / name, folder, follow_symlinks=False)
        yield fleet
        for node in fleet.nodes:
            node.kill()


def test_the_api_needs_no_privileges(public_fleet):
    api = Api(public_fleet)
    api.start("a", api_user="nobody")
    with api.process:
        owner = Path(f"/proc/{api.process.pid}/status").read_text().partition("Uid:")[2].split()[1]
        answer = api.ask("/run", {"client": "wheel", "fun": "key.list", "match": "acc"} | credentials("admin"))
        api.process.terminate()
    assert (owner, answer.data["return"][0]["data"]["return"]) == ("65534", {"minions": ["a"]})


def test_commands_log_in_through_pam(public_fleet):
    fleet = public_fleet
    Path("/etc/pam.d/brine-test").write_text("auth required pam_unix.so nodelay\naccount required pam_unix.so\n")
    subprocess.run(["groupadd", "operators"], check=True)
    for user, more in {"ann": ["-G", "operators"], "ben": [], "old": ["-e", "2001-01-01"]}.items():
        subprocess.run(["useradd", "-m", "-b", fleet.root, *more, user], check=True)
        subprocess.run(["chpasswd", "-c", "SHA256"], input=f"{user}:secret", text=True, check=True)
    rules = {"operators%": ["test.echo", "@runner", "@wheel"], "ann": ["test.version"], "*": ["test.ping"]}
    fleet.start("a", external_auth={"pam": rules}, **{"auth.pam.service": "brine-test"})

    def run(user, program, *words, typed=""):
        command = [fleet.root / program, "-c", fleet.master.root, "--out=json", *words]
        options = {"user": user, "env": {"HOME": f"{fleet.root}/{user}"}, "cwd": "/", "start_new_session": True}
        done = subprocess.run(command, input=typed, capture_output=True, text=True, timeout=60, check=False, **options)
        return json.loads(done.stdout) if done.returncode == 0 else done.stderr

    assert "Permission denied" in run("ann", "brine", "a", "test.echo", "x")
    assert run("ann", "brine", "-a", "pam", "-T", "a", "test.echo", "x", typed="\nsecret\n") == {"a": "x"}
    assert (fleet.root / "ann/salt_token").stat().st_mode & 0o777 == 0o600
    assert run("ann", "brine-run", "manage.up") == ["a"]
    assert run("ann", "brine-key", "-l", "acc") == {"minions": ["a"]}
    assert "'external_auth' option does not allow ann to run test.ping" in run("ann", "brine", "a", "test.ping")
    login = ["-a", "pam", "--password=secret"]
    assert run("root", "brine", *login, "--username=ben", "a", "test.ping") == {"a": True}
    assert "does not allow ben" in run("root", "brine-run", *login, "--username=ben", "manage.up")
    with ThreadPoolExecutor() as pool:
        wrong = [["--username=old"], ["--username=ben", "--password=wrong"], ["--username=unknown"]]
        for said in pool.map(lambda words: run("ben", "brine", *login, *words, "a", "test.ping"), wrong):
            assert "Could not authenticate" in said


@pytest.mark.parametrize("kind", ["htpasswd", "htdigest", "text"])
def test_files_of_passwords(fleet, kind):
    password = "a pässword of more than sixteen bytes"
    file, settings = fleet.write("passwords", ""), {"^filetype": kind}
    users = {"htpasswd": ["m", "s", "B", "5"], "htdigest": ["d"], "text": ["t"]}[kind]
    if kind == "htpasswd":
        for user in users:
            subprocess.run(["htpasswd", f"-b{user}", file, user, password], check=True)
    elif kind == "htdigest":
        file.write_text(f"d:other:0\nd:salt:{hashlib.md5(f'd:salt:{password}'.encode()).hexdigest()}")
        settings["^realm"] = "salt"
    else:
        file.write_text(f"# A comment\n\n{hashlib.sha512(password.encode()).hexdigest()}|t")
        settings |= {"^hashtype": "sha512", "^field_separator": "|", "^username_field": 2, "^password_field": 1}
    fleet.start(external_auth={"file": settings | {"^filename": str(file), "*": ["@jobs"]}})

    def is_admitted(user, given):
        return (
            fleet.master.run(
                "brine-run", "auth.mk_token", "eauth=file", f"username='{user}'", f"password={given}"
            ).returncode
            == 0
        )

    with ThreadPoolExecutor(8) as pool:
        verdicts = pool.map(is_admitted, users * 2, [password] * len(users) + [password[:-1]] * len(users))
        assert list(verdicts) == [True] * len(users) + [False] * len(users)


@pytest.mark.parametrize(
    ("program", "options", "fault"),
    [
        ("brine-master", {"external_auth": {"ldap": {}}}, "does not support 'ldap'"),
        ("brine-master", {"external_auth": {"file": {"a": []}}}, "needs a ^filename"),
        ("brine-api", {"rest_tornado": {"port": PORT}}, "does not support 'rest_tornado'"),
        ("brine-api", {"rest_cherrypy": {"port": PORT, "host": "127.0.0.1"}}, "'ssl_crt' and 'ssl_key' are required"),
        (
            "brine-api",
            {"rest_cherrypy": {"port": PORT, "host": "127.0.0.1", "ssl_crt": __file__, "ssl_key": __file__}},
            "in PEM",
        ),
    ],
)
def test_a_config_that_cannot_work_is_refused(fleet, program, options, fault):
    assert fault in fleet.add_master(**options).run(program).stderr
