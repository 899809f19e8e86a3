"""brine-check."""

import json
import os
import subprocess
from html.parser import HTMLParser

import pytest
import yaml
from conftest import CHECKOUT

FLEET = {"web1": {"role": "web"}, "web2": {"role": "web"}, "db1": {"role": "db"}}


@pytest.fixture
def check(site):
    site.write("etc/master", yaml.safe_dump({key: site.config[key] for key in ("file_roots", "pillar_roots")}))
    site.write("grains.json", json.dumps(FLEET))
    site.write("salt/top.sls", "base: {'*': [main]}")

    def run(*words, **options):
        command = [CHECKOUT / "build/bin/brine-check", "-c", site.root / "etc", "-g", site.root / "grains.json", *words]
        return subprocess.run(command, capture_output=True, text=True, check=False, cwd=site.root, **options)

    return run


def report(check, *words):
    done = check("--format=json", *words)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def places(check, *words):
    found = report(check, *words)["findings"]
    return {
        (one["severity"], one["rule"], f"{os.path.basename(one.get('file', ''))}:{one.get('line')}") for one in found
    }


def commit(site):
    for words in (
        ["init", "-q"],
        ["add", "-A"],
        ["-c", "user.name=a", "-c", "user.email=a@example.test", "commit", "-qmx"],
    ):
        subprocess.run(["git", "-C", site.root, *words], check=True)


def test_a_pillar_target_that_goes_by_grains_gets_a_warning(site, check):
    site.write("etc/master.d/groups.conf", "nodegroups: {claimed: 'G@role:db', named: 'L@db1'}")
    site.write("salt/main.sls", "a: test.nop")
    site.write("pillar/data.sls", "a: b")
    site.write(
        "pillar/top.sls",
        """
        base:
          'web*': [data]
          'role:web': [match: grain, data]
          'db* and P@role:d.': [data]
          claimed: [match: nodegroup, data]
          named: [match: nodegroup, data]
          'S@10.0.0.0/8': [data]
        """,
    )
    assert places(check) == {("warning", "grains", f"top.sls:{line}") for line in (3, 4, 5, 7)}
    assert check().returncode == 0


def test_every_fault_is_reported_at_once_with_its_line(site, check):
    site.write("salt/top.sls", "base: {'*': [main, yaml, jinja]}")
    site.write("salt/yaml.sls", "a:\n\tb: c\n")
    site.write("salt/jinja.sls", "a: b\n{% if %}")
    site.write("salt/conf.j2", "one\n{{ pillar.nothing }}\n")
    site.write(
        "salt/main.sls",
        """
        a: pkg.instaled
        b: {file.managed: [name: /b, content: x]}
        c: {file.managed: [name: /c, source: 'salt://nothing']}
        d: {file.managed: [name: /d, contents_pillar: nothing]}
        e: {file.managed: [name: /e, source: 'salt://conf.j2', template: jinja]}
        f: {file.symlink: [name: /e, target: /d]}
        g: {file.managed: [name: /g, contents: x, win_owner: me]}
        h: {file.directory: [name: /h, colour: red]}
        i: {cmd.script: [source: 'salt://none.sh', onlyif: 'false']}
        j: {file.managed: [name: /j, contents: x, mode: rw]}
        k: host.present
        """,
    )
    assert places(check) >= {
        ("error", "render", "yaml.sls:2"),
        ("error", "render", "jinja.sls:2"),
        ("error", "function", "main.sls:1"),
        ("error", "argument", "main.sls:2"),
        ("error", "source", "main.sls:3"),
        ("error", "contents", "main.sls:4"),
        ("error", "contents", "conf.j2:2"),
        ("warning", "conflict", "main.sls:6"),
        ("warning", "argument", "main.sls:8"),
        ("warning", "source", "main.sls:9"),
        ("error", "contents", "main.sls:10"),
        ("error", "function", "main.sls:11"),
    }
    assert check().returncode == 1


def test_requisites_and_what_brine_lacks(site, check):
    site.write("etc/master.d/a.conf", "order_masters: true")
    site.write(
        "salt/main.sls",
        """
        a: {test.nop: [require: [b]]}
        b: {test.nop: [require: [a]]}
        c: {test.nop: [require: [pkg: nothing]]}
        d: {test.nop: [beacon: true]}
        """,
    )
    found = places(check)
    assert {("error", "requisite", "main.sls:3"), ("error", "unsupported", "main.sls:4")} <= found
    assert all(text in check().stdout for text in ("Recursive requisites", "order_masters"))


def test_each_minion_has_its_own_pillar_and_equal_findings_are_grouped(site, check):
    site.write("pillar/top.sls", "base: {'db*': [db]}")
    site.write("pillar/db.sls", "port: 5432")
    site.write("salt/main.sls", "a: {test.nop: [name: 'p{{ pillar.port }}']}")
    [finding] = report(check)["findings"]
    assert finding["minions"] == ["web1", "web2"]
    site.write("pillar/db.sls", "port: [")
    assert ("error", "pillar") in {place[:2] for place in places(check)}


def test_it_touches_nothing_and_needs_no_root(site, check):
    site.write("etc/master.d/a.conf", f"ext_pillar: [cmd_yaml: touch {site.out}/pillar]")
    site.write("salt/_modules/own.py", f"def touch():\n    return __salt__['file.touch']('{site.out}/module')\n")
    site.write(
        "salt/main.sls",
        f"""
        {{% do salt['cmd.run']('touch {site.out}/template') %}}{{% do salt.own.touch() %}}
        {site.out}/a: {{file.managed: [contents: x, unless: touch {site.out}/guard, check_cmd: touch {site.out}/b]}}
        /root/b: {{file.managed: [source: 'http://127.0.0.1:9/b', skip_verify: true]}}
        /root/c: {{file.managed: [contents: x, user: somebody]}}
        postgresql: service.running
        """,
    )
    site.out.chmod(0o777)
    for folder in (site.root, *site.root.parents[:2], *CHECKOUT.parents, CHECKOUT):
        folder.chmod(folder.stat().st_mode | 0o055)
    before = set(site.root.rglob("*"))
    for user in ("root", "nobody"):
        done = check(user=user)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout
        assert done.stdout.endswith("3 minions, 12 states: 0 errors, 3 warnings.\n")
    assert set(site.root.rglob("*")) == before
    assert check("--strict").returncode == 1


def test_recorded_answers(site, check):
    site.write(
        "salt/main.sls",
        "{% set version = salt['pkg.version']('nginx').split('.')[1] | int %}\n{{ 'sh' | which }}: test.nop",
    )
    [guess, doubt] = report(check)["findings"][:2]
    assert (guess["rule"], guess["line"], doubt["severity"]) == ("unanswered", 1, "warning")
    assert "guess at pkg.version('nginx')" in doubt["message"]
    answers = [
        {"call": "pkg.version", "args": ["apache2"], "return": "2.4"},
        {"call": "pkg.version", "args": ["nginx"], "minions": "web*", "return": "1.22"},
        {"call": "pkg.version", "return": ""},
        {"call": "which", "return": "/bin/sh"},
    ]
    [fault] = report(check, "--answers", site.write("answers.yaml", yaml.safe_dump(answers)))["findings"]
    assert (fault["severity"], fault["minions"]) == ("error", ["db1"])
    assert "needs a `call`" in check("--answers", site.write("bad.yaml", "- {fun: a}")).stderr


def test_grains_from_a_folder(site, check):
    site.write("salt/main.sls", "{{ grains.id }}: {{ grains.get('role', 'none') }}.nop")
    site.write("more/mail1.yaml", "role: test")
    assert report(check, "-g", site.root / "more")["minions"] == 4


def test_grains_from_a_master(fleet):
    fleet.write("salt/top.sls", "base: {'kernel:Linux': [{match: grain}, main]}")
    fleet.write("salt/main.sls", "{{ grains.os }}: test.nop")
    fleet.start("web1", "web2")
    grains = fleet.write("grains.yaml", fleet.master.run("brine-run", "--out=yaml", "cache.grains", "*").stdout)
    assert fleet.master.run("brine-check", "-g", grains).stdout == "2 minions, 2 states: 0 errors, 0 warnings.\n"


def test_sarif(site, check):
    site.write("salt/main.sls", "b: test.nop\na: pkg.instaled")
    [run] = json.loads(check("--format=sarif").stdout)["runs"]
    [result] = run["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("salt/main.sls", 2)
    assert result["ruleId"] in [rule["id"] for rule in run["tool"]["driver"]["rules"]]


@pytest.fixture
def changed_site(site, check):
    site.write("pillar/top.sls", "base: {'*': [data]}")
    site.write("pillar/data.sls", "port: 80\npassword: the old password")
    site.write("salt/conf.j2", "name {{ grains.id }}\nport {{ pillar.port }}\npass {{ pillar.password }}\n")
    site.write(
        "salt/main.sls",
        """
        /etc/salted: {file.managed: [contents: '{{ salt.random.rand_int(1, 10**12) }} {{ tplpath }}']}
        {% if grains.role == 'web' %}
        /etc/web.conf: {file.managed: [source: 'salt://conf.j2', template: jinja]}
        {% endif %}
        """,
    )
    commit(site)
    assert check("--against=HEAD", "--detailed-exitcode").returncode == 0
    site.write("pillar/data.sls", "port: <script>alert(1)</script>\npassword: the new password")
    return site


def test_against_shows_who_is_affected_and_groups_what_is_the_same(changed_site, check):
    with (changed_site.root / "salt/main.sls").open("a") as sls:
        sls.write("{% if grains.id == 'web2' %}nginx: pkg.installed{% endif %}")
    found = report(check, "--against", "HEAD")
    assert found["affected"] == ["web1", "web2"]
    both, one = found["changes"]
    [conf], [package] = both["differences"], one["differences"]
    assert (both["minions"], conf["name"]) == (["web1", "web2"], "/etc/web.conf")
    assert "-port 80\n" in conf["diff"]
    assert "password" not in conf["diff"]
    assert (one["minions"], package["change"], package["name"]) == (["web2"], "added", "pkg.installed nginx")
    assert check("--against=HEAD", "--detailed-exitcode").returncode == 2
    assert "that has '--output=x'" in check("--against=--output=x").stderr


@pytest.mark.usefixtures("changed_site")
def test_the_page_keeps_the_trees_text_as_text(check):
    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.update([tag, *dict(attributes)])
    parser.handle_data = texts.append
    parser.feed(check("--against=HEAD", "--format=html").stdout)
    assert "+port <script>alert(1)</script>" in texts
    assert not tags & {"script", "src", "href"}
