"""at and logrotate, with the real programs."""

import pytest
from machine import output_of, set_aside, stand_in

MAIN = "# rotate 9\nweekly\nrotate 4\ninclude {folder}\n"
WEB = """/var/log/web.log
"/var/log/my site.log" {
\t# Kept
\trotate=2
\tmissingok
\tpostrotate
\t\tif x; then { y; }; fi
\tendscript
}"""


@pytest.fixture
def config(site):
    site.write("out/rules/web", WEB.encode())
    site.write("out/rules/web.dpkg-old", "/var/log/old.log {\n}\n")
    return site.write("out/main", MAIN.format(folder=site.out / "rules"))


def test_logrotate_reading(site, config):
    web = {"rotate": 2, "missingok": True, "postrotate": ["if x; then { y; }; fi"]}
    logs = ["/var/log/web.log", "/var/log/my site.log"]
    own = {"weekly": True, "rotate": 4, "include": str(site.out / "rules"), "include files": {"web": logs}}
    assert site.call("logrotate.show_conf", config) == own | dict.fromkeys(logs, web)


@pytest.mark.parametrize(
    ("key", "value", "setting", "file", "old", "new"),
    [
        ("rotate", 0, None, "main", "\nrotate 4", "\nrotate 0"),
        ("weekly", False, None, "main", "weekly\n", ""),
        ("compress", True, None, "main", "# rotate 9", "compress\n# rotate 9"),
        ("/var/log/web.log", "rotate", "7", "rules/web", "rotate=2", "rotate 7"),
        ("/var/log/web.log", "missingok", False, "rules/web", "\tmissingok\n", ""),
        (
            "/var/log/my site.log",
            "create",
            "0640 root adm",
            "rules/web",
            "endscript\n",
            "endscript\n\tcreate 0640 root adm\n",
        ),
        ("/var/log/web.log", "postrotate", "a\nb", "rules/web", "if x; then { y; }; fi", "a\n\t\tb"),
        ("/var/log/new/*.log", "missingok", True, "main", "rules\n", "rules\n/var/log/new/*.log {\n    missingok\n}\n"),
    ],
)
def test_logrotate_edits(site, config, key, value, setting, file, old, new):
    before = (site.out / file).read_text()
    site.converge("logrotate.set", "x", key=key, value=value, setting=setting, conf_file=config)
    assert (site.out / file).read_text() == before.replace(old, new)
    if "missingok" not in old:
        output_of("logrotate", "--debug", config)


@pytest.fixture
def empty_queue(site):
    yield
    site.call("at.atrm", "all")


@pytest.mark.usefixtures("empty_queue")
def test_at(site):
    job = {"timespec": "00:05 2090-01-02", "tag": "new-year", "unique_tag": True, "user": "daemon"}
    with set_aside("/etc/at.deny"):
        site.write("/etc/at.deny", "")
        _, applied = site.converge("at.present", "echo hello", **job)
    number = applied["changes"].pop("job")
    assert applied["changes"] == {
        "date": "2090-01-02",
        "time": "00:05:00",
        "queue": "a",
        "user": "daemon",
        "tag": "new-year",
    }
    assert site.call("at.atc", number).endswith("\necho hello")
    site.call("at.at", "01:05 2090-01-02", "true")
    assert site.state("at.absent", "x", hours=1)["result"] is False
    assert site.converge("at.absent", "x", hour=0, year=90)[1]["changes"] == {"removed": [str(number)]}
    assert site.converge("at.absent", "x", jobid=number + 1)[1]["comment"] == f"job with id {number + 1} was removed"
    assert site.state("at.present", "true", timespec="whenever")["comment"].startswith("invalid timespec")


@pytest.mark.usefixtures("empty_queue")
def test_at_watch(site):
    site.apply("""
        changed: test.succeed_with_changes
        unchanged: test.succeed_without_changes
        first: {at.watch: [timespec: next year, tag: first, watch: [changed]]}
        second: {at.watch: [timespec: next year, tag: second, watch: [unchanged]]}
    """)
    assert [job["tag"] for job in site.call("at.atq")["jobs"]] == ["first"]


def test_each_job_is_read_once_for_many_states(site, monkeypatch):
    job = "job{0}: {{at.present: [timespec: next year, tag: many{0}, unique_tag: true]}}\n"
    sls = "".join(map(job.format, range(4)))
    site.apply(sls)
    try:
        calls = stand_in(site, monkeypatch, "at", 'exec /usr/bin/at "$@"')
        assert not any(result["changes"] for result in site.apply(sls).values())
        assert len(calls()) == len(set(calls())) >= 4
    finally:
        for number in range(4):
            site.state("at.absent", "any", tag=f"many{number}")
