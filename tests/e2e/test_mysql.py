"""The mysql module and states, against a real MariaDB."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from conftest import wait_for

AWKWARD = "o'd `na\"me\\ %"


class Server:
    def __init__(self, folder):
        self.socket = folder / "socket"

    def run(self, statement, *options):
        command = ["mariadb", "--no-defaults", f"--socket={self.socket}", *options, "-Nre", statement]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def sql(self, statement):
        done = self.run(statement)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def admits(self, user, password):
        return self.run("DO 0", f"--user={user}", f"--password={password}").returncode == 0


@pytest.fixture(scope="module")
def server():
    folder = Path(tempfile.mkdtemp())
    shutil.chown(folder, "mysql")
    options = ["--no-defaults", "--user=mysql", f"--datadir={folder}/data", "--innodb-log-file-size=4M"]
    subprocess.run(["mariadb-install-db", *options, "--skip-test-db"], check=True, capture_output=True)
    server = Server(folder)
    with subprocess.Popen(["/usr/sbin/mariadbd", *options, f"--socket={server.socket}", "--skip-networking"]) as daemon:
        wait_for(lambda: server.run("DO 0").returncode == 0, 60)
        yield server
        daemon.kill()


@pytest.fixture
def site(site, server):
    site.configure(**{"mysql.unix_socket": str(server.socket)})
    return site


def test_a_user_is_created_changed_and_dropped(site, server):
    preview, applied = site.converge("mysql_user.present", AWKWARD, password="it's\\1", allow_passwordless=True)
    assert preview["comment"] == f"User {AWKWARD}@localhost is set to be added"
    assert applied["changes"] == {AWKWARD: "Present"}
    assert server.admits(AWKWARD, "it's\\1")
    assert not server.admits(AWKWARD, "")
    hashed = server.sql("SELECT PASSWORD('two')")
    assert site.converge("mysql_user.present", AWKWARD, password_hash=hashed)[1]["changes"] == {AWKWARD: "Updated"}
    assert server.admits(AWKWARD, "two")
    assert "Either password or" in site.state("mysql_user.present", AWKWARD)["comment"]
    site.converge("mysql_user.present", AWKWARD, allow_passwordless=True)
    assert server.admits(AWKWARD, "")
    site.converge("mysql_user.present", AWKWARD, unix_socket=True)
    assert not server.admits(AWKWARD, "")
    assert site.converge("mysql_user.absent", AWKWARD)[1]["changes"] == {AWKWARD: "Absent"}


def test_an_account_sets_its_own_password(site, server):
    server.sql("GRANT ALL ON *.* TO admin@localhost IDENTIFIED BY 'old'")
    defaults = site.write("my.cnf", f"[client]\nuser=admin\npassword=old\nsocket={server.socket}\n")
    site.converge("mysql_user.present", "admin", password="new", connection_default_file=defaults)
    refused = site.state("mysql_database.absent", "any", connection_default_file=defaults)
    assert (refused["result"], refused["comment"][:31]) == (False, "MySQL Error 1045: Access denied")


def test_a_database(site, server):
    server.sql("CREATE DATABASE aXb")
    assert site.converge("mysql_database.present", "a_b", character_set="latin1")[1]["changes"] == {"a_b": "Present"}
    applied = site.converge("mysql_database.present", "a_b", character_set="utf8")[1]
    assert applied["changes"]["character_set"] == {"before": "latin1", "now": "utf8mb3"}
    site.converge("mysql_database.absent", "a_b")
    assert site.state("mysql_database.absent", "mysql")["result"] is False


@pytest.mark.parametrize(
    ("grant", "shown"),
    [
        ({"grant": "select,insert", "database": "my_app.*"}, "GRANT SELECT, INSERT ON `my\\_app`.*"),
        ({"grant": "all", "database": "my_app.t", "grant_option": True}, "WITH GRANT OPTION"),
        ({"grant": "SELECT (a, B)", "database": "my_app.t"}, "`a`"),
        ({"grant": "replication client", "database": "*.*"}, "BINLOG MONITOR"),
        ({"grant": "drop", "database": "`my%`.*", "escape": False}, "GRANT DROP ON `my%`.*"),
    ],
)
def test_grants(site, server, grant, shown):
    server.sql(
        "CREATE OR REPLACE USER app@localhost; CREATE OR REPLACE DATABASE my_app; CREATE TABLE my_app.t (a int, b int)"
    )
    assert site.converge("mysql_grants.present", "g", user="app", **grant)[1]["changes"] == {"g": "Present"}
    assert shown in server.sql("SHOW GRANTS FOR app@localhost")
    assert site.converge("mysql_grants.absent", "g", user="app", **grant)[1]["changes"] == {"g": "Absent"}
    assert site.call("mysql.user_grants", "app") == ["GRANT USAGE ON *.* TO `app`@`localhost`"]


def test_revoke_first_and_bad_grants(site, server):
    server.sql("CREATE USER old@localhost; GRANT DROP ON d.* TO old@localhost")
    grant = {"user": "old", "database": "d.*"}
    site.converge("mysql_grants.present", "g", grant="select", revoke_first=True, ssl_option=[{"SSL": True}], **grant)
    assert site.call("mysql.user_grants", "old") == [
        "GRANT USAGE ON *.* TO `old`@`localhost` REQUIRE SSL",
        "GRANT SELECT ON `d`.* TO `old`@`localhost`",
    ]
    assert "Invalid grant" in site.state("mysql_grants.present", "g", grant="select; drop", **grant)["comment"]
    assert "no account" in site.state("mysql_grants.present", "g", grant="all", user="x", database="d.*")["comment"]


def test_scripts_and_queries(site, server):
    server.sql("CREATE DATABASE q")
    script = """
        -- it's a comment;
        CREATE TABLE t (x text); SET @v = 'a;\\'b';
        DELIMITER //
        CREATE PROCEDURE p() BEGIN INSERT INTO t VALUES (@v); /* ; */ END//
        DELIMITER ;
        CALL p();
        SELECT x FROM t
        # the end
    """
    site.write("salt/setup.sql", script)
    once = {"database": "q", "overwrite": False}
    site.converge("mysql_query.run_file", "s", query_file="salt://setup.sql", output=site.out / "result", **once)
    assert (site.out / "result").read_text() == "x:a;'b\n"
    site.converge("mysql_query.run", "r", query="SELECT 1 AS n, NULL AS z", output="grain", grain="g", key="k", **once)
    assert site.call("grains.get", "g:k:results") == [{"n": "1", "z": None}]
    assert "MySQL Error 1146" in site.state("mysql_query.run", "r", database="q", query="SELECT * FROM u")["comment"]
    assert site.call("mysql.db_tables", "q") == ["t"]
    assert site.call("mysql.db_check", "q")[0][0]["Msg_text"] == "OK"
    assert site.call("mysql.slave_lag") == -1


def test_reports_and_plugins(site):
    assert "MariaDB" in site.call("mysql.version")
    assert site.call("mysql.processlist")[0]["User"] == "root"
    assert site.call("mysql.plugin_add", "ed25519", soname="auth_ed25519")
    site.converge("mysql_user.present", "modern", password="secret", auth_plugin="ed25519")
    assert [site.call("mysql.verify_login", "modern", password) for password in ("secret", "other")] == [True, False]
    tokens = site.call("mysql.tokenize_grant", "GRANT SELECT (a), DROP ON `d`.* TO 'u'@'%'")
    assert tokens == {"user": "u", "host": "%", "grant": ["SELECT.a", "DROP"], "database": "`d`.*"}
