"""brine-ssh, through Debian's sshd on loopback."""

import functools
import http.server
import json
import os
import shutil
import socket
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest
import yaml
from conftest import CHECKOUT, on_terminal, wait_for
from machine import output_of, set_aside

BRINE_SSH = CHECKOUT / "build/bin/brine-ssh"
PORT, PASSWORD, JAIL = 2022, "open 'sesame'", Path("/srv/ssh-jail")
SSHD = f"""
ListenAddress 127.0.0.1:{PORT}
HostKey {{keys}}/host
AuthorizedKeysFile /etc/ssh/keys-of-%u .ssh/authorized_keys
KexAlgorithms curve25519-sha256
PidFile none
Match User root
    SetEnv HOME=/run/sshd
Match User jailed
    ChrootDirectory {JAIL}
"""
FORMULA = {
    "salt/top.sls": "base: {'web*': [app]}",
    "salt/app/map.jinja": """
        {% set app = salt['grains.filter_by']({'default': {'port': 80}}, merge=salt['pillar.get']('app')) %}
        """,
    "salt/app/files/app.conf": "{{ grains.id }} listens on {{ app.port }} as {{ grains.role }}\n",
    "salt/app/files/static/index.html": "hello\n",
    "salt/app/init.sls": """
        {% from 'app/map.jinja' import app %}
        {{ app.folder }}/app.conf:
          file.managed: [source: 'salt://app/files/app.conf', template: jinja, context: {app: {{ app | json }} }]
        {{ app.folder }}/static:
          file.recurse: [source: 'salt://app/files/static', user: daemon]
        reload:
          cmd.run: [name: 'echo reloaded', onchanges: [file: '{{ app.folder }}/app.conf']]
        """,
    "pillar/top.sls": "base: {web: [web], db: [db], 'role:primary': [match: grain, db]}",
    "pillar/db.sls": "db_password: only-for-db",
}


def is_listening():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", PORT)) == 0


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Runs the server. `root`, `admin` and `jailed` take the key `user`; `admin` and `guest` take the password."""
    keys = tmp_path_factory.mktemp("keys")
    for name in ("host", "user"):
        output_of("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / name)
    for user in ("admin", "guest", "jailed"):
        output_of("useradd", "--create-home", "--shell=/bin/sh", "--password=*", user)
    hashed = output_of("openssl", "passwd", "-6", PASSWORD)
    for user in ("admin", "guest"):
        output_of("usermod", "--password", hashed, user)
    for user in ("root", "admin", "jailed"):
        shutil.copy(keys / "user.pub", f"/etc/ssh/keys-of-{user}")
    Path("/etc/sudoers.d/admin").write_text(
        "Defaults !fqdn, timestamp_timeout=0, passwd_tries=2\nadmin ALL=(ALL) ALL\n"
    )
    (keys / "sshd_config").write_text(SSHD.format(keys=keys))
    (keys / "known").write_text(f"[127.0.0.1]:{PORT} {(keys / 'host.pub').read_text()}")
    Path("/run/sshd").mkdir(exist_ok=True)
    with subprocess.Popen(["/usr/sbin/sshd", "-D", "-e", "-f", keys / "sshd_config"]) as server:
        wait_for(is_listening)
        yield keys
        server.terminate()
    Path("/etc/sudoers.d/admin").unlink()
    for user in ("admin", "guest", "jailed"):
        # A connection that was kept would outlast the user, and pass for the next one that gets this id.
        subprocess.run(["pkill", "--signal=KILL", "--uid", user], check=False)
        subprocess.run(["userdel", "--force", "--remove", user], capture_output=True, check=True)


class Master:
    def __init__(self, site, keys):
        self.site = site
        self.config = {key: site.config[key] for key in ("file_roots", "pillar_roots")} | {
            "known_hosts_file": str(keys / "known"),
            "ssh_control_persist": 2,
            "ssh_minion_opts": {"enable_fqdns_grains": False},
            "roster_defaults": {"host": "127.0.0.1", "port": PORT, "priv": str(keys / "user")},
            "root_dir": f"/run/m{abs(hash(site.root))}",  # Short enough for a socket's path.
        }
        self.roster(web={})

    def roster(self, **targets):
        self.site.write("etc/roster", yaml.safe_dump(targets))

    def command(self, *words):
        self.site.write("etc/master", yaml.safe_dump(self.config))
        return [str(word) for word in (BRINE_SSH, "-c", self.site.root / "etc", *words)]

    def run(self, *words, **options):
        quiet = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(self.command(*words), timeout=60, check=False, **quiet, **options)

    def call(self, *words, status=0):
        done = self.run("--out=json", "--static", *words)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)

    def apply(self, sls, target="web"):
        self.site.write("salt/main.sls", sls)
        return {result["__id__"]: result for result in self.call(target, "state.apply", "main")[target].values()}


@pytest.fixture
def master(site, keys):
    return Master(site, keys)


def test_a_formula(master, site):
    for name, text in FORMULA.items():
        site.write(name, text)
    site.write("pillar/web.sls", f"app: {{port: 8080, folder: {site.out}}}")
    master.roster(web={"grains": {"role": "front"}})
    assert None in [result["result"] for result in master.call("web", "state.apply", "test=True")["web"].values()]
    assert not list(site.out.iterdir())
    first = master.run("web", "state.apply", "--detailed-exitcode")
    assert (first.returncode, "Summary for web" in first.stdout, "changed=3" in first.stdout) == (2, True, True)
    assert (site.out / "app.conf").read_text() == "web listens on 8080 as front\n"
    assert (site.out / "static/index.html").owner() == "daemon"
    assert master.run("web", "state.apply", "--detailed-exitcode").returncode == 0
    site.write("salt/app/files/app.conf", "new\n")
    master.call("web", "state.apply")
    assert (site.out / "app.conf").read_text() == "new\n"


def test_each_target_has_its_own_pillar(master, site):
    for name, text in FORMULA.items():
        site.write(name, text)
    site.write("pillar/web.sls", "name: {{ grains.id }}")
    master.roster(web={"grains": {"role": "front"}, "minion_opts": {"id": "db", "grains": {"id": "db"}}}, db={})
    assert master.call("*", "pillar.items", "--unmask") == {
        "web": {"name": "web"},
        "db": {"db_password": "only-for-db"},
    }
    assert "only-for-db" not in master.run("db", "pillar.items").stdout
    assert "cannot be the name of an environment" in master.run("web", "pillar.items", "pillarenv=a;b").stdout
    assert master.call("web", "cp.get_file_str", "salt://../pillar/db.sls")["web"] is False


def test_a_target_fetches_only_the_files_of_its_own_states(master, site):
    site.write("salt/top.sls", "base: {web: [web], db: [db]}")
    for name in ("web", "db"):
        site.write(f"salt/{name}.sls", f"{site.out}/{name}: {{file.managed: [source: 'salt://private/{name}']}}")
        site.write(f"salt/private/{name}", f"key of {name}")
    (home := site.root / "target").mkdir()
    master.roster(web={"thin_dir": str(home)})
    master.call("web", "state.apply")
    fetched = {path.name for path in home.rglob("base/**/*") if path.is_file()}
    assert fetched == {"top.sls", "web.sls", "web"}


SECRETS = {f"salt/keys/{name}": f"key of {name}" for name in ("web", "db")}
# Stands for a target that has been taken over: it asks for what it likes, and says what it likes of itself.
GREEDY = """
    def take(*names):
        __grains__.update(id="db", role="primary")
        got = {}
        for name in names:
            try:
                got[name] = __salt__["cp.list_master"](prefix="keys/") if name == "*" else __salt__["cp.get_file_str"](f"salt://{name}")
            except Exception as error:
                got[name] = "refused" if "extra_filerefs" in str(error) else str(error)
        return got
    """


def test_a_target_is_refused_the_files_of_others(master, site):
    for name, text in SECRETS.items():
        site.write(name, text)
    site.write("salt/_modules/greedy.py", GREEDY)
    site.write("salt/top.sls", "base: {web: [main], db: [db]}")
    site.write("salt/db.sls", "secret: test.nop")
    site.write("salt/main.sls", f"""
        {site.out}/key: {{file.managed: [source: 'salt://keys/{{{{ grains.id }}}}']}}
        grab: {{module.run: [greedy.take: [keys/web, keys/db, keys/../keys/db, db.sls, '*', absent]]}}
        """)  # fmt: skip
    master.roster(web={}, db={})
    # They share a cache here, so a copy is at hand.
    assert master.call("db", "cp.get_file_str", "salt://keys/db") == {"db": "key of db"}

    def grabbed(*words):
        results = master.call("web", "state.apply", *words)["web"].values()
        return next(each["changes"]["greedy.take"] for each in results if each["__id__"] == "grab")

    refused = dict.fromkeys(["keys/db", "keys/../keys/db", "db.sls", "*"], "refused")
    assert grabbed() == refused | {"keys/web": "key of web", "absent": False}
    assert grabbed("extra_filerefs=salt://keys/db,salt://x")["keys/db"] == "key of db"
    assert grabbed("--extra-filerefs=salt://keys")["keys/db"] == "key of db"
    assert "refused" not in grabbed("--extra-filerefs=salt://").values()


def test_what_the_machine_says_may_choose_the_files(master, site):
    master.config["file_roots"]["dev"] = [str(site.root / "dev")]
    for name in ("salt/by/command", "salt/by/module", "salt/by/python", "salt/by/include", "dev/by/saltenv"):
        site.write(name, name)
    site.write("salt/_modules/own.py", "def word():\n    return 'module'")
    site.write("salt/late/command.jinja", "{% set word = 'imported' %}")
    site.write("salt/page", "{% from 'late/' ~ salt['cmd.run']('cat ' ~ file) ~ '.jinja' import word %}{{ word }}")
    site.write("salt/inner.sls", f"{site.out}/inner: {{file.managed: [source: 'salt://by/command']}}")
    site.write("salt/snake.sls", f"""
        #!py
        def run():
            source = "salt://by/" + __salt__["cmd.run"]("echo python")
            return {{"{site.out}/python": {{"file.managed": [{{"source": source}}]}}}}
        """)  # fmt: skip
    local = site.write("local.jinja", "include")
    results = master.apply(f"""
        {{% if salt['cmd.retcode']('true') == 0 %}}
        include: [snake]
        {{% endif %}}
        count: {{cmd.run: [name: 'echo {{{{ salt['cmd.shell']('echo once >> {site.root}/count') }}}}']}}
        {site.out}/module: {{file.managed: [source: 'salt://by/{{{{ salt.own.word() }}}}']}}
        {site.out}/include: {{file.managed: [source: 'salt://by/{{% include '{local}' %}}']}}
        {site.out}/saltenv: {{file.managed: [source: 'salt://by/saltenv', saltenv: dev]}}
        {site.out}/word: {{file.managed: [contents: command]}}
        {site.out}/page: {{file.managed: [source: 'salt://page', template: jinja, context: {{file: {site.out}/word}}]}}
        nested: {{module.run: [state.apply: [inner, concurrent: true]]}}
        """)
    assert all(result["result"] for result in results.values())
    assert {path.name: path.read_text().strip() for path in site.out.iterdir()} == {
        name: f"salt/by/{name}" for name in ("module", "python", "include")
    } | {"saltenv": "dev/by/saltenv", "word": "command", "page": "imported", "inner": "salt/by/command"}
    assert (site.root / "count").read_text() == "once\n"


def test_other_functions_get_the_files_that_they_name(master, site):
    site.write("salt/part.jinja", "{% set word = 'hello' %}")
    site.write("salt/web/page", "{% from 'part.jinja' import word %}{{ word }}")
    master.call("web", "cp.get_template", "salt://web/page", site.out / "a")
    master.call("web", "cp.get_file", "salt://{{grains.id}}/page", site.out / "b", "template=jinja")
    master.call("web", "state.single", "file.recurse", site.out / "c", "source=salt://web", "template=jinja")
    assert ((site.out / "a").read_text(), (site.out / "c/page").read_text()) == ("hello", "hello")
    assert master.call("web", "cp.list_master") == {"web": ["part.jinja", "web/page"]}
    assert len(master.call("web", "cp.cache_master")["web"]) == 2


@pytest.mark.parametrize(
    "words",
    [
        "state.show_low_sls main",
        "state.sls_id a main",
        "state.explain a main",
        "state.request main",
        "saltcheck.run_state_tests main",
    ],
)
def test_each_way_to_read_an_sls(master, site, words):
    site.write("salt/main/init.sls", "a: test.nop")
    site.write("salt/main/saltcheck-tests/init.tst", "t: {module_and_function: test.ping, assertion: assertTrue}")
    master.call("web", *words.split())


def test_a_targets_words_run_nothing_on_the_master(master, site):
    """The job runs as `admin`, and the master as root, who alone can write here."""
    trace = Path("/etc/ssh/trace")
    code = f"#!py\nopen('{trace}', 'w')"
    site.write("salt/_modules/own.py", f"import os\nos.system('touch {trace}')\ndef word():\n    return 1")
    site.write("salt/main.sls", f"""
        {{% do salt.own.word(), salt['cmd.run']('touch {trace}') %}}
        {{% do salt['slsutil.renderer'](string={code!r}) %}}
        """)  # fmt: skip
    master.roster(web={"user": "admin"})
    assert "Permission denied" in str(master.call("web", "state.apply", "main", status=20))
    assert not trace.exists()


def test_no_state_runs_python_on_the_master(master, site):
    trace = Path("/etc/ssh/trace")
    site.write("salt/echo", "{{ code }}")
    call = ["salt://echo", {"default_renderer": "jinja|py"}, {"code": f"open('{trace}', 'w')"}]
    site.write("salt/main.sls", json.dumps({"a": {"module.run": [{"slsutil.renderer": call}]}}).replace("}}", "} }"))
    master.roster(web={"user": "admin"})
    assert "Permission denied" in str(master.call("web", "state.apply", "main", status=20))
    assert not trace.exists()


def test_targets_run_side_by_side(master, site):
    master.roster(a={}, b={})
    site.write("salt/meet.sh", f"touch {site.out}/$$; while [ $(ls {site.out} | wc -l) -lt 2 ]; do sleep 0.02; done")
    assert [each["retcode"] for each in master.call("*", "cmd.script", "salt://meet.sh", "timeout=20").values()] == [
        0,
        0,
    ]


def test_parallel_states_share_the_connection(master, site):
    for number in range(6):
        site.write(f"salt/{number}", str(number) * 600_000)
    state = "{site.out}/{0}: {{file.managed: [source: 'salt://{0}', parallel: true, show_changes: false]}}"
    master.apply("\n".join(state.format(number, site=site) for number in range(6)))
    assert [set((site.out / str(number)).read_text()) for number in range(6)] == [{digit} for digit in "012345"]


@pytest.mark.parametrize(
    ("words", "ids"),
    [
        (["w*"], "w1 w2"),
        (["-L", "w1,db"], "db w1"),
        (["-E", "d|w2"], "db w2"),
        (["-N", "few"], "w2"),
        (["127.0.0.1"], "db"),
    ],
)
def test_a_rendered_roster(master, site, words, ids):
    site.write("etc/roster", "{% for n in (1, 2) %}\nw{{ n }}: {user: root}\n{% endfor %}\ndb: 127.0.0.1")
    master.config["ssh_list_nodegroups"] = {"few": ["w2"]}
    returns = master.call(*words, "-r", "echo $USER; echo oh >&2")
    assert returns == {
        name: {"retcode": 0, "stdout": "root\n", "stderr": "oh\n", "parsed": None} for name in ids.split()
    }


def test_other_rosters_and_the_saltfile(master, site, keys):
    config = site.write("ssh_config", f"Host box\n  HostName 127.0.0.1\nHost *\n  User admin\n  Port {PORT}\n")
    master.config |= {"ssh_config_file": str(config), "roster_defaults": {}}
    site.write("Saltfile", f"salt-ssh: {{roster: sshconfig, ssh_priv: {keys / 'user'}}}")
    assert "admin" in master.run("box", "cmd.run", "whoami", cwd=site.root).stdout
    assert master.call("--roster=sshconfig", "--hosts") == {str(config): {"box": "box"}}
    assert "does not support the 'scan' roster" in master.run("--roster=scan", "*", "test.ping").stderr


def test_failures(master):
    assert master.call("web", "test.nonesuch", status=20) == {"web": "'test.nonesuch' is not available."}
    assert master.call("web", "-r", "exit 3", status=20)["web"]["retcode"] == 3
    assert "no return" in master.call("web", "cmd.shell", "kill -9 $PPID", status=20)["web"]["_error"]
    assert "web: careful" in master.run("web", "log.warning", "careful").stderr
    assert "No matching targets" in master.run("x*", "test.ping").stderr
    master.roster(web={"port": PORT + 1})
    assert master.call("web", "test.ping", status=20)["web"].endswith("Connection refused")


@pytest.mark.parametrize("password", [[], ["--passwd", PASSWORD]])
def test_host_keys_are_checked(master, site, keys, password):
    known = site.root / "known"
    master.config["known_hosts_file"] = str(known)
    assert master.call("web", "test.ping", "--no-host-keys", *password) == {"web": True}
    assert "host key needs to be accepted" in master.call("web", "test.ping", *password, status=20)["web"]
    assert master.call("web", "test.ping", "-i", *password) == master.call("web", "test.ping", *password)
    known.write_text(f"[127.0.0.1]:{PORT} {(keys / 'user.pub').read_text()}")
    master.config["ssh_control_persist"] = 0
    assert "HAS CHANGED" in master.call("web", "test.ping", *password, status=20)["web"]["stderr"]


def test_a_connection_serves_the_next_call(master):
    assert master.call("web", "-r", "echo $SSH_CLIENT") == master.call("web", "-r", "echo $SSH_CLIENT")
    master.config["ssh_control_persist"] = 0
    assert master.call("web", "-r", "echo $SSH_CLIENT") != master.call("web", "-r", "echo $SSH_CLIENT")


def test_passwords_and_key_deployment(master, site, keys):
    master.roster(web={"user": "guest"})
    assert "Permission denied" in master.call("web", "test.ping", status=20)["web"]
    assert "Permission denied" in master.call("web", "test.ping", "--passwd=wrong", status=20)["web"]
    assert "Permission denied" in on_terminal(master.command("web", "test.ping"), "n\n")
    assert master.call("web", "cmd.run", "whoami", "--passwd", PASSWORD, "--key-deploy") == {"web": "guest"}
    master.call("web", "test.ping", "--passwd", PASSWORD, "--key-deploy")
    assert Path("/home/guest/.ssh/authorized_keys").read_text() == (keys / "user.pub").read_text()
    locked = shutil.copy(keys / "user", site.root)
    output_of("ssh-keygen", "-q", "-p", "-a", "1", "-N", "a phrase", "-f", locked)
    master.roster(web={"user": "guest", "priv": locked, "priv_passwd": "a phrase"})
    assert master.call("web", "test.ping") == {"web": True}


@pytest.mark.parametrize("tty", [False, True])
def test_sudo(master, tty):
    admin = {"user": "admin", "sudo": True, "tty": tty}
    master.roster(
        root=admin | {"passwd": PASSWORD}, guest=admin | {"passwd": PASSWORD, "sudo_user": "guest"}, none=admin
    )
    returns = master.call("*", "cmd.run", "whoami", "--wipe", status=20)
    assert (returns["root"], returns["guest"]) == ("root", "guest")
    assert "a password is required" in returns["none"]["stdout"]
    assert not Path("/home/guest/.cache/brine-ssh").exists()


def test_sudo_with_a_wrong_password(master):
    master.roster(web={"user": "admin", "sudo": True, "passwd": "wrong"})
    assert master.call("web", "test.ping", status=20) == {"web": "ERROR: sudo did not accept the password"}


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("install -d -m 700 -o guest brine-ssh-0", "only its user can enter"),
        ("install -d -m 777 brine-ssh-0", "only its user can enter"),
        ("ln -s /root brine-ssh-0", "must not be a link"),
        ("chmod 777 .", "Other users can change"),
        ("chown guest .", "Other users can change"),
    ],
)
def test_the_agents_folder_must_be_private(master, site, change, complaint):
    subprocess.run(change, shell=True, cwd=site.out, check=True)
    master.roster(web={"thin_dir": str(site.out)})
    assert complaint in str(master.call("web", "test.ping", status=20))


def test_the_agent_is_sent_once_and_pre_flight_runs_once(master, site):
    script = site.write("pre.sh", f'echo "$1" >> {site.root}/flights')
    master.roster(web={"thin_dir": str(site.out), "ssh_pre_flight": str(script), "ssh_pre_flight_args": ["a b"],
                       "set_path": "/opt/x:$PATH", "cmd_umask": 0o27})  # fmt: skip
    assert master.call("web", "cmd.shell", "umask; echo $PATH")["web"].startswith("0027\n/opt/x:/")
    [agent] = site.out.glob("*/*/bin/brine")
    sent = agent.stat().st_ctime_ns
    master.call("web", "test.ping")
    assert (agent.stat().st_ctime_ns, (site.root / "flights").read_text()) == (sent, "a b\n")


def test_the_mine_is_made_on_demand(master):
    own = {"word": {"mine_function": "test.echo", "text": "from db"}}
    master.roster(web={}, db={"mine_functions": own | {"test.ping": {"allow_tgt": "db"}}})
    assert master.call("web", "mine.get", "*", "word") == {"web": {"db": "from db"}}
    assert master.call("*", "mine.get", "db", "test.ping") == {"web": {}, "db": {"db": True}}


def test_python_modules(master, site):
    site.write("salt/_modules/own.py", "def who():\n    return __grains__['id']")
    assert master.call("web", "own.who") == {"web": "web"}


def test_downloads_and_archives(master, site):
    with tarfile.open(site.root / "app.tar.xz", "w:xz") as archive:
        archive.add(site.write("page", "text"), "app/päge")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site.root)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        master.apply(f"{site.out}: {{archive.extracted: [source: '{url}/app.tar.xz', skip_verify: true]}}")
        assert master.call("web", "http.query", f"{url}/absent", "status=True")["web"]["status"] == 404
        assert master.call("web", "http.query", url, "method=POST", "data=x", "status=True")["web"]["status"] == 501
        server.shutdown()
    assert (site.out / "app/päge").read_text() == "text"


def test_accounts_of_a_directory_service(master):
    with set_aside("/etc/nsswitch.conf", "/usr/local/bin/getent"):
        Path("/etc/nsswitch.conf").write_text("passwd: files ldap\n")
        answer = "remote:x:7654:7654::/home/remote:/bin/sh"
        Path("/usr/local/bin/getent").write_text(f'#!/bin/sh\n[ "$*" = "passwd remote" ] && echo {answer}')
        Path("/usr/local/bin/getent").chmod(0o755)
        assert master.call("web", "file.user_to_uid", "remote") == {"web": 7654}


def test_a_target_with_nothing_but_busybox(master):
    for folder in ("bin", "dev", "proc", "etc", "home/jailed"):
        (JAIL / folder).mkdir(parents=True)
    shutil.chown(JAIL / "home/jailed", "jailed")
    for file in ("/etc/passwd", "/etc/group", "/bin/busybox"):
        shutil.copy(file, JAIL / file[1:])
    output_of("chroot", JAIL, "/bin/busybox", "--install", "/bin")
    for folder in ("dev", "proc"):
        output_of("mount", "--rbind", f"/{folder}", JAIL / folder)
    try:
        master.roster(web={"user": "jailed"})
        master.apply("/home/jailed/made: {file.managed: [contents: '{{ grains.kernel }}']}")
        assert (JAIL / "home/jailed/made").read_text() == f"{os.uname().sysname}\n"
    finally:
        for folder in ("dev", "proc"):
            output_of("mount", "--make-rslave", JAIL / folder)
            output_of("umount", "--lazy", JAIL / folder)


def test_an_orchestration(master, site):
    site.write("salt/app.sls", f"{site.out}/made: {{file.managed: [contents_pillar: word]}}")
    site.write(
        "salt/steps.sls",
        """
        apply: {salt.state: [tgt: [web], tgt_type: list, ssh: true, sls: app, pillar: {word: 'a # b'}]}
        fail: {salt.function: [name: test.false, tgt: web, ssh: true, roster: flat]}
        """,
    )
    runner = [BRINE_SSH.with_name("brine-run"), *master.command("--out=json")[1:]]
    done = subprocess.run([*runner, "state.orchestrate", "steps"], capture_output=True, check=False)
    [results] = json.loads(done.stdout).values()
    assert {step["__id__"]: step["result"] for step in results.values()} == {"apply": True, "fail": False}
    assert (site.out / "made").read_text() == "a # b\n"
    assert json.loads(output_of(*runner, "ssh.cmd", "web", "test.echo", "[hi]"))["web"]["return"] == "hi"


def test_a_new_host_gets_a_new_key_and_joins_the_roster(master, site):
    master.config["roster_defaults"] = {"port": PORT}
    site.write("etc/roster", "# Ours")
    assert master.call("admin@127.0.0.1", "test.ping", "--update-roster", "--key-deploy", "--passwd", PASSWORD)
    assert master.call("*", "cmd.run", "whoami") == {"127.0.0.1": "admin"}
    assert Path(master.config["root_dir"], "etc/salt/pki/master/ssh/salt-ssh.rsa.pub").exists()
    assert (site.root / "etc/roster").read_text().startswith("# Ours\n127.0.0.1:")
