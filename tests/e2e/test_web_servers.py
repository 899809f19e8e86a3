"""The apache, webutil, supervisord, django and http modules and states, against the real programs."""

import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from conftest import wait_for


@pytest.mark.parametrize(
    ("kind", "name", "link"),
    [
        ("module", "rewrite", "mods-enabled/rewrite.load"),
        ("site", "000-default", "sites-enabled/000-default.conf"),
        ("conf", "charset", "conf-enabled/charset.conf"),
    ],
)
def test_apache_is_switched(site, kind, name, link):
    site.state(f"apache_{kind}.enabled", name)
    assert site.converge(f"apache_{kind}.disabled", name)[1]["changes"] == {"old": name, "new": None}
    assert not Path("/etc/apache2", link).exists()
    assert site.converge(f"apache_{kind}.enabled", name)[0]["comment"] == f"Apache {kind} {name} is set to be enabled."
    assert Path("/etc/apache2", link).is_symlink()
    assert site.state(f"apache_{kind}.enabled", "missing")["comment"].count("missing Not found") == 1


def test_apache_serves_a_configfile(site):
    Path("/run/lock").mkdir(exist_ok=True)
    Path("/etc/apache2/ports.conf").write_text("")
    status = {"this": "/status", "SetHandler": "server-status", "LimitRequestBody": 10}
    host = [{"this": "*:8099"}, {"ServerName": "a.test"}, {"ServerAlias": ["b.test", "c.test"]}, {"Location": status}]
    config = [{"Listen": "127.0.0.1:8099"}, {"ServerName": "localhost"}, {"KeepAlive": False}, {"VirtualHost": host}]
    config.append({"VirtualHost": {"this": "*:8099", "ServerName": "d.test"}})
    applied = site.converge("apache.configfile", "/etc/apache2/sites-enabled/a.conf", config=config)[1]
    assert "KeepAlive Off\n<VirtualHost *:8099>\nServerName a.test\nServerAlias b.test\n" in applied["changes"]["new"]
    assert "LimitRequestBody 10\n</Location>" in applied["changes"]["new"]
    assert set(site.call("apache.vhosts")["*:8099"]) == {"default", "a.test", "d.test"}
    assert site.call("apache.version").startswith("Apache/2.4")
    assert "status_module" in site.call("apache.modules")["shared"]
    site.configure(**{"apache.server-status": {"default": {"url": "http://127.0.0.1:8099/status"}}})
    site.call("apache.signal", "start")
    try:
        assert site.state("http.wait_for_successful_query", "http://127.0.0.1:8099/status", status=200)["result"]
        assert site.call("apache.server_status")["Scoreboard"]["W"] >= 1
    finally:
        site.call("apache.signal", "stop")


def test_a_password_file(site):
    file = {"htpasswd_file": site.out / "passwords"}
    site.converge("webutil.user_exists", "aXb", password="one", **file)
    assert site.converge("webutil.user_exists", "a.b", password="one", options="B", **file)[1]["changes"] == {
        "a.b": True
    }
    assert site.state("webutil.user_exists", "a.b", password="t\\wo", **file)["changes"] == {}
    site.converge("webutil.user_exists", "a.b", password="t\\wo", update=True, **file)
    subprocess.run(["htpasswd", "-bv", site.out / "passwords", "a.b", "t\\wo"], check=True)
    site.converge("webutil.user_absent", "a.b", **file)
    assert [line[:4] for line in (site.out / "passwords").read_text().splitlines()] == ["aXb:"]


@pytest.fixture
def supervisor(site):
    settings = f"""
        [supervisord]
        logfile={site.root}/log
        pidfile={site.root}/pid
        [unix_http_server]
        file={site.root}/socket
        [rpcinterface:supervisor]
        supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface
        [supervisorctl]
        serverurl=unix://{site.root}/socket
        [include]
        files=programs/*.conf
        [program:a_broken]
        command=/missing
        autostart=false
    """
    file = site.write("supervisord.conf", settings)
    with subprocess.Popen(["supervisord", "-n", "-c", file], stdout=subprocess.DEVNULL) as daemon:
        wait_for((site.root / "pid").exists)
        yield {"conf_file": file}
        daemon.terminate()


def test_supervisor_runs_and_stops_a_group(site, supervisor):
    program = "[program:nap]\ncommand=sleep {}\nstartsecs=0\nnumprocs=2\nprocess_name=%(process_num)s\n"
    site.write("programs/nap.conf", program.format(100))
    preview, applied = site.converge("supervisord.running", "nap:*", **supervisor)
    assert preview["comment"] == "Group 'nap:' will be added and started"
    assert applied["changes"] == {"nap:": "Adding service: nap: Starting: nap:"}
    site.write("programs/nap.conf", program.format(200))
    assert site.state("supervisord.running", "nap:", update=True, **supervisor)["changes"]
    assert site.call("supervisord.options", "nap", **supervisor)["numprocs"] == 2
    sls = f"""
        change: test.succeed_with_changes
        nap:0: {{supervisord.running: [conf_file: {supervisor["conf_file"]}, watch: [change]]}}
    """
    assert site.apply(sls)["nap:0"]["comment"] == "Restarting service: nap:0"
    site.state("supervisord.dead", "nap:0", **supervisor)
    assert site.converge("supervisord.dead", "nap:", **supervisor)[1]["changes"]
    assert {process["state"] for process in site.call("supervisord.status", **supervisor).values()} == {"STOPPED"}
    assert "no such file" in site.state("supervisord.running", "a_broken", **supervisor)["comment"]


@pytest.mark.slow
def test_django(site):
    settings = f"""
        SECRET_KEY, STATIC_URL, STATIC_ROOT, STATICFILES_DIRS = "key", "/s/", "{site.out}", ["{site.root}/assets"]
        INSTALLED_APPS = ["django.contrib." + name for name in ("auth", "contenttypes", "staticfiles")]
        DATABASES = {{"default": {{"ENGINE": "django.db.backends.sqlite3", "NAME": "{site.root}/db"}}}}
    """
    site.write("my project/settings.py", settings)
    site.write("assets/a.css", "")
    site.write("assets/b.txt", "")
    group = site.write("group.json", '[{"model": "auth.group", "pk": 1, "fields": {"name": "staff"}}]')
    project = {"settings_module": "settings", "pythonpath": site.root / "my project"}
    assert "Applying auth.0001_initial" in site.call("django.migrate", **project)
    assert "created" in site.call("django.createsuperuser", username="ann", email="a@b.test", **project)
    assert "Installed 1 object" in site.call("django.loaddata", fixtures=group, **project)
    assert "username: ann" in site.call(
        "django.command", command="dumpdata auth.user", format="json", **project
    ).replace('"', "")
    site.call("django.collectstatic", ignore="*.txt", **project)
    assert [file.name for file in site.out.iterdir()] == ["a.css"]


@pytest.fixture
def server():
    """Fails twice, then echoes each request's cookie and body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.server.requests += 1
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(503 if self.server.requests <= 2 else 200)
            self.send_header("Set-Cookie", "visit=1")
            self.end_headers()
            self.wfile.write(self.headers.get("Cookie", "").encode() + body)

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests, running.url = 0, f"http://127.0.0.1:{running.server_port}/"
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


def test_http_states(site, server):
    request = {"method": "POST", "data": "hello"}
    preview = site.state("http.wait_for_successful_query", server.url, status=200, test=True, **request)
    assert (preview["result"], server.requests) == (None, 0)
    assert site.state("http.query", server.url, match="hello", **request)["result"] is False
    waited = site.state("http.query", server.url, match="h.l+o", match_type="pcre", status=200, wait_for=5, **request)
    assert (waited["comment"], server.requests) == ('Match pattern "h.l+o" was found. Status 200 was found.', 3)
    assert (
        site.state("http.query", server.url, match="hello", status=[201], status_type="list", **request)["result"]
        is False
    )


def test_forms_templates_and_cookies(site, server):
    request = {"method": "POST", "cookies": True, "data_file": site.write("body", "a: {{ n }}"), "data_render": True}
    request["template_dict"] = {"n": 2}
    assert site.call("http.wait_for_successful_query", server.url, **request)["body"] == "visit=1a=2"
    body = site.call("http.query", server.url, method="POST", data="x", formdata=True, formdata_fieldname="f")["body"]
    assert 'name="f"\r\n\r\nx\r\n' in body
