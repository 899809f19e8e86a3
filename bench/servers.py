"""What some states need: real servers, on Unix sockets or loopback, and disks and stand-ins that last as long."""

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from measure import PATIENCE, kill_family


@dataclass(frozen=True)
class Server:
    start: str  # A shell script, run in an empty folder, that stays in the foreground.
    probe: str  # One that succeeds once the server answers.
    options: dict[str, object] = field(default_factory=dict)  # How a minion finds it.
    clean_up: str = ""


PODMAN = "podman --root=$PWD/root --runroot=/run/bench --tmpdir=$PWD/tmp --storage-driver=vfs"
MARIADB = "--no-defaults --user=mysql --datadir=$PWD/data --innodb-flush-log-at-trx-commit=0"
SUPERVISOR = """
[supervisord]
[unix_http_server]
file=/run/supervisor.sock
[rpcinterface:supervisor]
supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface
[supervisorctl]
serverurl=unix:///run/supervisor.sock
[include]
files=/run/programs.conf
"""
RVM = """#!/bin/sh
case "$*" in
  list) echo "# rvm rubies"; echo "   ruby-3.2.2 [ x86_64 ]" ;;
  *"gemset list") echo "gemsets for ruby-3.2.2 (found in /usr/local/rvm/gems)"; echo "   app" ;;
esac
"""
SERVERS = {
    "PostgreSQL": Server(
        """install -d -o postgres /run/postgresql
        version=$(ls /usr/lib/postgresql | sort -n | tail -1)
        pg_createcluster -p 5544 -o fsync=off -o ssl=off -e UTF8 --locale=C $version bench -- --no-sync
        pg_ctlcluster --foreground $version bench start""",
        "pg_isready -p 5544",
        {"postgres.port": 5544},
    ),
    "MariaDB": Server(
        f"""chown mysql .; install -d -o mysql /run/mysqld
        mariadb-install-db {MARIADB} --skip-test-db
        mariadbd {MARIADB} --socket=/run/mysqld/bench --skip-networking""",
        "mariadb --no-defaults --socket=/run/mysqld/bench -e 'DO 0'",
        {"mysql.unix_socket": "/run/mysqld/bench", "mysql.user": "root"},
    ),
    "RabbitMQ": Server(
        """printf 'NODENAME=rabbit@localhost\\nNODE_IP_ADDRESS=127.0.0.1\\n' > /etc/rabbitmq/rabbitmq-env.conf
        echo '[rabbitmq_federation].' > /etc/rabbitmq/enabled_plugins
        cd /; runuser -u rabbitmq rabbitmq-server""",
        "rabbitmqctl await_startup",
    ),
    "Podman": Server(
        f"""touch file; tar cf files.tar file
        podman="{PODMAN} --cgroup-manager=cgroupfs --events-backend=file"
        $podman import --change=CMD=/file files.tar localhost/base:1
        $podman system service --time=0 unix:///run/bench.sock""",
        "test -S /run/bench.sock",
        {"docker.url": "unix:///run/bench.sock"},
    ),
    "supervisord": Server(
        f"echo '{SUPERVISOR}' > /etc/supervisor/supervisord.conf; supervisord -n -c /etc/supervisor/supervisord.conf",
        "supervisorctl pid",
    ),
    "firewalld": Server(
        """mkdir -p /run/dbus; dbus-daemon --system --nofork --nopidfile &
        until test -S /run/dbus/system_bus_socket; do sleep 0.1; done
        firewalld --nofork --nopid""",
        "firewall-cmd --state",
    ),
    "HTTP": Server(
        "echo up > index.html; /usr/bin/python3 -m http.server -b 127.0.0.1 14080",
        "curl --noproxy '*' http://127.0.0.1:14080",
    ),
    # A loop device that is detached while open goes when it is closed. LVM sees only these, and only writes metadata.
    "disks": Server(
        """truncate -s 64M lvm plain
        lvm=$(losetup --find --show lvm); exec 3< $lvm; losetup --detach $lvm
        plain=$(losetup --find --show plain); exec 4< $plain; losetup --detach $plain
        echo "devices { global_filter = ['a|^$lvm$|', 'a|^$plain$|', 'r|.*|'] use_devicesfile = 0 }
          global { activation = 0 }" > /etc/lvm/lvm.conf
        ln -s $lvm /run/disk-lvm && ln -s $plain /run/disk-plain && sleep infinity""",
        "test -e /run/disk-plain",
        clean_up="rm -f /run/disk-lvm /run/disk-plain",
    ),
    # The tools and the policy store are real, and the kernel's part is a stand-in.
    "SELinux": Server(
        """printf 'SELINUX=permissive\\nSELINUXTYPE=default\\n' > /etc/selinux/config
        mount -t tmpfs stand-in /sys/fs; mkdir /sys/fs/selinux; printf 0 > /sys/fs/selinux/enforce; sleep infinity""",
        "test -s /sys/fs/selinux/enforce",
        clean_up="umount /sys/fs",
    ),
    "rvm": Server(
        f"echo '{RVM}' > rvm; install -D rvm /usr/local/rvm/bin/rvm; sleep infinity",
        "test -x /usr/local/rvm/bin/rvm",
        clean_up="rm -r /usr/local/rvm",
    ),
}


@contextlib.contextmanager
def serving(name: str) -> Iterator[None]:
    server = SERVERS[name]
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryFile() as log,
        subprocess.Popen(server.start, shell=True, cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + PATIENCE
            while subprocess.run(server.probe, shell=True, capture_output=True, check=False).returncode != 0:
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise SystemExit(f"{name} did not start: {log.read()[-2000:].decode()}")
                time.sleep(0.2)
            yield
        finally:
            kill_family(process.pid)
            subprocess.run(server.clean_up, shell=True, check=True)
