"""brine-ssh beside salt-ssh, through Debian's sshd on loopback with its usual ciphers."""

import contextlib
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from fleet import seconds_of
from measure import Command, Programs, duration, print_heading, print_row, site_config, times, write_files

USER, PORT = "visitor", 2022
HOME = Path("/home", USER)
FORMULA = f"""
{{% from 'app/map.jinja' import app %}}
{{% for name in app.sites %}}
{HOME}/{{{{ pillar.product }}}}/{{{{ name }}}}.conf:
  file.managed: [source: 'salt://app/site.conf', template: jinja, makedirs: true, context: {{site: {{{{ name }}}} }}]
{{% endfor %}}
reload:
  cmd.run: [name: 'true', onchanges: [file: '*.conf']]
"""
FILES = {
    "salt/app/init.sls": FORMULA,
    "salt/app/map.jinja": "{% set app = salt['grains.filter_by']({'default': {}}, merge=salt['pillar.get']('app')) %}",
    "salt/app/site.conf": "server {{ site }} of {{ grains.id }} on {{ grains.os }}\n" * 30,
    "pillar/top.sls": "base: {'*': [app]}",
}
FIRST, FORMULA_RUN = "The first call, which sends the program", "A formula of 21 states, with nothing to change"
NEW_CONNECTION = "The same, with Brine making a new connection"
WANTED = {FORMULA_RUN: "20 ×"}


@contextlib.contextmanager
def server(keys: Path) -> Iterator[None]:
    subprocess.run(["useradd", "--create-home", "--shell=/bin/bash", "--password=*", USER], check=True)
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / name], check=True)
    write_files(HOME, {".ssh/authorized_keys": (keys / "user.pub").read_text()})
    config = f"ListenAddress 127.0.0.1:{PORT}\nHostKey {keys}/host\nPidFile none\nSubsystem sftp internal-sftp\n"
    write_files(keys, {"config": config, "known": f"[127.0.0.1]:{PORT} {(keys / 'host.pub').read_text()}"})
    Path("/run/sshd").mkdir(exist_ok=True)
    with subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", keys / "config"]) as sshd:
        time.sleep(0.5)
        try:
            yield
        finally:
            sshd.terminate()


def time_one(programs: Programs, product: str, keys: Path) -> dict[str, float]:
    root = keys / product
    target = {"host": "127.0.0.1", "port": PORT, "user": USER, "priv": str(keys / "user")}
    config = site_config(root, known_hosts_file=str(keys / "known"), ssh_minion_opts={"enable_fqdns_grains": False})
    pillar = {"product": product, "app": {"sites": [f"site{i}" for i in range(20)]}}
    write_files(
        root, FILES | {"master": config, "roster": json.dumps({"one": target}), "pillar/app.sls": json.dumps(pillar)}
    )
    send: Command = [programs.of(product, "-ssh"), "-c", root, "one"]
    started = time.perf_counter()
    subprocess.check_output([*send, "test.ping"])
    results = {FIRST: time.perf_counter() - started, "`test.ping`": seconds_of([*send, "test.ping"])}
    apply = [*send, "state.apply", "app"]
    subprocess.check_output(apply)
    assert len(list((HOME / product).iterdir())) == 20
    results[FORMULA_RUN] = seconds_of(apply)
    results[NEW_CONNECTION] = (
        results[FORMULA_RUN] if product == "Salt" else seconds_of([*apply, "--ssh-option=ControlPath=none"])
    )
    return results


def compare(programs: Programs) -> None:
    with tempfile.TemporaryDirectory() as folder, server(Path(folder)):
        own, salts = (time_one(programs, product, Path(folder)) for product in ("Brine", "Salt"))
    print_heading("Over SSH", "Brine", "Salt", "Brine's gain", "Wanted")
    for title, seconds in own.items():
        print_row(
            title, duration(seconds), duration(salts[title]), times(salts[title] / seconds), WANTED.get(title, "")
        )
