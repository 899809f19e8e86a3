"""External pillar, external tops, sdb, and the gpg, toml and yamlex renderers."""

import functools
import http.server
import json
import sqlite3
import threading

import pytest

ID = "node.example.test"


def pillar_from(site, *sources, **options):
    site.configure(ext_pillar=list(sources), **options)
    return site.call("pillar.items", unmask=True)


def test_commands_are_given_the_minion_id(site):
    sources = [{"cmd_json": """echo '{"a": "%s"}'"""}, {"cmd_yaml": "echo 'b: %s' | tr a-z A-Z"}]
    assert pillar_from(site, *sources) == {"a": ID, "B": ID.upper()}


def test_an_id_stays_text(site):
    site.configure(id=f"a;touch {site.out}/run")
    assert "not safe in a shell" in pillar_from(site, {"cmd_yaml": "echo 'a: %s'"})["_errors"][0]
    assert not (site.out / "run").exists()


@pytest.mark.parametrize(
    ("first", "expected"), [(False, {"k": "source", "saw": "nothing"}), (True, {"k": "file", "saw": "source"})]
)
def test_ext_pillar_first(site, first, expected):
    site.write("pillar/top.sls", "base: {'*': [a]}")
    site.write("pillar/a.sls", "k: file\nsaw: {{ pillar.get('k', 'nothing') }}")
    assert pillar_from(site, {"cmd_yaml": "echo 'k: source'"}, ext_pillar_first=first) == expected


@pytest.mark.parametrize(
    "source",
    [
        {"cmd_json": "false"},
        {"cmd_json": "echo not json"},
        {"cmd_yaml": "echo '[a list]'"},
        {"http_json": {"url": "http://127.0.0.1:9/"}},
        {"file_tree": {"root_dir": "/no/such"}},
        {"sqlite3": ["SELECT a, b FROM nowhere WHERE id = ?"]},
        {"nosuch": {}},
    ],
)
def test_a_failed_source_stops_every_state_unless_it_is_optional(site, source):
    sls = f"{site.out}/a: file.touch"
    site.configure(ext_pillar=[source])
    assert f"Failed to load ext_pillar {next(iter(source))}" in site.apply(sls)[1]
    assert not (site.out / "a").exists()
    site.configure(ext_pillar=[source | {"optional": True}])
    site.apply(sls)
    assert (site.out / "a").exists()


def test_a_custom_source_sees_the_pillar_so_far(site):
    site.set_pillar({"hall": "north"})
    site.write(
        "salt/_pillar/racks.py", "def ext_pillar(id, pillar, rack):\n    return {'at': [id, pillar['hall'], rack]}"
    )
    assert pillar_from(site, {"racks": {"rack": 9}})["at"] == [ID, "north", 9]


def test_web_sources(site):
    site.configure(grains={"role": "a b"})
    site.write(f"out/{ID}.json", '{"a": 1}')
    site.write("out/a b.yaml", "b: 2")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site.out)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        base = f"http://127.0.0.1:{server.server_port}"
        found = pillar_from(
            site,
            {"http_json": {"url": f"{base}/%s.json", "namespace": "web"}},
            {"http_yaml": {"url": f"{base}/<role>.yaml", "with_grains": True}},
        )
        server.shutdown()
    assert found == {"web": {"a": 1}, "b": 2}


def test_file_tree_and_nodegroups(site):
    files = {"nodegroups/all/keys/a": "group\n", "nodegroups/all/keys/b.pem": "kept\n", "nodegroups/db/c": "other"}
    for name, text in (
        files | {f"hosts/{ID}/keys/a": "host\n", f"hosts/{ID}/d": "#!jinja|yaml\nn: {{ 1 + 1 }}"}
    ).items():
        site.write(f"out/{name}", text)
    tree = {"root_dir": str(site.out), "keep_newline": ["keys/*.pem"], "template": True}
    assert pillar_from(site, {"file_tree": tree}, {"nodegroups": {}}, nodegroups={"all": "node*", "db": "db*"}) == {
        "keys": {"a": "host", "b.pem": "kept\n"},
        "d": {"n": 2},
        "nodegroups": ["all"],
    }


def test_stack(site):
    site.write("out/stack.cfg", "base.yml\n{{ __grains__['kernel'] | lower }}/*.yml\n{{ unset }}\n")
    site.write("out/base.yml", "users: {ann: {uid: 1}, bo: {uid: 2}}\nlist: [a, b]\nfirst: {k: base}")
    site.write(
        "out/linux/a.yml",
        """
        users: {__: remove, bo: }
        list: [{__: merge-first}, {{ __stack__.traverse(stack, 'users:bo:uid') }}]
        first: {__: merge-first, k: later, id: {{ __salt__['test.echo'](minion_id) }}}
        """,
    )
    assert pillar_from(site, {"stack": {"grains:kernel": {"Linux": f"{site.out}/stack.cfg"}}}) == {
        "users": {"ann": {"uid": 1}},
        "list": [2, "a", "b"],
        "first": {"k": "base", "id": ID},
    }


ROWS = f"""
    DROP TABLE IF EXISTS sites;
    CREATE TABLE sites (minion text, site text, key text, value integer);
    INSERT INTO sites VALUES ('{ID}', 'a', 'port', 80), ('{ID}', 'a', 'port', 443), ('{ID}', 'b', 'port', NULL),
                             ('other', 'c', 'port', 1);
"""


@pytest.mark.parametrize("database", ["sqlite3", "postgres"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"a": {"port": 443}, "b": {"port": None}}),
        ({"ignore_null": True, "as_list": True}, {"a": {"port": [80, 443]}, "b": {}}),
        ({"depth": 1}, {"a": {"key": "port", "value": 443}, "b": {"key": "port", "value": None}}),
        ({"with_lists": [2]}, {"a": {"port": [80, 443]}, "b": {"port": [None]}}),
        ({"with_lists": "1"}, {"a": [443], "b": [None]}),
    ],
)
def test_sql_rows_become_nested_data(site, request, database, options, expected):
    if database == "postgres":
        request.getfixturevalue("postgres")(ROWS)
    else:
        sqlite3.connect(site.out / "db").executescript(ROWS).close()
    query = f"SELECT site, key, value FROM sites WHERE minion = {'%s' if database == 'postgres' else '?'}"
    found = pillar_from(site, {database: {"sites": {"query": query} | options}}, sqlite3={"database": f"{site.out}/db"})
    assert found == {"sites": expected}


@pytest.mark.usefixtures("postgres")
def test_postgres_types(site):
    columns = """'k', true AS flag, 1.5 AS real, '{"a": 1}'::jsonb AS doc, ARRAY['a b', NULL, '100%%'] AS words"""
    assert pillar_from(site, {"postgres": [[f"SELECT {columns} WHERE %s <> ''", 1]]}) == {
        "k": {"flag": True, "real": 1.5, "doc": {"a": 1}, "words": ["a b", None, "100%"]}
    }


def test_external_tops_add_to_the_top_file(site):
    site.write("salt/top.sls", "base: {'*': [own]}")
    site.write("salt/_tops/mine.py", "def top(**kwargs):\n    return {'base': [kwargs['grains']['kernel']]}")
    site.write("out/classify", '#!/bin/sh\necho "classes: [own, $1]"').chmod(0o755)
    site.configure(master_tops={"ext_nodes": f"{site.out}/classify", "mine": True})
    assert site.call("state.show_top") == {"base": ["own", ID, "Linux"]}
    site.configure(master_tops={"ext_nodes": "false"})
    assert "Top function ext_nodes failed" in site.call("state.apply")[0]


def test_sdb(site, monkeypatch):
    monkeypatch.setenv("RACK", "r7")
    site.write("out/secrets.yaml", "db: {password: plum}")
    site.write("salt/_sdb/shout.py", "def get(key, profile=None):\n    return key.upper() + profile['end']")
    site.set_pillar({"secret": "sdb://files/db:password"})
    site.configure(
        osenv={"driver": "env"},
        files={"driver": "yaml", "files": [f"{site.out}/secrets.yaml"]},
        loud={"driver": "shout", "end": "!"},
        grains={"rack": "sdb://osenv/RACK"},
    )
    assert (site.call("grains.get", "rack"), site.call("config.get", "secret")) == ("r7", "plum")
    assert site.call("sdb.get", "sdb://loud/hi") == "HI!"
    assert '"typo" wasnt found' in site.run("sdb.get", "sdb://typo/a").stderr


def test_gpg(site, encrypt):
    site.write("pillar/top.sls", "base: {'*': [a, b]}")
    site.write("pillar/a.sls", "#!yaml|gpg\n" + json.dumps({"db": [{"url": f"user:{encrypt('plum')}"}]}))
    site.write("pillar/b.sls", json.dumps({"vault": {"k": encrypt("otter")}}))
    site.configure(decrypt_pillar=["vault"])
    given = {"extra": encrypt("fig").replace("\n", "\\n")}
    assert site.call("pillar.items", pillar=given, pillar_enc="gpg", unmask=True) == {
        "db": [{"url": "user:plum"}],
        "vault": {"k": "otter"},
        "extra": "fig",
    }


def test_a_failed_decryption_names_the_key_and_its_line(site, encrypt):
    site.write("pillar/top.sls", "base: {'*': [a]}")
    site.write("pillar/a.sls", f"#!yaml|gpg\ndb:\n  password: {json.dumps(encrypt('plum')[:120])}")
    error = site.apply("a: test.nop")[1]
    assert "Could not decrypt 'db:password'" in error
    assert "a.sls:3:3" in error


def test_toml(site):
    assert list(site.apply('#!jinja|toml\n[{{ "a" }}]\n"test.nop" = []')) == ["a"]
    assert "main.sls:3:5" in site.apply("#!jinja|toml\n{# #}[a]\nb = = 1")[0]


def test_yamlex_aggregates_within_and_across_files(site):
    site.configure(pillar_source_merging_strategy="aggregate")
    site.write("pillar/top.sls", "base: {'*': [a, b]}")
    site.write("pillar/a.sls", "#!yamlex\nl: !aggregate 1\nl: !aggregate [2]\nm: !aggregate {a: 1}\nplain: {a: 1}")
    site.write(
        "pillar/b.sls",
        "#!yamlex\nl: !aggregate [2, 3]\nm: !aggregate {b: 2}\nplain: {b: 2}\nr: !aggregate 1\n!reset r: 2",
    )
    assert site.call("pillar.items", unmask=True) == {"l": [1, 2, 3], "m": {"a": 1, "b": 2}, "plain": {"b": 2}, "r": 2}
