"""Secrets are masked on their way out, and nowhere else."""

import json

import pytest

MASK = "*" * 10
PASSWORD = "correct horse"
KEY = "-----BEGIN KEY-----\nAAAAB3NzaC1yc2EAAAADAQAB\nAAABgQC7vbqajDw4o6gJy8Ut\n-----END KEY-----\n"
PILLAR = {
    "db": {"admin_Password": PASSWORD, "user": "application"},
    "tls": {"secret": {"key": KEY}},
    "sshd": {"PasswordAuthentication": "no"},
}
SLS = """
{out}/conf:
  file.managed:
    - contents: |
        user {{{{ pillar.db.user }}}}
        pass {{{{ pillar.db.admin_Password }}}}
        auth {{{{ pillar.sshd.PasswordAuthentication }}}}
{out}/key:
  file.managed:
    - contents_pillar: tls:secret:key
tell:
  cmd.run:
    - name: echo '{{{{ pillar.db.admin_Password }}}}'; false
"""


def files_that_hold(text, *folders):
    return [path for folder in folders for path in folder.rglob("*") if path.is_file() and text in path.read_bytes()]


@pytest.mark.parametrize("form", ["highstate", "json", "yaml", "nested", "raw"])
def test_no_output_log_or_cache_holds_a_secret(site, form):
    site.set_pillar(PILLAR)
    site.configure(log_level_logfile="debug", cache_jobs=True)
    site.write("salt/main.sls", SLS.format(out=site.out))
    site.write("out/conf", "old\n")
    site.write("out/key", "old\n")
    done = site.run(f"--out={form}", "-l", "debug", "state.apply", "main")
    shown = done.stdout + done.stderr
    assert PASSWORD not in shown
    assert "AAAAB3Nza" not in shown
    assert all(text in shown for text in (f"pass {MASK}", "user application", "auth no"))
    assert (site.out / "conf").read_text() == f"user application\npass {PASSWORD}\nauth no\n"
    assert (site.out / "key").read_text() == KEY
    assert not files_that_hold(PASSWORD.encode(), site.root / "var")


def test_unmasking(site):
    site.set_pillar(PILLAR)
    assert site.call("pillar.get", "db") == {"admin_Password": MASK, "user": "application"}
    assert site.call("pillar.get", "db:admin_Password", unmask=True) == PASSWORD
    assert PASSWORD in site.run("--unmask", "config.get", "db").stdout
    site.configure(secret_keys=["user"])
    assert site.call("pillar.get", "db") == {"admin_Password": PASSWORD, "user": MASK}
    site.configure(mask_secrets=False)
    assert site.call("pillar.get", "db") == PILLAR["db"]


def test_a_state_id_is_never_altered(site):
    site.set_pillar({"token_file": "/etc/app/token"})
    result = site.apply("/etc/app/token: test.nop")
    assert result["/etc/app/token"]["__id__"] == "/etc/app/token"


def test_a_decrypted_value_is_secret_under_any_key(site, encrypt):
    site.write("pillar/top.sls", "base: {'*': [a]}")
    site.write("pillar/a.sls", "#!yaml|gpg\n" + json.dumps({"pin": encrypt("4711")}))
    result = site.apply("a: {cmd.run: [name: 'echo {{ pillar.pin }} 47110']}")["a"]
    assert result["changes"]["stdout"] == f"{MASK} 47110"


def test_a_render_error_does_not_quote_a_secret(site):
    site.set_pillar(PILLAR)
    site.write("salt/main.sls", "a: {{ pillar.db.admin_Password }}: b\n")
    done = site.run("state.apply", "main")
    assert "main.sls:1" in done.stdout
    assert PASSWORD not in done.stdout + done.stderr


def test_a_fleet_stores_and_announces_no_secret_but_passes_it_between_minions(fleet):
    fleet.write("pillar/top.sls", "base: {web: [data]}")
    fleet.write("pillar/data.sls", json.dumps(PILLAR))
    fleet.write("salt/main.sls", SLS.format(out=fleet.out))
    web, db = fleet.start("web", "db", peer={"db": ["pillar.get"]})
    listener = fleet.listen()
    shown = fleet.brine("web", "state.apply", "main").stdout
    assert f"stdout:\n                  {MASK}" in shown
    assert fleet.returns("web", "pillar.get", "db:admin_Password") == {"web": MASK}
    assert fleet.returns("web", "pillar.get", "db:admin_Password", "unmask=True") == {"web": PASSWORD}
    fleet.returns("web", "test.arg", f"password={PASSWORD}")
    assert listener.first("salt/job/*/ret/web")
    assert PASSWORD not in json.dumps(listener.events)
    for job in fleet.runner("jobs.list_jobs"):
        assert PASSWORD not in json.dumps(fleet.runner("jobs.print_job", job))

    web.call("mine.send", "shared", "mine_function=pillar.get", "db:admin_Password")
    assert db.call("mine.get", "web", "shared") == {"web": PASSWORD}
    assert db.call("publish.publish", "web", "pillar.get", "db:admin_Password") == {"web": PASSWORD}
