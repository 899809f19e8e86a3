"""gitfs and git_pillar, with real remotes: on the disk, behind sshd, and behind git-http-backend."""

import base64
import json
import os
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from conftest import CHECKOUT, wait_for

PASSWORD = "tr0ub4dor-and-3"


class Repository:
    def __init__(self, path):
        self.path, self.url = path, f"file://{path}"
        path.mkdir()
        self.git("init", "-q", "-b", "master")

    def git(self, *words):
        command = ["git", "-C", self.path, "-c", "user.name=a", "-c", "user.email=a@example.test", *words]
        return subprocess.check_output(command, text=True).strip()

    def commit(self, files, branch="master"):
        """A Path is the target of a link."""
        self.git("checkout", "-q", *([] if self.git("branch", "--list", branch) else ["-b"]), branch)
        for name, contents in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(contents) if isinstance(contents, Path) else path.write_text(contents)
        self.git("add", "-A")
        self.git("commit", "-qm", "change")
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "one")


@pytest.fixture
def other(tmp_path):
    return Repository(tmp_path / "other")


@pytest.fixture
def branches(repo):
    """Each has a file `which`, at the top and in `sub`, that names it."""
    commits = {
        name: repo.commit({"which": name, "sub/which": f"sub-{name}"}, name) for name in ("master", "dev", "a/b")
    }
    repo.git("tag", "-am", "release", "v1", "dev")
    return commits


def serve(site, remote, **options):
    site.configure(fileserver_backend=["gitfs"], gitfs_remotes=[remote], **options)


def text_of(site, path, saltenv="base"):
    return site.call("cp.get_file_str", f"salt://{path}", saltenv=saltenv)


def pillar_files(**data):
    name = "_".join(data)
    return {"top.sls": f"{{{{ saltenv }}}}: {{'*': [{name}]}}", f"{name}.sls": yaml.safe_dump(data)}


@pytest.mark.parametrize(
    ("settings", "options", "expected"),
    [
        ([{"name": "x"}], {}, {"base": "master", "dev": "dev", "a/b": "a/b", "v1": "dev"}),
        ([{"base": "dev"}, {"ref_types": "branch"}], {}, {"base": "dev", "master": "master", "a/b": "a/b"}),
        ([{"root": "sub/"}], {"gitfs_saltenv_blacklist": ["a/*", r"v\d"]}, {"base": "sub-master", "dev": "sub-dev"}),
        ([{"saltenv_whitelist": "base,v1"}, {"all_saltenvs": "dev"}], {}, {"base": "dev", "v1": "dev"}),
        (
            [{"saltenv": [{"qa": [{"ref": "v1"}]}]}, {"disable_saltenv_mapping": True}],
            {"gitfs_saltenv": [{"qa": [{"ref": "master"}, {"root": "sub"}]}, {"live": [{"ref": "a/b"}]}]},
            {"base": "master", "qa": "sub-dev", "live": "a/b"},
        ),
        ([{"refspecs": ["+refs/heads/dev:refs/remotes/origin/mine"]}, {"ref_types": "branch"}], {}, {"mine": "dev"}),
    ],
)
def test_environments(site, repo, branches, settings, options, expected):
    serve(site, {repo.url: settings}, **options)
    assert sorted(site.call("cp.envs")) == sorted(expected)
    for saltenv in {*expected, "master", "dev", "v1"}:
        assert text_of(site, "which", saltenv) == expected.get(saltenv, False), saltenv


def test_commits_and_the_fallback(site, repo, branches):
    serve(site, {repo.url: [{"base": branches["dev"]}, {"fallback": "a/b"}]})
    assert [text_of(site, "which", name) for name in ("base", branches["master"][:10], "new")] == [
        "dev",
        "master",
        "a/b",
    ]


def test_backends_and_remotes_in_order(site, repo, other):
    repo.commit({"shared": "git", "lib/x/both": "first"})
    other.commit({"src/both": "second", "src/deep/own": "second", "outside": ""})
    site.write("salt/shared", "roots")
    mounted = {other.url: [{"root": "src"}, {"mountpoint": "salt://lib/x/"}]}
    site.configure(fileserver_backend=["roots", "git"], gitfs_remotes=[repo.url, mounted])
    assert [text_of(site, name) for name in ("shared", "lib/x/both", "lib/x/deep/own")] == ["roots", "first", "second"]
    assert site.call("cp.list_master") == ["lib/x/both", "lib/x/deep/own", "shared"]
    assert site.call("cp.list_master_dirs", prefix="lib") == ["lib", "lib/x", "lib/x/deep"]
    site.configure(fileserver_backend=["git", "roots"])
    assert text_of(site, "shared") == "git"


def test_links_stay_inside_the_repository(site, repo):
    secret = site.write("secret", "secret")
    links = {"in": "../real/file", "folder": "../real", "up": ".", "out": "../../secret", "far": secret, "loop": "loop"}
    repo.commit({"real/file": "real"} | {f"salt/{name}": Path(target) for name, target in links.items()})
    serve(site, repo.url, gitfs_root="salt")
    assert [text_of(site, name) for name in ("in", "folder/file", "up/up/in")] == ["real"] * 3
    assert [text_of(site, name) for name in ("out", "far", "loop", "../real/file")] == [False] * 4
    assert site.call("cp.list_master_symlinks")["in"] == "../real/file"


def test_states_modules_and_modes_follow_the_remote(site, repo):
    sls = f"{site.out}: {{file.recurse: [source: 'salt://files', file_mode: keep, template: jinja]}}"
    module = {"_modules/own/__init__.py": "from .word import say", "_modules/own/word.py": "def say(): return 'old'"}
    repo.commit({"top.sls": "base: {'*': [app]}", "app.sls": sls, "files/run": "{{ salt.own.say() }}"} | module)
    serve(site, repo.url)
    site.call("state.apply")
    assert ((site.out / "run").read_text(), os.access(site.out / "run", os.X_OK)) == ("old", False)
    (repo.path / "files/run").chmod(0o755)
    repo.commit({"_modules/own/word.py": "def say(): return 'new'"})
    site.call("state.apply")
    assert ((site.out / "run").read_text(), os.access(site.out / "run", os.X_OK)) == ("new", True)


def test_refs_that_move_or_go_and_a_remote_that_is_down(site, repo, branches):
    serve(site, repo.url)
    assert text_of(site, "which", "v1") == "dev"
    repo.git("tag", "-f", "v1", "master")
    repo.git("branch", "-D", "dev")
    assert (text_of(site, "which", "v1"), text_of(site, "which", "dev")) == ("master", False)
    repo.path.rename(site.root / "away")
    done = site.run("cp.get_file_str", "salt://sub/which")
    assert ("sub-master" in done.stdout, "its last commits stay in service" in done.stderr) == (True, True)


def test_many_fetches_are_packed_together(site, repo):
    serve(site, repo.url)
    first = repo.commit({"old": "old", "n": "first"})
    repo.git("tag", "-am", "release", "v1")
    for number in range(53):
        repo.commit({"n": str(number)})
        assert text_of(site, "n") == str(number)
    assert len(list(site.root.glob("var/cache/salt/minion/git/*/repository/objects/pack/*.pack"))) < 10
    assert (text_of(site, "old", "v1"), text_of(site, "n", first)) == ("old", "first")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"fileserver_backend": ["s3fs"]}, "s3fs"),
        ({"gitfs_env_whitelist": ["base"]}, "'gitfs_env_whitelist'"),
        ({"gitfs_remotes": [{"file:///a": [{"mount_point": "x"}]}]}, "'mount_point'"),
        ({"gitfs_ref_types": ["twig"]}, "twig"),
        ({"gitfs_root": "../up"}, "'../up'"),
        ({"gitfs_remotes": ["http://localhost/a"], "gitfs_user": "a", "gitfs_password": PASSWORD}, "insecure_auth"),
    ],
)
def test_a_faulty_setting_is_refused_by_name(site, options, named):
    serve(site, "file:///a")
    site.configure(**options)
    done = site.run("cp.envs")
    assert (done.returncode, named in done.stderr) == (1, True), done.stderr


def test_pillar_remotes_merge_and_include(site, repo, other):
    site.set_pillar({"local": 1, "shared": {"a": "roots", "b": "roots"}})
    repo.commit(
        {"p/top.sls": "base: {'*': [own]}\nelse: {'*': [own]}", "p/own.sls": "include: [lib.common]\nshared: {a: git}"}
    )
    other.commit({"common.sls": "common: {{ grains.id }}"})
    remotes = [{f"master {repo.url}": [{"root": "p"}]}, {other.url: [{"mountpoint": "lib"}]}]
    site.configure(ext_pillar=[{"git": remotes}])
    expected = {"local": 1, "shared": {"a": "git", "b": "roots"}, "common": "node.example.test"}
    assert site.call("pillar.items", unmask=True) == expected
    site.configure(git_pillar_includes=False)
    assert "lib.common" in site.call("pillar.items")["_errors"][0]


@pytest.mark.parametrize(
    ("branch", "settings", "expected"),
    [
        ("dev", [{"name": "x"}], {None: "dev", "dev": "dev", "base": None}),
        ("dev", [{"env": "base"}], {"base": "dev", "dev": None}),
        ("__env__", [{"name": "x"}], {None: "master", "dev": "dev", "new": None}),
        ("__env__", [{"fallback": "master"}], {"new": "master"}),
        ("__env__", [{"all_saltenvs": "v1"}], {"base": "dev", "new": "dev"}),
    ],
)
def test_pillar_environments(site, repo, branch, settings, expected):
    for name in ("master", "dev"):
        repo.commit(pillar_files(which=name), name)
    repo.git("tag", "v1")
    for pillarenv, which in expected.items():
        site.configure(ext_pillar=[{"git": [{f"{branch} {repo.url}": settings}]}], pillarenv=pillarenv)
        assert site.call("pillar.items", unmask=True).get("which") == which, pillarenv


@pytest.mark.parametrize(
    ("remote", "complaint"), [("master URL-gone", "has never been fetched"), ("main URL", "no branch or tag 'main'")]
)
def test_a_pillar_remote_with_nothing_to_serve_stops_the_run(site, repo, remote, complaint):
    repo.commit(pillar_files(a=1))
    site.configure(ext_pillar=[{"git": [remote.replace("URL", repo.url)]}])
    assert complaint in "".join(site.apply("x: test.nop"))


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_ssh_with_a_passphrase_and_a_known_host(site, repo):
    repo.commit({"which": "ssh"})
    host, key = site.root / "host", site.root / "key"
    for path, kind, passphrase in [(host, "ed25519", ""), (key, "rsa", PASSWORD)]:
        subprocess.run(
            ["ssh-keygen", "-q", "-t", kind, "-b", "2048", "-a", "1", "-N", passphrase, "-f", path], check=True
        )
    Path("/run/sshd").mkdir(exist_ok=True)
    settings = (
        f"ListenAddress 127.0.0.1:2223\nHostKey {host}\nAuthorizedKeysFile {key}.pub\nStrictModes no\nPidFile none\n"
    )
    config = Path.home() / ".ssh/config"
    config.parent.mkdir(exist_ok=True)
    config.write_text(f"Host forge\nHostName 127.0.0.1\nPort 2223\nUserKnownHostsFile {site.root}/known\n")
    with subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", site.write("sshd_config", settings)]) as server:
        try:
            wait_for(lambda: listens(2223))
            serve(site, f"root@forge:{repo.path}", gitfs_privkey=str(key), gitfs_passphrase=PASSWORD)
            assert "Host key verification failed" in site.run("cp.envs").stderr
            site.write("known", f"[127.0.0.1]:2223 {host.with_suffix('.pub').read_text()}")
            assert text_of(site, "which") == "ssh"
            serve(site, {f"ssh://root@forge:2223{repo.path}": [{"passphrase": "wrong"}]})
            assert "Permission denied" in site.run("cp.envs").stderr
            serve(site, f"ssh://root@forge:2223{repo.path}")
            assert text_of(site, "which") == "ssh"
        finally:
            server.kill()
            config.unlink()


class GitOverHttp(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"ci:{PASSWORD}".encode()).decode():
            self.wfile.write(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm=git\r\nContent-Length: 0\r\n\r\n")
            return
        path, _, query = self.path.partition("?")
        variables = {"GIT_PROJECT_ROOT": "/", "GIT_HTTP_EXPORT_ALL": "", "REQUEST_METHOD": self.command}
        variables |= {"PATH_INFO": path, "QUERY_STRING": query, "CONTENT_TYPE": self.headers.get("Content-Type", "")}
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        head, _, data = subprocess.check_output(["git", "http-backend"], input=body, env=variables).partition(
            b"\r\n\r\n"
        )
        self.wfile.write(b"HTTP/1.0 200 OK\r\n%s\r\nContent-Length: %d\r\n\r\n%s" % (head, len(data), data))

    do_POST = do_GET


@pytest.fixture
def https(tmp_path, spare_keys):
    """The start of its URLs. Its certificate is `ca.pem`."""
    command = ["openssl", "req", "-x509", "-subj", "/CN=localhost", "-key", spare_keys[0], "-out", tmp_path / "ca.pem"]
    subprocess.run(command, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca.pem", spare_keys[0])
    with ThreadingHTTPServer(("127.0.0.1", 0), GitOverHttp) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"https://localhost:{server.server_port}"
        server.shutdown()


def test_https_checks_the_server_and_hides_the_password(site, repo, https):
    repo.commit({"which": "https"})
    url = f"{https}{repo.path}"
    login = [{"user": "ci"}, {"password": PASSWORD}]
    trusted = str(site.root / "ca.pem")
    for number, (remote, authorities, expected) in enumerate(
        [
            ({url: login}, None, "certificate"),
            (url, trusted, "asks for a user and a password"),
            ({url: [{"user": "ci"}, {"password": f"{PASSWORD}x"}]}, trusted, "refuses the password"),
            (url.replace("://", f"://ci:{PASSWORD}@"), None, "certificate"),
            (url.replace("://", f"://ci:{PASSWORD}@"), trusted, "local:\n    https"),
            ({url: login}, trusted, "local:\n    https"),
            ({url: [*login, {"ssl_verify": False}]}, None, "local:\n    https"),
        ]
    ):
        serve(site, remote, ca_bundle=authorities, cachedir=f"/cache/{number}", mask_secrets=False)
        done = site.run("-l", "all", "cp.get_file_str", "salt://which")
        assert expected in done.stdout + done.stderr, remote
        assert PASSWORD not in done.stdout + done.stderr
    assert subprocess.run(["grep", "-r", PASSWORD, site.root / "cache", site.root / "var"], check=False).returncode == 1


def with_gitfs(repo, **more):
    return {"fileserver_backend": ["gitfs"], "gitfs_remotes": [repo.url]} | more


def test_a_job_reads_one_commit(fleet, repo):
    def version(word):
        sls = f"""
            wait: {{cmd.run: [name: 'touch {fleet.out}/waiting; until [ -e {fleet.out}/go ]; do sleep 0.02; done']}}
            {fleet.out}/file: {{file.managed: [source: 'salt://file']}}
            {fleet.out}/tree: {{file.recurse: [source: 'salt://tree']}}
        """
        return {"app.sls": sls, "file": word, f"tree/{word}": ""}

    repo.commit(version("old"))
    [minion] = fleet.start("a", **with_gitfs(repo))
    with fleet.in_background("a", "state.apply", "app") as job:
        wait_for((fleet.out / "waiting").exists)
        repo.commit(version("new"))
        assert fleet.runner("fileserver.update") is True
        assert fleet.returns("a", "cp.list_master", "prefix=tree") == {"a": ["tree/new", "tree/old"]}
        fleet.master.kill()
        fleet.master.start()
        (fleet.out / "go").touch()
        job.communicate()
    assert ((fleet.out / "file").read_text(), os.listdir(fleet.out / "tree")) == ("old", ["old"])
    minion.call("state.apply", "app", "queue=True")
    assert (fleet.out / "file").read_text() == "new"


def test_the_master_fetches_by_the_clock_and_on_request(fleet, repo, other):
    repo.commit({"which": "old"})
    other.commit(pillar_files(which="old"))
    pillar = f"master {other.url}"
    options = with_gitfs(repo, gitfs_update_interval=0.1, fileserver_events=True, ext_pillar=[{"git": [pillar]}])
    [minion] = fleet.start("a", **options)
    events = fleet.listen()
    assert minion.call("pillar.get", "which") == "old"
    repo.commit({"which": "new"})
    wait_for(lambda: any(event["changed"] for event in events.tagged("salt/fileserver/gitfs/update")))
    assert minion.call("cp.get_file_str", "salt://which") == "new"
    other.commit(pillar_files(which="new"))
    assert [fleet.runner("git_pillar.update") for _ in range(2)] == [{pillar: True}, {pillar: None}]
    assert minion.call("pillar.get", "which") == "new"

    assert list(fleet.runner("fileserver.lock")) == ["locked"]
    repo.commit({"later": ""}, "dev")
    assert (fleet.runner("fileserver.update"), fleet.runner("fileserver.envs")) == (False, ["base"])
    assert list(fleet.runner("fileserver.clear_lock")) == ["cleared"]
    wait_for(lambda: fleet.runner("fileserver.file_list", "dev", "backend=git") == ["later", "which"])


def test_a_silent_remote_holds_up_nothing(fleet, repo):
    repo.commit({"which": "git"})
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"git://127.0.0.1:{silent.getsockname()[1]}/pillar"
        options = with_gitfs(repo, ext_pillar=[{"git": [url]}], http_connect_timeout=1)
        fleet.start(**options)
        minion = fleet.add_minion("a")
        assert minion.call("cp.get_file_str", "salt://which") == "git"
        assert "Failed to load ext_pillar git" in minion.call("pillar.items")["_errors"][0]
        assert "it has not answered in time" in fleet.master.log()


def test_a_push_is_rolled_out_in_batches_until_a_minion_fails(fleet, repo):
    def release(version, breaks):
        return {
            "app.sls": f"""
                check: test.{{{{ 'fail' if grains.id == '{breaks}' else 'succeed' }}}}_without_changes
                {fleet.out}/{{{{ grains.id }}}}: {{file.managed: [contents: {version}, require: [check]]}}
            """
        }

    def deploy():
        status = fleet.master.run("brine-run", "state.orchestrate", "deploy").returncode
        return status, [path.read_text().strip() for path in sorted(fleet.out.iterdir())]

    steps = """
        fileserver.update: salt.runner
        roll: {salt.state: [tgt: 'web*', sls: app, batch: 2, failhard: True, require: [fileserver.update]]}
    """
    remote = fleet.root / "remote.git"
    repo.commit({"deploy.sls": steps} | release("v1", None))
    repo.git("clone", "-q", "--bare", ".", remote)
    fleet.start(*(f"web{number}" for number in range(6)), fileserver_backend=["gitfs"], gitfs_remotes=[str(remote)])
    assert deploy() == (0, ["v1"] * 6)
    repo.commit(release("v2", "web2"))
    repo.git("push", "-q", remote, "master")
    status, versions = deploy()
    assert (status, versions[:3], versions[5]) == (1, ["v2", "v2", "v1"], "v1")


def test_brine_check_reads_the_remotes(site, repo):
    repo.commit({"top.sls": "base: {'*': [app]}", "app.sls": "x: test.nop\ny: test.nope"})
    site.write("etc/master", yaml.safe_dump(with_gitfs(repo)))
    grains = site.write("grains.json", json.dumps({"a": {}, "b": {}}))
    command = [CHECKOUT / "build/bin/brine-check", "-c", site.root / "etc", "-g", grains, "--format=json"]
    [finding] = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)["findings"]
    assert (Path(finding["file"]).name, finding["line"], finding["minions"]) == ("app.sls", 2, ["a", "b"])


def test_brine_ssh_fetches_for_itself(site, repo):
    site.write("etc/master", yaml.safe_dump(with_gitfs(repo, root_dir=str(site.root))))
    site.write("etc/roster", "{}")
    listing = [CHECKOUT / "build/bin/brine-run", "-c", site.root / "etc", "--out=json", "fileserver.envs"]
    for branch in ("master", "dev"):
        repo.commit({"which": branch}, branch)
        subprocess.run([CHECKOUT / "build/bin/brine-ssh", "-c", site.root / "etc", "*", "test.ping"], check=False)
        envs = json.loads(subprocess.check_output(listing))
    assert envs == ["base", "dev"]


def test_brine_check_reads_git_pillar(site, repo):
    repo.commit(pillar_files(port=80))
    site.write("etc/master", yaml.safe_dump(site.config | {"ext_pillar": [{"git": [f"master {repo.url}"]}]}))
    site.write("salt/top.sls", "base: {'*': [app]}")
    site.write("salt/app.sls", "port-{{ pillar.port }}: test.nop")
    command = [CHECKOUT / "build/bin/brine-check", "-c", site.root / "etc", "-g", site.write("grains.yaml", "a: {}")]
    assert json.loads(subprocess.check_output([*command, "--format=json"]))["findings"] == []
