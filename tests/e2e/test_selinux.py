"""SELinux's real tools on a real policy store. What needs SELinux in the kernel has a stand-in."""

from pathlib import Path

import pytest
from machine import output_of, set_aside, stand_in

pytestmark = pytest.mark.slow


def test_booleans(site):
    _, applied = site.converge(
        "selinux.boolean", "x", value=True, booleans=["httpd_can_sendmail", {"aide_mmap_files": "off"}], persist=True
    )
    assert applied["changes"] == {"httpd_can_sendmail": {"old": ["off", "off"], "new": ["on", "on"]}}
    assert applied["comment"].startswith("The following booleans were in the correct state: aide_mmap_files\n")
    assert site.state("selinux.boolean", "nonesuch", value=True)["result"] is False


def test_file_contexts(site):
    name = "/srv/web(/.*)?"
    _, applied = site.converge("selinux.fcontext_policy_present", name, sel_type="etc_t")
    assert applied["changes"] == {"old": {}, "new": {name: {"filetype": "all files", "sel_type": "etc_t"}}}
    site.converge("selinux.fcontext_policy_present", name, sel_type="var_t")
    site.converge("selinux.fcontext_policy_present", name, sel_type="<<none>>", filetype="s")
    assert site.state("selinux.fcontext_policy_absent", name, sel_type="etc_t")["changes"] == {}
    assert site.converge("selinux.fcontext_policy_absent", name)[1]["changes"]["old"][name]["sel_type"] == "var_t"
    assert site.call("selinux.fcontext_get_policy", name)["filetype"] == "socket"
    assert (
        "nonesuch_t is invalid" in site.state("selinux.fcontext_policy_present", "/x", sel_type="nonesuch_t")["comment"]
    )


def test_ports(site):
    assert site.converge("selinux.port_policy_present", "tcp/7777", sel_type="http_port_t")[1]["changes"]["old"] is None
    site.converge("selinux.port_policy_present", "x", protocol="tcp", port=7777, sel_type="ssh_port_t")
    assert site.call("selinux.port_get_policy", "tcp/7777")["sel_type"] == "ssh_port_t"
    site.converge("selinux.port_policy_absent", "tcp/7777")


def test_modules(site):
    arguments = {"install": True, "source": "salt://mine.cil"}
    site.write("salt/mine.cil", "(type first_t)\n")
    assert site.converge("selinux.module", "mine", **arguments)[1]["changes"] == {"mine": "installed"}
    site.write("salt/mine.cil", "(type second_t)\n")
    assert site.state("selinux.module_install", "salt://mine.cil", test=True)["result"] is None
    site.converge("selinux.module", "mine", module_state="Disabled")
    assert site.call("selinux.getsemod", "mine") == {"Enabled": False, "Version": None}
    site.converge("selinux.module", "mine", remove=True)


def test_mode(site):
    config, enforce = Path("/etc/selinux/config"), Path("/sys/fs/selinux/enforce")
    output_of("mount", "-t", "tmpfs", "stand-in", "/sys/fs")
    try:
        with set_aside(config):
            config.write_text("SELINUX=permissive\nSELINUXTYPE=default\n")
            assert "until the next boot" in site.state("selinux.mode", "enforcing")["comment"]
            site.write(enforce, "0")
            assert site.converge("selinux.mode", "enforcing")[1]["changes"] == {"old": "Permissive", "new": "Enforcing"}
            site.converge("selinux.mode", "disabled")
            assert (enforce.read_text(), config.read_text()) == ("0", "SELINUX=disabled\nSELINUXTYPE=default\n")
    finally:
        output_of("umount", "/sys/fs")


def test_relabelling(site, monkeypatch):
    done = site.root / "done"
    change = "/srv/a b from u:object_r:var_t:s0 to u:object_r:etc_t:s0"
    script = f"""
        [ -e {done} ] && exit
        case "$*" in *-n*) echo Would relabel {change} ;; *) touch {done}; echo Relabeled {change} ;; esac
    """
    calls = stand_in(site, monkeypatch, "restorecon", script)
    _, applied = site.converge("selinux.fcontext_policy_applied", "/srv", recursive=True)
    assert applied["changes"] == {"/srv/a b": {"old": {"sel_type": "var_t"}, "new": {"sel_type": "etc_t"}}}
    assert "restorecon -R -F -v /srv" in calls()


def test_booleans_are_aggregated(site):
    site.configure(state_aggregate=["selinux"])
    results = site.apply(
        """
        httpd_use_nfs: {selinux.boolean: [value: true, persist: true]}
        httpd_use_cifs: {selinux.boolean: [value: true, persist: true]}
        """
    )
    assert [sorted(result["changes"]) for result in results.values()] == [["httpd_use_cifs", "httpd_use_nfs"], []]
