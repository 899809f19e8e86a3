"""The postgres module and states, against a real server in a cluster of its own."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"))
VERSION = PROGRAMS.parent.name
PORT = 5544
AWKWARD = 'o\'d "na,me"\\;'


def sql(statement, database="postgres"):
    command = [PROGRAMS / "psql", "-p", str(PORT), "-XAtqc", statement, database]
    return subprocess.check_output(command, user="postgres", cwd="/", text=True).strip()


def logs_in(role, password):
    command = [PROGRAMS / "psql", "-h", "127.0.0.1", "-p", str(PORT), "-U", role, "-wc", "", "postgres"]
    return subprocess.run(command, env={"PGPASSWORD": password}, capture_output=True, check=False).returncode == 0


@pytest.fixture(scope="module")
def cluster():
    Path("/run/postgresql").mkdir(exist_ok=True)
    shutil.chown("/run/postgresql", "postgres")
    settings = ["-p", str(PORT), "-o", "fsync=off", "-o", "ssl=off", "-e", "UTF8", "--locale=C", "--start"]
    logins = ["--no-sync", "--auth-local=peer", "--auth-host=md5"]
    subprocess.run(["pg_createcluster", *settings, VERSION, "states", "--", *logins], check=True, capture_output=True)
    yield
    subprocess.run(["pg_dropcluster", "--stop", VERSION, "states"], check=True)


@pytest.fixture
def site(site, cluster):
    site.configure(**{"postgres.port": PORT, "postgres.bins_dir": str(PROGRAMS)})
    return site


@pytest.fixture
def folder():
    path = Path(tempfile.mkdtemp())
    shutil.chown(path, "postgres")
    return path


def test_a_user_is_created_changed_and_dropped(site):
    site.converge("postgres_group.present", "staff, all")
    preview, applied = site.converge("postgres_user.present", AWKWARD, createdb=True)
    assert preview["comment"] == f"User {AWKWARD} is set to be created"
    assert applied["changes"] == {AWKWARD: "Present"}
    wanted = {"createdb": False, "groups": ["staff, all"], "valid_until": "2999-01-01 00:00+02"}
    preview, applied = site.converge("postgres_user.present", AWKWARD, **wanted)
    assert preview["changes"] == applied["changes"] == {AWKWARD: wanted}
    role = site.call("postgres.role_get", AWKWARD)
    assert (role["can login"], role["can create databases"], role["groups"]) == (True, False, ["staff, all"])
    assert site.call("postgres.role_get", "staff, all")["can login"] is False
    assert site.converge("postgres_user.absent", AWKWARD)[1]["changes"] == {AWKWARD: "Absent"}


@pytest.mark.parametrize(("encrypted", "prefix"), [(None, "md5"), ("scram-sha-256", "SCRAM"), (False, "")])
def test_a_password_lets_the_user_in(site, encrypted, prefix):
    name, password = f"by_{encrypted}", "md5 it's \\ ﬁne"
    site.converge("postgres_user.present", name, password=password, encrypted=encrypted)
    assert logs_in(name, password)
    assert sql(f"SELECT rolpassword FROM pg_authid WHERE rolname = '{name}'").startswith(prefix)
    assert site.state("postgres_user.present", name, default_password="other")["changes"] == {}
    assert site.state("postgres_user.present", name, password=False)["changes"] == {name: {"password": True}}
    assert not logs_in(name, password)


def test_it_logs_in_over_the_network(site):
    sql("CREATE USER remote CREATEDB PASSWORD 'a:b'")
    login = {"db_host": "127.0.0.1", "db_user": "remote"}
    site.converge("postgres_database.present", "far", db_password="a:b", **login)
    refused = site.state("postgres_database.absent", "far", db_password="wrong", **login)
    assert refused["result"] is False
    assert "password authentication failed" in refused["comment"]


def test_a_database_changes_hands(site):
    sql("CREATE USER heir")
    site.converge("postgres_database.present", "shop", encoding="UTF-8", template="template0")
    sql("CREATE TABLE t (id serial); CREATE FUNCTION f() RETURNS int RETURN 1", "shop")
    applied = site.converge("postgres_database.present", "shop", owner="heir", owner_recurse=True)[1]
    assert applied["changes"] == {"shop": "Parameters changed"}
    assert sql("SELECT tableowner FROM pg_tables WHERE tablename = 't'", "shop") == "heir"
    assert "couldn't be changed" in site.state("postgres_database.present", "shop", encoding="LATIN1")["comment"]
    assert 'role "nobody" does not exist' in site.state("postgres_database.present", "shop", owner="nobody")["comment"]
    site.converge("postgres_database.absent", "shop")
    assert site.state("postgres_extension.absent", "hstore", maintenance_db="shop")["result"] is True


@pytest.mark.parametrize(
    ("kind", "name", "privileges", "check"),
    [
        ("table", "ALL", ["SELECT", "insert"], "has_table_privilege('reader', 'app.b', 'INSERT')"),
        ("table", "A b", ["ALL"], "has_table_privilege('reader', 'app.\"A b\"', 'TRUNCATE')"),
        ("sequence", "s", ["USAGE"], "has_sequence_privilege('reader', 'app.s', 'USAGE')"),
        ("function", "f(int)", ["EXECUTE"], "has_function_privilege('reader', 'app.f(int)', 'EXECUTE')"),
        ("schema", "app", ["USAGE"], "has_schema_privilege('reader', 'app', 'USAGE')"),
        ("group", "pg_monitor", None, "pg_has_role('reader', 'pg_monitor', 'MEMBER')"),
    ],
)
def test_privileges_are_granted_and_revoked(site, kind, name, privileges, check):
    sql("""DROP SCHEMA IF EXISTS app CASCADE; DROP USER IF EXISTS reader; CREATE USER reader; CREATE SCHEMA app;
        CREATE TABLE app."A b" (); CREATE TABLE app.b (); CREATE SEQUENCE app.s;
        CREATE FUNCTION app.f(int) RETURNS int RETURN 1; REVOKE ALL ON FUNCTION app.f FROM public""")
    grant = {"object_type": kind, "object_name": name, "privileges": privileges, "prepend": "app"}
    site.converge("postgres_privileges.present", "reader", grant_option=True, **grant)
    assert sql(f"SELECT {check}") == "t"
    assert site.state("postgres_privileges.absent", "reader", **grant)["changes"] == {"reader": "Absent"}
    assert sql(f"SELECT {check}") == "f"


def test_what_public_has_by_default_can_be_revoked(site):
    sql("CREATE DATABASE closed")
    grant = {"object_type": "database", "object_name": "closed"}
    assert site.converge("postgres_privileges.absent", "public", privileges=["CONNECT"], **grant)[1]["changes"]
    assert site.call("postgres.privileges_list", "closed", "database")["public"] == {"TEMPORARY": False}
    refused = site.state("postgres_privileges.present", "public", privileges=["SELECT"], **grant)
    assert "Invalid privilege(s): SELECT provided for object database" in refused["comment"]


def test_what_is_inside_a_database(site):
    site.converge("postgres_schema.present", "extras", dbname="postgres")
    assert site.converge("postgres_extension.present", "hstore", ext_version="1.4")[1]["changes"]
    applied = site.converge("postgres_extension.present", "hstore", ext_version="1.8", schema="extras")[1]
    assert applied["changes"] == {"hstore": "Upgraded"}
    assert site.state("postgres_schema.absent", "extras", dbname="postgres")["result"] is False
    site.converge("postgres_extension.absent", "hstore")
    site.converge("postgres_schema.absent", "extras", dbname="postgres")
    for state in ("absent", "present"):
        assert site.converge(f"postgres_language.{state}", "plpgsql", maintenance_db="postgres")[1]["changes"]


def test_a_tablespace(site, folder):
    sql("CREATE USER keeper")
    site.converge("postgres_tablespace.present", "fast", directory=folder, options={"seq_page_cost": 1.5})
    wanted = {"owner": "keeper", "options": {"seq_page_cost": 1}}
    assert (
        site.converge("postgres_tablespace.present", "fast", directory=folder, **wanted)[1]["changes"]["fast"] == wanted
    )
    site.converge("postgres_tablespace.absent", "fast")


def test_queries_give_text(site):
    rows = site.call("postgres.psql_query", "SELECT E'a,\"b\"\\nc' AS x, 1 AS y, NULL AS z; ")
    assert rows == [{"x": 'a,"b"\nc', "y": "1", "z": ""}]
    assert site.call("postgres.db_list", port=1) == {}


def test_data_directories(site, folder):
    site.converge("postgres_initdb.present", str(folder / "data"), password="secret", locale="C")
    assert (folder / "data/PG_VERSION").read_text().strip() == VERSION
    site.converge("postgres_cluster.present", "second", version=VERSION, port=5545, locale="C", wal_segsize=1)
    assert site.state("postgres_cluster.present", "second", version=VERSION, port=1)["result"] is False
    assert site.converge("postgres_cluster.absent", "second", version=VERSION)[1]["changes"] == {"second": "Absent"}
