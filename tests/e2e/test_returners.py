"""Returners, each against the real server or file that it writes to."""

import ast
import contextlib
import email
import email.policy
import json
import os
import shutil
import socket
import sqlite3
import subprocess
from pathlib import Path

import pytest
import yaml
from aiosmtpd.controller import Controller
from conftest import CHECKOUT, wait_for

ID = "node.example.test"
HOSTILE = 'it\'s "x"; DROP TABLE salt_returns; -- %s é\\u0000'
COUCHDB = CHECKOUT / "build/couchdb"


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as server:
        try:
            yield
        finally:
            server.kill()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def send(site, returner, *words):
    done = site.run(f"--return={returner}", *words)
    assert (done.returncode, done.stderr) == (0, "")
    return done


def jobs_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def events(site):
    site.configure(**{"rawfile_json.filename": str(site.out / "events")})
    return site.out / "events"


def test_local_prints_the_job(site):
    job = ast.literal_eval(send(site, "local", "--out=quiet", "test.echo", "hi").stdout)
    assert (job["id"], job["fun"], job["fun_args"], job["return"]) == (ID, "test.echo", ["hi"], "hi")


def test_rawfile_appends_each_job_with_its_outcome(site, events):
    send(site, "rawfile_json", "test.ping")
    assert site.run("--return=rawfile_json", "state.single", "test.fail_without_changes", "a").returncode == 1
    assert [(job["fun"], job["success"]) for job in jobs_in(events)] == [("test.ping", True), ("state.single", False)]


@pytest.mark.parametrize("named", ["rawfile_json", ["rawfile_json"]])
def test_the_config_names_returners(site, events, named):
    site.configure(**{"return": named})
    site.call("test.ping")
    assert len(jobs_in(events)) == 1


def test_nothing_runs_if_a_returner_is_unknown(site):
    done = site.run("--return=nosuch", "file.touch", site.out / "a")
    assert done.returncode != 0
    assert "nosuch" in done.stderr
    assert not (site.out / "a").exists()


def test_a_failed_returner_shows_in_the_status_and_stops_no_other(site, events):
    done = site.run("--return=carbon,rawfile_json", "test.ping")
    assert done.returncode == 1
    assert "The returner 'carbon' failed" in done.stderr
    assert len(jobs_in(events)) == 1


def test_module_run_has_its_own_returner(site, events):
    results = site.apply("a: {module.run: [{test.echo: [hi]}, {returner: rawfile_json}]}")
    assert results["a"]["result"] is True
    assert [(job["fun"], job["ret"]) for job in jobs_in(events)] == [("test.echo", "hi")]


def test_a_custom_returner_finds_its_settings(site):
    site.configure(notes={"path": str(site.out / "note")})
    site.write(
        "salt/_returners/notes.py",
        """
        import salt.returners

        def settings(ret=None):
            names = {"where": "path", "prefix": "prefix"}
            return salt.returners.get_returner_options(
                "notes", ret, names, __salt__=__salt__, __opts__=__opts__, defaults={"prefix": "> "})

        def returner(ret):
            with open(settings(ret)["where"], "w") as file:
                file.write(settings(ret)["prefix"] + ret["return"])

        def get_minions():
            return [open(settings()["where"]).read()]
        """,
    )
    send(site, "notes", "test.echo", "hi")
    assert site.call("ret.get_minions", "notes") == ["> hi"]


def test_syslog_reaches_rsyslog(site):
    log = site.out / "log"
    config = site.write(
        "rsyslog.conf",
        f"""
        module(load="imuxsock")
        template(name="line" type="string" string="%syslogtag%|%syslogseverity-text%|%msg%\\n")
        local3.* action(type="omfile" file="{log}" template="line")
        """,
    )
    site.configure(syslog={"facility": "LOG_LOCAL3", "level": "LOG_NOTICE", "tag": "jobs"})
    # /dev is shared with the machine, so the socket gets a /dev of its own.
    subprocess.run(["mount", "-t", "tmpfs", "dev", "/dev"], check=True)
    try:
        for name, minor in (("null", 3), ("urandom", 9)):
            subprocess.run(["mknod", f"/dev/{name}", "c", "1", str(minor)], check=True)
        with running("rsyslogd", "-n", "-iNONE", "-f", config):
            wait_for(Path("/dev/log").exists)
            send(site, "syslog", "test.echo", "100%s")
            wait_for(lambda: log.exists() and log.read_text().endswith("\n"))
    finally:
        subprocess.run(["umount", "--lazy", "/dev"], check=True)
    tag, level, message = log.read_text().split("|")
    assert (tag, level, json.loads(message)["return"]) == ("jobs:", "notice", "100%s")


@pytest.fixture
def sqlite3_store(site):
    with contextlib.closing(sqlite3.connect(site.out / "jobs.db")) as database:
        database.executescript("""
            CREATE TABLE jids (jid TEXT PRIMARY KEY, load TEXT NOT NULL);
            CREATE TABLE salt_returns (fun TEXT, jid TEXT, id TEXT, fun_args TEXT, date TEXT,
                                       full_ret TEXT, success TEXT);
        """)
    site.configure(**{"sqlite3.database": str(site.out / "jobs.db")})


@pytest.fixture
def pgjsonb_store(site, postgres):
    postgres("""
        CREATE TABLE jids (jid varchar(255) PRIMARY KEY, load jsonb NOT NULL);
        CREATE TABLE salt_returns (fun varchar(50), jid varchar(255), return jsonb, id varchar(255),
                                   success varchar(10), full_ret jsonb, alter_time timestamptz);
    """)
    site.configure(**{"returner.pgjsonb.host": "127.0.0.1"})
    yield
    postgres("DROP TABLE jids, salt_returns")


@pytest.fixture
def couchdb_store(site):
    if not COUCHDB.exists():
        pytest.skip("CouchDB is not installed")
    settings = site.write(
        "couch.ini",
        f"""
        [couchdb]
        single_node = true
        database_dir = {site.out}
        view_index_dir = {site.out}
        [admins]
        salt = secret
        """,
    )
    files = f"{COUCHDB}/lib/couchdb/etc/default.ini {settings}"
    with running(COUCHDB / "bin/couchdb", env=os.environ | {"COUCHDB_INI_FILES": files, "HOME": str(site.out)}):
        wait_for(lambda: listens(5984), seconds=60)
        site.configure(**{"couchdb.url": "http://salt:secret@127.0.0.1:5984/"})
        yield


@pytest.mark.parametrize("returner", ["sqlite3", "pgjsonb", "couchdb"])
def test_a_store_gives_back_what_it_was_sent(site, request, returner):
    request.getfixturevalue(f"{returner}_store")
    send(site, returner, "test.echo", "first")
    send(site, returner, "--no-parse=text", "test.echo", f"text={HOSTILE}")
    send(site, returner, "--id=other", "test.ping")

    assert site.call("ret.get_minions", returner) == [ID, "other"]
    jobs = site.call("ret.get_jids", returner)
    assert [jobs[jid]["Function"] for jid in sorted(jobs)] == ["test.echo", "test.echo", "test.ping"]
    assert site.call("ret.get_jid", returner, min(jobs))[ID]["return"] == "first"
    latest = site.call("ret.get_fun", returner, "test.echo")
    assert list(latest) == [ID]
    assert (latest[ID] if returner == "sqlite3" else latest[ID]["return"]) == HOSTILE


@pytest.mark.parametrize(("mode", "port"), [("text", 2003), ("pickle", 2004)])
def test_carbon_stores_each_number(site, mode, port):
    folder = site.root / "carbon"
    shutil.copytree("/etc/carbon", folder)
    config = site.write(
        "carbon/carbon.conf",
        f"""
        [cache]
        STORAGE_DIR = {site.out}
        LOCAL_DATA_DIR = {site.out}
        CONF_DIR = {folder}
        PID_DIR = {folder}
        LOG_DIR = {folder}
        ENABLE_TAGS = False
        LINE_RECEIVER_INTERFACE = 127.0.0.1
        PICKLE_RECEIVER_INTERFACE = 127.0.0.1
        CACHE_QUERY_INTERFACE = 127.0.0.1
        """,
    )
    site.configure(carbon={"host": "127.0.0.1", "port": port, "mode": mode, "skip_on_error": True})
    site.set_pillar({"disk": {"free space": 12.5, "name": "sda"}})
    metric = site.out / "pillar/get/node_example_test/free_space.wsp"
    with running("carbon-cache", f"--config={config}", "--nodaemon", "start"):
        wait_for(lambda: listens(port), seconds=60)
        send(site, "carbon", "pillar.get", "disk", "unmask=True")
        wait_for(lambda: "12.5" in subprocess.getoutput(f"whisper-fetch {metric}"))
    assert list(metric.parent.iterdir()) == [metric]


def test_highstate_reports_only_runs_that_changed_or_failed(site):
    report = site.out / f"{ID}.yaml"
    site.configure(highstate={"file_output": f"{site.out}/{{id}}.yaml"})
    send(site, "highstate", "state.single", "test.nop", "a")
    assert not report.exists()
    send(site, "highstate", "state.single", "test.succeed_with_changes", "a")
    stats, _job, states = yaml.safe_load(report.read_text())
    assert {"changed": 1, "__style__": "changed"} in stats["stats"]
    assert {"function": "test.succeed_with_changes"} in states["states"][0]["a"]


def test_highstate_mails_its_report(site):
    class Inbox(list):
        async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
            self.append(envelope)
            return "250 OK"

    settings = {"report_delivery": "smtp", "report_format": "html", "smtp_server": "127.0.0.1", "smtp_port": 2525}
    settings |= {"smtp_sender": "brine@example.test", "smtp_recipients": "a@example.test,b@example.test"}
    site.configure(highstate=settings | {"smtp_failure_subject": "{id} failed\nBcc: c@example.test"})
    inbox = Inbox()
    server = Controller(inbox, hostname="127.0.0.1", port=2525)
    server.start()
    try:
        site.run("--return=highstate", "state.single", "test.fail_without_changes", "<b>")
    finally:
        server.stop()
    [envelope] = inbox
    message = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert envelope.rcpt_tos == ["a@example.test", "b@example.test"]
    assert message["Subject"].startswith(f"{ID} failed")
    assert "Bcc" not in message
    assert "&lt;b&gt;" in message.get_content()
