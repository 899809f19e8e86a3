"""Brine with real Salt daemons, by the steps of docs/migrating.md. BRINE_SALTS lists Salt's virtual environments.

A Salt daemon takes seconds to start, so the tests of one version share a fleet, and each leaves it whole.
"""

import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from conftest import wait_for

from fleet import Fleet

SALTS = [Path(folder).expanduser().absolute() / "bin" for folder in os.environ["BRINE_SALTS"].split()]
EVERYONE = ["new", "old1", "old2"]
FILES = {
    "pillar/top.sls": "base: {'*': [site]}",
    "pillar/site.sls": "name: {{ grains.id }}\ndb_password: correct-horse-{{ grains.id }}",
    "salt/top.sls": "base: {'*': [motd]}",
    "salt/motd.sls": """
        {{ opts.root_dir }}/motd:
          file.managed: [source: 'salt://motd.jinja', template: jinja]
        """,
    "salt/motd.jinja": "{{ pillar.name }} knows {{ salt['mine.get']('*', 'role') | sort | join(' ') }}\n",
    "salt/tree.sls": """
        {{ opts.root_dir }}/tree:
          file.recurse: [source: 'salt://tree', file_mode: keep, include_empty: true, keep_symlinks: true]
        """,
    "salt/tree/bin/run": "#!/bin/sh\n",
    "salt/tree/empty.txt": "",
    "salt/tree2/other": "",
    "salt/_modules/site.py": "def double(number):\n    return 2 * number\n",
}


class Site(Fleet):
    """A Salt master with three Salt minions, of which `new` is about to be swapped."""

    def __init__(self, root, keys, salt):
        super().__init__(root, keys)
        self.salt = salt
        self.version = subprocess.check_output([salt / "salt", "--version"], text=True).split()[1]
        for path, text in FILES.items():
            self.write(path, text)
        (root / "salt/tree/bin/run").chmod(0o750)
        (root / "salt/tree/nothing").mkdir()
        (root / "salt/tree/link").symlink_to("bin/run")
        (root / "salt/tree/bytes").write_bytes(bytes(range(256)))
        quick = {"enable_fqdns_grains": False, "enable_gpu_grains": False}
        self.master = self.add_master(
            auto_accept=False,
            worker_threads=3,
            loop_interval=1,
            timeout=30,
            fileserver_list_cache_time=0,
            file_recv=True,
            allow_minion_key_revoke=True,
            peer={".*": ["test.echo$"]},
            peer_run={".*": ["test.arg$"]},
            **quick,
        )
        for path in list(self.master.pki.iterdir()):
            path.unlink()  # Salt lays out its own.
        self.minions = {
            name: self.add_minion(
                name,
                acceptance_wait_time=1,
                random_reauth_delay=1,
                grains={"role": f"{name}-role"},
                mine_functions={"role": {"mine_function": "test.echo", "text": name}},
                **quick,
            )
            for name in EVERYONE
        }
        for node in self.nodes:
            node.salt = salt

    def keys(self):
        return {
            path.name: path.read_text() for path in self.master.pki.glob("minions*/*") if "tls" not in path.parts[-2]
        }

    def wait_for_answers(self, *names):
        ping = ("-t", "3", "-L", ",".join(names), "test.ping")
        wait_for(lambda: self.brine("--out=txt", *ping).stdout.count(": True") == len(names), 90)

    def use_master(self, salt):
        if self.master.salt == salt:
            return
        if salt:
            assert self.runner("manage.allow_salt") == {"new": True}
        self.master.swap(salt)
        self.wait_for_answers(*EVERYONE)

    def accept_again(self, name):
        wait_for((self.master.pki / "minions_pre" / name).exists, 60)
        self.key("-a", name)
        self.wait_for_answers(name)

    def one(self, name, *words):
        return self.returns(name, *words)[name]

    def cached(self, name, path):
        return Path(self.one(name, "cp.cache_file", f"salt://{path}"))


@pytest.fixture(scope="module", params=SALTS, ids=lambda folder: folder.parent.name)
def salt_site(request, tmp_path_factory, spare_keys):
    site = Site(tmp_path_factory.mktemp("site"), spare_keys, request.param)
    try:
        site.master.start()
        site.minions["new"].salt = None
        for minion in site.minions.values():
            minion.start()
        wait_for(lambda: len(list(site.master.pki.glob("minions_pre/*"))) == len(EVERYONE), 180)
        site.key("-A")
        site.wait_for_answers(*EVERYONE)
        yield site
    finally:
        for node in site.nodes:
            node.kill()


def test_checking_the_tree_and_comparing_dry_runs(salt_site):
    site, minion = salt_site, salt_site.minions["old1"]
    grains = site.write("grains.yaml", site.master.run("brine-run", "cache.grains", "*", "--out=yaml").stdout)
    with site.master.running(None):
        checked = site.master.run("brine-check", "--grains", grains)
    assert checked.returncode == 0, checked.stdout

    def dry_run():
        results = minion.call("state.apply", "test=True")
        return {key: (result["result"], result["changes"]) for key, result in results.items()}

    salts = dry_run()
    with minion.running(None):
        assert dry_run() == salts
    assert [result for result, _ in salts.values()] == [None]
    site.wait_for_answers("old1")


def test_a_minion_that_insists_on_tls_does_salts_master_no_harm(salt_site):
    strict = salt_site.add_minion("strict", salt_channel=False)
    for _ in range(20):
        assert "Cannot reach the master" in strict.run("brine-call", "pillar.items").stderr
    salt_site.wait_for_answers(*EVERYONE)


def test_swapping_the_master_and_going_back(salt_site):
    site, keys = salt_site, salt_site.keys()
    for salt in (site.salt, None, site.salt):
        site.use_master(salt)
        wait_for(lambda: sorted(site.runner("mine.get", "*", "role")) == EVERYONE, 60)
        for minion in site.minions.values():
            (minion.root / "motd").unlink(missing_ok=True)
        returns = site.returns("*", "state.apply")
        assert {name: [state["result"] for state in returns[name].values()] for name in returns} == {
            name: [True] for name in EVERYONE
        }
        for name, minion in site.minions.items():
            assert (minion.root / "motd").read_text() == f"{name} knows new old1 old2\n"
        assert site.keys() == keys


@pytest.mark.parametrize("master", ["salt-master", "brine-master"], scope="class")
class TestBothDirections:
    """`name` is the minion that is of the other kind than the master."""

    @pytest.fixture(scope="class")
    @staticmethod
    def site(salt_site, master):
        salt_site.use_master(salt_site.salt if master == "salt-master" else None)
        return salt_site

    @pytest.fixture
    def name(self, site):
        return "new" if site.master.salt else "old1"

    def test_jobs(self, site, name):
        echoed = site.one(name, "test.arg", "1", "é", "[a, {2: 0.5}]", "key=word")
        assert (echoed["args"], echoed["kwargs"]["key"]) == ([1, "é", ["a", {"2": 0.5}]], "word")
        assert site.one(name, "test.echo,test.true", "a", ",") == {"test.echo": "a", "test.true": True}
        assert site.brine(name, "cmd.run", "exit 3").returncode != 0

    def test_a_job_that_outlasts_the_timeout(self, site, name):
        assert site.returns("-t", "3", name, "test.sleep", "8") == {name: True}

    def test_the_job_store(self, site):
        job_id = site.send("*", "test.echo", "kept")
        wait_for(lambda: site.runner("jobs.lookup_jid", job_id) == dict.fromkeys(EVERYONE, "kept"), 60)

    def test_targets(self, site, name):
        for number, target in enumerate([("-G", f"role:{name}-role"), ("-C", f"I@name:{name} and not L@old2")]):
            site.brine(*target, "cmd.run", "template=jinja", f"touch {site.out}/{name}.{number}.{{{{ grains.id }}}}")
        site.wait_for_answers(*EVERYONE)
        assert sorted(path.name for path in site.out.glob(f"{name}.*")) == [f"{name}.0.{name}", f"{name}.1.{name}"]

    def test_pillar_and_its_secrets(self, site, name):
        site.write("pillar/site.sls", FILES["pillar/site.sls"] + f"\nfresh: for {name}")
        site.write("salt/show.sls", "show: {test.configurable_test_state: [comment: '{{ pillar | join(\" \") }}']}")
        [state] = site.one(name, "state.apply", "show", "pillar={given: 1}").values()
        assert {"name", "fresh", "given"} <= set(state["comment"].split())
        secret = site.write("secret", f"it is correct-horse-{name}")
        site.write("salt/leak.sls", f"leak-{{{{ pillar.name }}}}: {{cmd.run: [name: cat {secret}]}}")
        [state] = site.one(name, "state.apply", "leak").values()
        assert state["changes"]["stdout"] == "it is **********"

    def test_files(self, site, name):
        assert [state["result"] for state in site.one(name, "state.apply", "tree").values()] == [True]
        tree = site.minions[name].root / "tree"
        found = sorted(str(path.relative_to(tree)) for path in tree.rglob("*"))
        assert found == ["bin", "bin/run", "bytes", "empty.txt", "link", "nothing"]
        assert (tree / "bin/run").stat().st_mode & 0o777 == 0o750
        assert (tree / "bytes").read_bytes() == bytes(range(256))
        assert os.readlink(tree / "link") == "bin/run"
        assert not site.one(name, "cp.cache_file", "salt://missing")

    def test_the_sites_modules(self, site, name):
        site.one(name, "saltutil.sync_modules")
        wait_for(lambda: site.one(name, "site.double", "21") == 42, 60)

    def test_a_file_of_100_megabytes(self, site, name):
        large = site.root / "salt/large"
        large.write_bytes(os.urandom(1 << 20) * 100)
        copy = site.cached(name, "large")
        assert hashlib.sha256(copy.read_bytes()).digest() == hashlib.sha256(large.read_bytes()).digest()
        copy.unlink()
        large.unlink()

    def test_an_upload(self, site, name):
        pushed = site.root / "pushed"
        pushed.write_bytes(os.urandom(1_200_000))
        assert site.one(name, "cp.push", pushed) is True
        assert Path(f"{site.master.root}/var/cache/salt/master/minions/{name}/files/{pushed}").read_bytes() == (
            pushed.read_bytes()
        )

    def test_the_mine(self, site, name):
        site.one(name, "mine.send", "few", "mine_function=test.echo", "text=hush", "allow_tgt=old2")
        wait_for(
            lambda: site.returns("*", "mine.get", name, "few") == {"new": {}, "old1": {}, "old2": {name: "hush"}}, 60
        )
        assert site.one(name, "mine.get", "*", "role") == {each: each for each in EVERYONE}
        site.one(name, "mine.delete", "few")
        wait_for(lambda: site.one("old2", "mine.get", name, "few") == {}, 60)

    def test_peer_calls(self, site, name):
        assert site.one(name, "publish.publish", "*", "test.echo", "hi", "timeout=30") == dict.fromkeys(EVERYONE, "hi")
        assert site.one(name, "publish.runner", "test.arg", "[1]")["args"] == [1]
        site.one(name, "publish.publish", "*", "cmd.run", f"touch {site.out}/denied")
        assert not (site.out / "denied").exists()

    def test_events(self, site, name):
        events = site.listen()
        site.one(name, "event.send", "site/news", "{level: 3}")
        event = events.first("site/news")
        events.process.kill()
        assert (event["id"], event["data"]["level"]) == (name, 3)

    def test_a_call_on_the_minion(self, site, name):
        assert site.minions[name].call("cp.get_file_str", "salt://tree/bin/run") == "#!/bin/sh\n"
        jobs = site.runner("jobs.list_jobs").values()
        assert ("cp.get_file_str", name) in [(job["Function"], job["Target"]) for job in jobs]

    def test_a_rotated_key(self, site, name):
        events = site.listen()
        site.key("-d", "old2")

        def has_signed_in_again():
            site.wait_for_answers(name)
            return name in [event["id"] for event in events.tagged("salt/auth")]

        wait_for(has_signed_in_again, 120)
        events.process.kill()
        site.accept_again("old2")

    def test_revoking_ones_own_key(self, site, name):
        site.send(name, "saltutil.revoke_auth")
        site.accept_again(name)

    def test_a_restart_of_the_minion(self, site, name):
        events = site.listen()
        site.minions[name].swap(site.minions[name].salt)
        wait_for(lambda: events.tagged(f"salt/minion/{name}/start"), 120)
        events.process.kill()
        site.wait_for_answers(name)

    def test_a_restart_of_the_master(self, site, name):
        done = site.out / f"go-on-{name}"
        job_id = site.send(name, "cmd.run", f"touch {done}.began; until test -e {done}; do sleep 0.2; done; echo late")
        wait_for(Path(f"{done}.began").exists, 60)
        site.master.swap(site.master.salt)
        site.wait_for_answers(*EVERYONE)
        done.touch()
        wait_for(lambda: site.runner("jobs.lookup_jid", job_id) == {name: "late"}, 60)
        assert site.returns("-I", f"name:{name}", "test.ping").get(name) is True


def test_versions(salt_site):
    salt_site.use_master(None)
    channels = salt_site.runner("manage.versions")["Channels"]
    assert channels["old1"] == channels["old2"] == f"Salt {salt_site.version} over ZeroMQ"
    assert channels["new"].startswith("Brine ")
    assert channels["new"].endswith(" over TLS")


def test_swapping_a_minion_and_going_back(salt_site):
    site, minion, keys = salt_site, salt_site.minions["old2"], salt_site.keys()
    site.use_master(None)
    minion.swap(None)
    site.wait_for_answers("old2")
    minion.swap(site.salt)
    wait_for(lambda: "Refused old2 on Salt's channel" in site.master.log(), 120)
    assert "old2" not in site.runner("manage.present")
    site.runner("manage.allow_salt", "old2")
    site.wait_for_answers("old2")
    assert site.keys() == keys


@pytest.fixture
def fleet(spare_keys):
    """In a folder whose path is short enough for Salt's sockets."""
    fleet = Fleet(Path(tempfile.mkdtemp()), spare_keys)
    yield fleet
    for node in fleet.nodes:
        node.kill()


@pytest.mark.parametrize("is_salts_master", [True, False], ids=["salt-master", "brine-master"])
@pytest.mark.parametrize("salt", SALTS, ids=lambda folder: folder.parent.name)
def test_strict(fleet, salt, is_salts_master):
    """The options that change the protocol, and other ports."""
    both = {"zmq_filtering": True, "signing_algorithm": "PKCS1v15-SHA224", "enable_fqdns_grains": False}
    fleet.master = fleet.add_master(
        ret_port=5506,
        publish_port=5505,
        master_sign_pubkey=True,
        require_minion_sign_messages=True,
        drop_messages_signature_fail=True,
        publish_signing_algorithm="PKCS1v15-SHA224",
        **both,
    )
    minion = fleet.add_minion(
        "strict",
        master_port=5506,
        encryption_algorithm="OAEP-SHA224",
        verify_master_pubkey_sign=True,
        sign_pub_messages=True,
        minion_sign_messages=True,
        acceptance_wait_time=1,
        **both,
    )
    signer = fleet.spare_keys.pop()
    for folder, suffix in [(fleet.master.pki, ".pem"), (fleet.master.pki, ".pub"), (minion.pki, ".pub")]:
        (folder / f"master_sign{suffix}").write_bytes(signer.with_suffix(suffix).read_bytes())
    (fleet.master if is_salts_master else minion).salt = salt
    minion.configure(master_finger=fleet.master.data("brine-key", "-F")["local"]["master.pub"])
    fleet.master.start()
    minion.start()
    try:
        wait_for(lambda: "True" in fleet.brine("-t", "3", "strict", "test.ping").stdout, 90)
    finally:
        print(fleet.master.log(), minion.log())


@pytest.mark.parametrize("salt", SALTS, ids=lambda folder: folder.parent.name)
def test_a_scheduled_job_returns_to_salts_master(fleet, salt):
    fleet.master = fleet.add_master(ret_port=5506, publish_port=5505, enable_fqdns_grains=False, worker_threads=3)
    fleet.master.swap(salt)
    schedule = {"greet": {"function": "test.echo", "args": ["hi"], "hours": 1}}
    fleet.add_minion("a", master_port=5506, acceptance_wait_time=1, schedule=schedule).start()
    wait_for(lambda: fleet.runner("jobs.list_jobs", "search_function=test.echo"), 90)
    [(job_id, job)] = fleet.runner("jobs.list_jobs", "search_function=test.echo").items()
    assert (job["Arguments"], job["Target"]) == (["hi"], "a")
    assert fleet.runner("jobs.lookup_jid", job_id) == {"a": "hi"}


@pytest.mark.parametrize("salt", SALTS, ids=lambda folder: folder.parent.name)
def test_salts_minion_applies_states_from_git(fleet, salt):
    repository = fleet.write("git/app.sls", f"{fleet.out}/file: {{file.managed: [source: 'salt://app.sls']}}").parent
    for step in ("init -qb master", "add .", "-c user.name=a -c user.email=a@example.test commit -qm app"):
        subprocess.run(["git", "-C", repository, *step.split()], check=True)
    fleet.start(ret_port=5506, publish_port=5505, fileserver_backend=["gitfs"], gitfs_remotes=[str(repository)])
    minion = fleet.add_minion("a", master_port=5506, enable_fqdns_grains=False)
    minion.salt = salt
    minion.call("state.apply", "app")
    assert (fleet.out / "file").read_text() == (repository / "app.sls").read_text()


def pausing_repository(fleet):
    """Starts a master on a repository whose states wait for the file `gate`. Returns a way to commit."""

    def commit(text):
        fleet.write("git/text", text)
        for step in ("init -qb master", "add .", "-c user.name=a -c user.email=a@example.test commit -qm app"):
            subprocess.run(["git", "-C", fleet.root / "git", *step.split()], check=True)

    states = f"""
        pause: {{cmd.run: [name: 'touch started; until [ -e gate ]; do sleep 0.1; done', cwd: {fleet.out}]}}
        {fleet.out}/file: {{file.managed: [source: 'salt://text']}}
    """
    repository = fleet.write("git/app.sls", states).parent
    commit("old")
    fleet.start(ret_port=5506, publish_port=5505, fileserver_backend=["gitfs"], gitfs_remotes=[str(repository)])
    return commit


@pytest.mark.parametrize("salt", SALTS, ids=lambda folder: folder.parent.name)
@pytest.mark.parametrize("starter", ["master", "minion"])
def test_a_state_job_on_salts_minion_reads_one_commit(fleet, salt, starter):
    commit = pausing_repository(fleet)
    minion = fleet.add_minion("a", master_port=5506, enable_fqdns_grains=False)
    minion.salt = salt
    fleet.join(minion)
    own = minion.command("brine-call", "state.apply", "app")
    with fleet.in_background("a", "state.apply", "app") if starter == "master" else subprocess.Popen(own):
        wait_for((fleet.out / "started").exists, 60)
        commit("new")
        fleet.runner("fileserver.update")
        (fleet.out / "gate").touch()
    assert (fleet.out / "file").read_text() == "old"
    assert minion.call("cp.get_file_str", "salt://text") == "new"
    fleet.brine("a", "state.apply", "app")
    assert (fleet.out / "file").read_text() == "new"


@pytest.mark.parametrize("salt", SALTS, ids=lambda folder: folder.parent.name)
@pytest.mark.parametrize("multiprocessing", [True, False])
def test_a_scheduled_run_on_salts_minion_reads_one_commit(fleet, salt, multiprocessing):
    commit = pausing_repository(fleet)
    once = {"function": "state.apply", "args": ["app"], "hours": 1, "run_on_start": True}
    poll = {"function": "cp.get_file", "args": ["salt://text", str(fleet.out / "polled")], "seconds": 1}
    options = {"schedule": {"once": once, "poll": poll}, "multiprocessing": multiprocessing}
    minion = fleet.add_minion("a", master_port=5506, enable_fqdns_grains=False, **options)
    minion.salt = salt
    minion.start()
    wait_for((fleet.out / "started").exists, 60)
    commit("new")
    fleet.runner("fileserver.update")
    (fleet.out / "gate").touch()
    wait_for(lambda: (fleet.out / "polled").exists() and (fleet.out / "polled").read_text() == "new", 30)
    assert (fleet.out / "file").read_text() == "old"
