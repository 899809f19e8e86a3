"""The docker module and states, against Podman's Docker API on a socket of the test's own.

Containers cannot run in the tests' isolation, so a stand-in in front of Podman answers for starting, stopping, running
commands and pulling, and passes all else on.
"""

import base64
import json
import socket
import subprocess
import tarfile
import tempfile
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from conftest import wait_for
from machine import stand_in

pytestmark = pytest.mark.slow

IMAGE = "localhost/base:1"
FRAMES = b"\1\0\0\0\0\0\0\4out\n\2\0\0\0\0\0\0\4err\n"
PULL = [{"status": "Pull complete", "id": "1a"}, {"errorDetail": {"message": "manifest unknown"}}]


class StandIn(BaseHTTPRequestHandler):
    def podman(self, method, path, body=None):
        connection = HTTPConnection("podman")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(self.server.podman)
        connection.request(method, path, body, {"Content-Type": self.headers.get("Content-Type", "")})
        with connection.sock, connection.getresponse() as response:
            return response.status, response.read()

    def container(self, name, action, body):
        status, found = self.podman("GET", f"/containers/{name}/json")
        if status != 200:
            return status, found
        found = json.loads(found)
        if action in ("start", "stop"):
            self.server.running[found["Id"]] = action == "start"
        found["State"]["Running"] = self.server.running.get(found["Id"], False)
        answers = {"json": found, "wait": {"StatusCode": 3}, "logs": FRAMES, "exec": {"Id": "e1"}}
        if action in ("start", "stop", "kill"):
            return 204, b""
        return (200, answers[action]) if action in answers else self.podman(self.command, self.path, body)

    def answer(self, body):
        url = urlsplit(self.path)
        self.server.requests.append((self.command, url.path, dict(parse_qsl(url.query)), self.headers, body))
        match url.path.split("/")[1:]:
            case ["containers", name, action]:
                return self.container(name, action, body)
            case ["exec", _, action]:
                return 200, FRAMES if action == "start" else {"ExitCode": 0}
            case ["images", "create"] if "fromImage" in url.query:
                return 200, "\r\n".join(map(json.dumps, PULL)).encode()
        return self.podman(self.command, self.path, body)

    def do_GET(self):
        status, body = self.answer(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        self.send_response_only(status)
        self.end_headers()
        if body:
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    do_POST = do_PUT = do_DELETE = do_GET


@pytest.fixture(scope="module")
def daemon():
    folder = Path(tempfile.mkdtemp())
    podman = ["podman", f"--root={folder}/root", f"--runroot={folder}/run", f"--tmpdir={folder}/tmp"]
    podman += ["--storage-driver=vfs", "--cgroup-manager=cgroupfs", "--events-backend=file"]
    (folder / "hello").write_text("hello\n")
    with tarfile.open(folder / "files.tar", "w") as archive:
        archive.add(folder / "hello", "hello")
    settings = ["--change=CMD=/hello", "--change=ENV=BUILT=in", "--change=LABEL=made=here", "--change=EXPOSE=9"]
    subprocess.run([*podman, "import", *settings, folder / "files.tar", IMAGE], check=True, capture_output=True)
    with (
        subprocess.Popen([*podman, "system", "service", "--time=0", f"unix://{folder}/podman"]) as service,
        ThreadingUnixStreamServer(f"{folder}/docker", StandIn) as server,
    ):
        server.podman, server.running, server.requests = f"{folder}/podman", {}, []
        wait_for((folder / "podman").exists)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
        service.kill()


@pytest.fixture
def site(site, daemon):
    site.configure(**{"docker.url": f"unix://{daemon.server_address}"})
    daemon.requests.clear()
    return site


def sent(daemon, ending):
    return [request for request in daemon.requests if request[1].endswith(ending)][-1]


@pytest.mark.parametrize(
    ("setting", "key", "held"),
    [
        ({"command": "/hello 'a b'"}, "Config.Cmd", ["/hello", "a b"]),
        ({"env": [{"A": 1}, "B=c=d"]}, "Config.Env", "B=c=d"),
        ({"labels": ["plain", {"a": 1}]}, "Config.Labels", "plain"),
        ({"user": 7}, "Config.User", "7"),
        ({"hostname": "box"}, "Config.Hostname", "box"),
        ({"binds": "/etc:/mnt:ro"}, "HostConfig.Binds", None),
        ({"extra_hosts": [{"db": "10.0.0.1"}]}, "HostConfig.ExtraHosts", "db:10.0.0.1"),
        ({"port_bindings": ["127.0.0.1:80-81:90-91/udp"]}, "HostConfig.PortBindings", "91/udp"),
        ({"port_bindings": {"80": ["127.0.0.1", 8080]}}, "HostConfig.PortBindings", "80/tcp"),
        ({"restart": "on-failure:2"}, "HostConfig.RestartPolicy", {"Name": "on-failure", "MaximumRetryCount": 2}),
        ({"shm_size": "1M"}, "HostConfig.ShmSize", 1 << 20),
        ({"cap_add": "net_admin"}, "HostConfig.CapAdd", None),
        ({"ulimits": "nofile=100:200"}, "HostConfig.Ulimits", None),
        ({"devices": "/dev/null:/dev/other"}, "HostConfig.Devices", None),
        ({"log_driver": "none"}, "HostConfig.LogConfig", None),
        ({"tmpfs": {"/scratch": "rw,size=1m"}}, "HostConfig.Tmpfs", "/scratch"),
        ({"read_only": True}, "HostConfig.ReadonlyRootfs", True),
    ],
)
def test_a_container_is_replaced_when_a_setting_comes_or_goes(site, daemon, setting, key, held):
    section, key = key.split(".")
    site.converge("docker_container.running", "web", image=IMAGE)
    daemon.requests.clear()
    preview = site.state("docker_container.running", "web", image=IMAGE, test=True, **setting)
    assert {method for method, *_ in daemon.requests} == {"GET"}
    assert {name: list(keys) for name, keys in preview["changes"]["container"].items()} == {section: [key]}
    assert (
        site.converge("docker_container.running", "web", image=IMAGE, **setting)[1]["comment"]
        == "Replaced container 'web'"
    )
    value = site.call("docker.inspect_container", "web")[section][key]
    assert value if held is None else value == held or held in value
    assert key in site.state("docker_container.running", "web", image=IMAGE)["changes"]["container"][section]
    assert site.call("docker.list_containers", all=True) == ["web"]


def test_a_bad_setting_keeps_the_container(site):
    site.converge("docker_container.running", "kept", image=IMAGE)
    before = site.call("docker.inspect_container", "kept")["Id"]
    for mistake, complaint in [({"publish": "80:1-2"}, "Invalid publish"), ({"networks": ["missing"]}, "missing")]:
        result = site.state("docker_container.running", "kept", image=IMAGE, force=True, **mistake)
        assert (result["result"], complaint in result["comment"]) == (False, True)
    assert site.call("docker.inspect_container", "kept")["Id"] == before
    assert not [name for name in site.call("docker.list_containers", all=True) if name.startswith("kept_")]


def test_a_container_is_signalled_stopped_and_removed(site, daemon):
    created = site.converge("docker_container.running", "app", image=IMAGE)[1]
    assert created["changes"]["state"] == {"old": None, "new": "running"}
    sls = f"""
        change: test.succeed_with_changes
        app: {{docker_container.running: [image: '{IMAGE}', watch_action: SIGHUP, watch: [change]]}}
    """
    assert site.apply(sls)["app"]["changes"] == {"signal": "SIGHUP"}
    assert sent(daemon, "/kill")[2] == {"signal": "SIGHUP"}
    assert site.call("docker.run_all", "app", "a | b") == {"retcode": 0, "stdout": "out", "stderr": "err"}
    assert json.loads(sent(daemon, "/exec")[4])["Cmd"][-3:] == ["sh", "-c", "a | b"]
    assert site.call("docker.copy_from", "app", "/hello", str(site.out))
    assert (site.out / "hello").read_text() == "hello\n"
    assert site.state("docker_container.absent", "app")["result"] is False
    site.converge("docker_container.stopped", "app", shutdown_timeout=2)
    assert sent(daemon, "/stop")[2] == {"t": "2"}
    site.converge("docker_container.absent", "app")
    ran = site.state("docker_container.run", "app", image=IMAGE, rm=True)
    assert (ran["result"], ran["changes"]["ExitCode"], ran["changes"]["Logs"]) == (False, 3, "out\nerr\n")
    assert site.call("docker.exists", "app") is False


def test_networks(site):
    site.converge("docker_network.present", "inner", subnet="10.77.0.0/24", labels={"a": "b"})
    member = {"image": IMAGE, "networks": [{"inner": [{"aliases": "www"}]}]}
    site.converge("docker_container.running", "member", **member)
    assert list(site.call("docker.inspect_container", "member")["NetworkSettings"]["Networks"]) == ["inner"]
    changes = site.converge("docker_network.present", "inner", subnet="10.78.0.0/24", labels={"a": "b"})[1]["changes"]
    assert (list(changes["inner"]), changes["reconnected"]) == (["IPAM"], ["member"])
    assert site.state("docker_container.running", "member", **member)["changes"] == {}
    site.converge("docker_network.present", "outer")
    applied = site.converge("docker_container.running", "member", image=IMAGE, networks=["inner", "outer"])[1]
    assert list(applied["changes"]) == ["container"]
    assert site.converge("docker_network.absent", "inner")[1]["changes"] == {
        "removed": True,
        "disconnected": ["member"],
    }


def test_volumes(site):
    site.converge("docker_volume.present", "data")
    assert site.state("docker_volume.present", "data", driver="other")["result"] is False
    assert site.converge("docker_volume.absent", "data")[1]["changes"] == {"removed": True}


def test_images_are_built_saved_loaded_and_removed(site, daemon):
    site.write("image/Dockerfile", f"FROM {IMAGE}\nCOPY . /app\n")
    site.write("image/.dockerignore", "# comment\r\n**/*.key\r\n!keep/*.key\r\n")
    for name in ("a.key", "sub/b.key", "keep/c.key"):
        site.write(f"image/{name}", "")
    site.converge("docker_image.present", "localhost/app", tag="1.10", build=site.root / "image")
    context = sent(daemon, "/build")[4]
    assert [name in context for name in (b"a.key", b"b.key", b"c.key")] == [False, False, True]
    site.call("docker.save", "localhost/app:1.10", str(site.root / "app.tar.gz"))
    with tarfile.open(site.root / "app.tar.gz", "r:gz") as archive:
        assert "manifest.json" in archive.getnames()
    site.call("docker.save", "localhost/app:1.10", str(site.root / "app.tar"))
    site.call("docker.tag", "localhost/app:1.10", "localhost/app", "other")
    assert site.converge("docker_image.absent", "localhost/app:other")[1]["changes"]["Tags"] == ["localhost/app:other"]
    site.converge("docker_image.absent", "localhost/app:1.10")
    site.converge("docker_image.present", "localhost/copy", tag="2", load=site.root / "app.tar")
    assert sent(daemon, "/load")[4] == (site.root / "app.tar").read_bytes()
    assert "COPY" in site.call("docker.history", "localhost/copy:2", quiet=True)[-1]


def test_a_pull_has_credentials_and_may_fail(site, daemon, monkeypatch):
    login = base64.b64encode(b"ann:p:w").decode()
    site.write("docker/config.json", json.dumps({"auths": {"https://registry.test:5000": {"auth": login}}}))
    monkeypatch.setenv("DOCKER_CONFIG", str(site.root / "docker"))
    result = site.state("docker_image.present", "registry.test:5000/app")
    assert (result["result"], result["comment"]) == (False, "manifest unknown")
    _, _, query, headers, _ = sent(daemon, "/images/create")
    assert query == {"fromImage": "registry.test:5000/app", "tag": "latest"}
    assert json.loads(base64.urlsafe_b64decode(headers["X-Registry-Auth"]))["password"] == "p:w"


def test_without_a_daemon(site):
    site.configure(**{"docker.url": f"unix://{site.root}/missing"})
    assert site.state("docker_volume.present", "data", test=True)["result"] is None
    assert "Cannot reach Docker" in site.state("docker_volume.absent", "data")["comment"]


def test_reports(site):
    site.call("docker.create", IMAGE, name="one", publish="80:81")
    site.call("docker.create", IMAGE, name="two", publish="80:81", tty=True)
    assert site.call("docker.compare_containers", "one", "two", ignore="Hostname") == {
        "Config": {"Tty": {"old": False, "new": True}}
    }
    assert site.call("docker.compare_container_networks", "one", "two") == {}
    [listed] = site.call("docker.ps", all=True, verbose=True, filters={"name": "one"}).values()
    assert (listed["Info"]["Name"], "Time_Created_Local" in listed) == ("/one", True)
    assert site.call("docker.port", "one", 81) == {"81/tcp": [{"HostIp": "", "HostPort": "80"}]}
    assert {"one", "two"} <= set(site.call("docker.depends", IMAGE)["Containers"])
    assert site.call("docker.inspect", IMAGE)["RepoTags"] == [IMAGE]
    assert site.call("docker.version")["ApiVersionInfo"][0] == 1
    site.call("docker.export", "one", str(site.out / "files.tar"))
    assert site.call("docker.import", str(site.out / "files.tar"), "localhost/flat")["Id"].startswith("sha256:")
    site.call("docker.commit", "one", "localhost/kept")
    assert {"localhost/flat:latest", "localhost/kept:latest"} <= set(site.call("docker.list_tags"))
    site.call("docker.create_network", "spare")
    assert [network["Name"] for network in site.call("docker.networks", names="spare")] == ["spare"]
    assert list(site.call("docker.prune", networks=True)) == ["networks"]
    assert site.call("docker.networks", names="spare") == []


@pytest.fixture
def docker_exec(site, monkeypatch):
    """Runs here what was meant for the container."""
    site.set_pillar({"word": "from the pillar"})
    site.write("salt/app.sls", f"{site.out}/made: {{file.managed: [source: 'salt://text', template: jinja]}}")
    site.write("salt/text", "{{ pillar.word }} {{ pillar.get('more') }}")
    return stand_in(site, monkeypatch, "docker", 'shift 3; exec "$@"')


def test_functions_and_states_in_a_container(site, docker_exec):
    assert site.call("docker.call", "box", "test.arg", 1, a=[2]) == {"args": [1], "kwargs": {"a": [2]}}
    assert docker_exec()[0].startswith("docker exec --interactive box /bin/sh -c ")
    site.call("docker.sls", "box", "app", pillar={"more": 1})
    assert (site.out / "made").read_text() == "from the pillar 1"
    site.write("salt/top.sls", "base: {'*': [app]}")
    [preview] = site.call("docker.apply", "box", test=True).values()
    assert preview["result"] is None
    assert site.run("docker.call", "box", "test.nonesuch").returncode == 1
    assert not Path("/tmp/brine-ssh-0").exists()


def test_an_image_from_states(site, docker_exec):
    containers = site.call("docker.list_containers", all=True)
    _, applied = site.converge("docker_image.present", "localhost/made", tag="1", sls="app", base=IMAGE)
    assert (applied["comment"], (site.out / "made").exists()) == ("Image 'localhost/made:1' was built", True)
    site.write("salt/bad.sls", "broken: test.fail_without_changes")
    assert (
        "broken: Failure!"
        in site.state("docker_image.present", "localhost/bad", tag="1", sls="bad", base=IMAGE)["comment"]
    )
    assert "localhost/bad:1" not in site.call("docker.list_tags")
    assert site.call("docker.list_containers", all=True) == containers
