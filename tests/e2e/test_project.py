"""The example site, the packages and the generated reference."""

import subprocess
from pathlib import Path

from conftest import CHECKOUT, wait_for

FIRST_SITE = {
    "/etc/salt/minion": "master: 127.0.0.1\nid: web1",
    "/srv/pillar/top.sls": "base: {'*': [site]}",
    "/srv/pillar/site.sls": "greeting: Managed by Brine",
    "/srv/salt/top.sls": "base: {'*': [motd]}",
    "/srv/salt/motd.sls": "/etc/motd: {file.managed: [contents_pillar: greeting]}",
}


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True, cwd="/").stdout


def assert_demo_converges(demo, program):
    dry, real, again = run(demo, program).split("==> ")[1:4]
    assert "Succeeded: 6 (unchanged=6, changed=6)" in dry
    assert "Succeeded: 6 (changed=6)" in real
    assert "Succeeded: 6\n" in again


def test_an_install_applies_the_example(tmp_path):
    run("cmake", "--install", CHECKOUT / "build", "--prefix", tmp_path)
    assert not (tmp_path / "bin/salt-call").exists()
    assert_demo_converges(tmp_path / "share/doc/brine/examples/demo", tmp_path / "bin/brine-call")


def test_the_packages_apply_the_example_under_salts_name(tmp_path):
    run("cpack", "--config", CHECKOUT / "build/CPackConfig.cmake", "-B", tmp_path)
    run("dpkg", "--install", *tmp_path.glob("*.deb"))
    assert_demo_converges("/usr/share/doc/brine/examples/demo", "/usr/bin/salt-call")
    assert list(Path("/usr/lib/brine").glob("agent-*"))

    # The steps of docs/fleet.md, with the daemons started as their units do.
    for unit in ("master", "minion"):
        run("systemd-analyze", "verify", f"/lib/systemd/system/brine-{unit}.service")
    for path, text in FIRST_SITE.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)
    try:
        run("brine-master", "--daemon")
        run("brine-minion", "--daemon")
        assert run("ps", "-o", "user=", "-p", Path("/run/salt-master.pid").read_text()) == "salt\n"
        wait_for(lambda: "accepted." in run("salt-key", "-y", "-a", "web1"))
        wait_for(lambda: "web1" in run("salt-run", "manage.present"))
        assert "Succeeded: 1 (changed=1)" in run("salt", "*", "state.apply")
    finally:
        subprocess.run(["pkill", "-f", "^brine-m"], check=False)
        run("dpkg", "--purge", "brine-salt-names", "brine-api", "brine-master", "brine-minion", "brine")
        run("rm", "-r", "/etc/salt", "/srv/salt", "/srv/pillar")


def test_the_fleet_demo_builds_a_config_from_the_mine():
    output = run(CHECKOUT / "examples/fleet-demo", CHECKOUT / "build/bin")
    assert "server web1 127.0.0.1:8080" in output


def test_the_reference_is_current(tmp_path):
    def pages(folder):
        return {page.relative_to(folder): page.read_text() for page in folder.rglob("*.md")}

    run(CHECKOUT / "tools/write-reference", CHECKOUT / "build/bin/brine-run", tmp_path)
    assert pages(tmp_path) == pages(CHECKOUT / "docs/reference"), "run `make reference`"
