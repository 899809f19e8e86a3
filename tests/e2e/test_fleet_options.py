"""The less usual options of the fleet's programs, and the functions that manage its daemons and keys."""

import json
import shutil

import pytest
from conftest import wait_for


def test_a_runner_is_stored_and_can_run_in_the_background(fleet):
    fleet.start(runner_returns=True)
    assert fleet.runner("jobs.last_run").popitem()[1]["Function"] == "runner.manage.present"
    jid = fleet.master.run("brine-run", "--async", "test.sleep", "0.5").stdout.split()[-1]
    assert jid in [job["jid"] for job in fleet.runner("jobs.master")]
    wait_for(lambda: fleet.runner("jobs.lookup_jid", jid))
    [record] = fleet.runner("jobs.lookup_jid", jid).values()
    assert (record["fun"], record["return"], record["success"]) == ("runner.test.sleep", True, True)
    assert "is taken" in fleet.master.run("brine-run", f"--jid={jid}", "test.arg").stderr
    assert not fleet.runner("jobs.list_jobs", "search_function=runner.jobs.*")


def test_a_job_chooses_the_settings_of_its_returners(fleet):
    fleet.start()
    fleet.join(fleet.add_minion("a", **{"other.rawfile_json.filename": f"{fleet.out}/section"}))
    fleet.brine("--return=rawfile_json", "--return_config=other", "a", "test.echo", "one")
    fleet.brine("--return=rawfile_json", f"--return_kwargs={{filename: {fleet.out}/own}}", "a", "test.echo", "two")
    assert {file.name: json.loads(file.read_text())["return"] for file in fleet.out.iterdir()} == {
        "section": "one",
        "own": "two",
    }


def test_progress_and_executors(fleet):
    fleet.start("a", "b")
    done = fleet.brine(
        "--progress", "--out=json", "--module-executors=[splay]", "--executor-opts={splaytime: 0.1}", "*", "test.ping"
    )
    assert (json.loads(done.stdout), done.stderr.splitlines()[-1]) == ({"a": True, "b": True}, "2 of 2 minions")
    assert "executor 'sudo'" in fleet.returns("--module-executors=[sudo]", "a", "test.ping")["a"]


@pytest.mark.parametrize("is_precomputed", [False, True])
def test_a_signed_key_takes_the_place_of_the_pinned_one(fleet, is_precomputed):
    [minion] = fleet.start("a")
    master = fleet.master
    signer = fleet.spare_keys.pop()
    for ending in (".pem", ".pub"):
        shutil.copy(signer.with_suffix(ending), master.pki / f"master_sign{ending}")
    shutil.copy(master.pki / "master_sign.pub", minion.pki)
    minion.kill()
    minion.configure(verify_master_pubkey_sign=True)
    master.kill()
    new_key = fleet.spare_keys.pop()
    for ending in (".pem", ".pub"):
        shutil.copy(new_key.with_suffix(ending), master.pki / f"master{ending}")
    master.start()
    assert "is not signed" in minion.run("brine-call", "pillar.items").stderr

    master.kill()
    if is_precomputed:
        assert master.run("brine-key", "--gen-signature").returncode == 0
        (master.pki / "master_sign.pem").unlink()
    master.configure(master_sign_pubkey=True, master_use_pubkey_signature=is_precomputed)
    master.start()
    fleet.join(minion)
    assert (minion.pki / "minion_master.pub").read_text() == (master.pki / "master.pub").read_text()


def two_masters(fleet, **minion_options):
    first = fleet.add_master("first", peer={".*": ["test.ping"]})
    second = fleet.add_master("second", ret_port=4507)
    shutil.copy(first.pki / "master.pem", second.pki)
    return first, second, fleet.add_minion("a", master=["127.0.0.1:4506", "127.0.0.1:4507"], **minion_options)


def test_failback(fleet):
    first, second, minion = two_masters(
        fleet, master_type="failover", master_failback=True, master_failback_interval=0.1
    )
    fleet.master = second.start()
    fleet.join(minion)
    fleet.master = first.start()
    fleet.wait_until_present(minion)
    assert second.data("brine-run", "manage.present") == []


def test_a_peer_call_through_another_master(fleet):
    first, second, minion = two_masters(fleet, source_address="127.0.0.9")
    fleet.master = first.start()
    fleet.join(minion)
    assert fleet.runner("manage.present", "show_ip=True") == {"a": "127.0.0.9"}
    fleet.master = second.start()
    fleet.wait_until_present(minion)
    call = ("a", "publish.publish", "a", "test.ping")
    assert "Permission denied" in fleet.returns(*call)["a"]
    assert fleet.returns(*call, "via_master=127.0.0.1:4506") == {"a": {"a": True}}
    assert "Could not find match" in fleet.returns(*call, "via_master=other")["a"]


def test_pushing_files(fleet):
    [minion] = fleet.start("a", file_recv=True, file_recv_max_size=1)
    store = fleet.master.root / "var/cache/salt/master/minions/a/files"
    large = fleet.write("out/inner/large", "x" * 600_000)
    fleet.write("out/skipped", "")
    assert minion.call("cp.push_dir", fleet.out, "glob=l*", "upload_path=/to") is True
    assert [(file.name, file.stat().st_size) for file in store.rglob("*") if file.is_file()] == [("large", 600_000)]
    assert "cannot be the path" in minion.run("brine-call", "cp.push", large, "upload_path=../../b/files/x").stderr
    large.write_text("y" * (2 << 20))
    assert "file_recv_max_size" in minion.run("brine-call", "cp.push", large, "upload_path=to/inner/large").stderr
    assert (store / "to/inner/large").read_text() == "x" * 600_000


def test_pushing_and_pillar_on_demand_are_off_by_default(fleet):
    [minion] = fleet.start("a")
    assert "'file_recv' is off" in minion.run("brine-call", "cp.push", "/etc/hostname").stderr
    source = ("pillar.ext", "{cmd_yaml: 'echo k: v'}")
    assert "does not list 'cmd_yaml'" in minion.run("brine-call", *source).stderr
    fleet.master.kill()
    fleet.master.configure(on_demand_ext_pillar=["cmd_yaml"])
    fleet.master.start()
    assert minion.call(*source) == {"k": "v"}
    assert not fleet.runner("cache.pillar", "a")["a"]


def test_restarting_and_stopping_a_minion(fleet):
    [minion] = fleet.start("a")
    events = fleet.listen()
    minion.configure(colour="green")
    assert fleet.returns("a", "minion.restart")["a"]["retcode"] == 0
    events.first("salt/minion/a/start")
    assert fleet.returns("a", "config.get", "colour") == {"a": "green"}
    assert minion.call("--no-return-event", "minion.kill")["killed"] == minion.process.pid
    assert minion.process.wait() == 0


def test_a_minion_revokes_its_key(fleet):
    [minion] = fleet.start("a")
    events = fleet.listen()
    minion.call("saltutil.revoke_auth")
    assert events.first("salt/key")["act"] == "delete"


def test_all_keys_are_made_anew(fleet):
    [minion] = fleet.start("a")
    old = [(node.pki / f"{node.role}.pem").read_text() for node in (fleet.master, minion)]
    fleet.master.configure(auto_accept=False)
    fleet.master.kill()
    fleet.master.start()
    fleet.wait_until_present(minion)
    assert "Restart the master" in fleet.runner("manage.key_regen")
    fleet.master.kill()
    fleet.master.start()
    wait_for(lambda: "accepted." in fleet.key("-a", "a"), 30)
    fleet.wait_until_present(minion)
    assert not {(node.pki / f"{node.role}.pem").read_text() for node in (fleet.master, minion)} & set(old)


def test_a_minion_beside_its_master_calls_runners(fleet):
    [minion] = fleet.start("a")
    shutil.copy(fleet.master.root / "master", minion.root)
    assert minion.call("saltutil.runner", "test.arg", "arg=['1', '#x']", "k=[2]") == {
        "args": ["1", "#x"],
        "kwargs": {"k": [2]},
    }
    assert minion.call("saltutil.cmd", "a", "test.ping")["a"]["ret"] is True


def test_jobs_from_a_returner(fleet):
    fleet.write(
        "returners/kept.py",
        """
        def get_jids():
            return {"7": {"Function": "test.ping", "Target": "a"}}
        def get_load(jid):
            return {"fun": "test.ping", "Minions": ["a", "b"]}
        def get_jid(jid):
            return {"a": {"return": True}}
        """,
    )
    fleet.start(returner_dirs=[f"{fleet.root}/returners"])
    assert list(fleet.runner("jobs.list_jobs", "ext_source=kept")) == ["7"]
    assert fleet.runner("jobs.exit_success", "7", "ext_source=kept") == {"a": True, "b": False}


def test_docker_ports_from_the_mine(fleet):
    fleet.write(
        "salt/_modules/docker.py",
        """
        def ps():
            ports = [{"IP": "0.0.0.0", "PrivatePort": 80, "PublicPort": 8080}, {"PrivatePort": 443}]
            interfaces = {"eth0": {"inet": [{"address": "10.0.0.1"}]}, "eth1": {"inet": [{"address": "10.1.0.1"}]}}
            return {"host": {"interfaces": interfaces}, "c1": {"Image": "web", "Ports": ports}}
        """,
    )
    [minion] = fleet.start("a")
    minion.call("mine.send", "docker.ps")
    assert minion.call("mine.get_docker", "cidrs=10.1.0.0/16") == {"web": {"ipv4": {"80": ["10.1.0.1:8080"]}}}
    found = minion.call("mine.get_docker", "interfaces=eth0", "with_container_id=True")
    assert found["web"]["ipv4"]["80"] == [["10.0.0.1:8080", "c1"]]


def test_update_minion_keeps_variables_for_later_jobs(fleet):
    fleet.start("web")
    fleet.returns("web", "environ.setenv", "{KEPT: a}", "update_minion=True")
    fleet.returns("web", "environ.setenv", "{PASSING: b}")
    assert fleet.returns("web", "environ.item", "[KEPT, PASSING]") == {"web": {"KEPT": "a", "PASSING": ""}}
