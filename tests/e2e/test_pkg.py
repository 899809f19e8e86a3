"""The pkg functions and states, on a small apt repository that the tests build."""

import hashlib
import os
import subprocess
from pathlib import Path

import pytest

PACKAGES = [
    ("demo-app", "1.9", "Depends: demo-lib\nRecommends: demo-extra\n"),
    ("demo-app", "1.10", "Depends: demo-lib\nRecommends: demo-extra\n"),
    ("demo-app", "2.0", "Depends: demo-lib\nRecommends: demo-extra\n"),
    ("demo-lib", "1:1.0", ""),
    ("demo-extra", "1.0", ""),
    ("demo-extra", "1.1", ""),
]
NAMES = sorted({name for name, _, _ in PACKAGES})


def build_package(folder, name, version, fields):
    tree = folder / "trees" / f"{name}-{version}".replace(":", "_")
    control = (
        f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: nobody\n{fields}Description: a test\n"
    )
    files = {"DEBIAN/control": control, "DEBIAN/conffiles": f"/etc/{name}.conf\n", f"etc/{name}.conf": version}
    for path, text in files.items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_text(text)
    package = folder / f"{tree.name}.deb"
    subprocess.run(["dpkg-deb", "--build", tree, package], check=True, capture_output=True)
    data = package.read_bytes()
    return f"{control}Filename: {package.name}\nSize: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}\n"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    (folder / "Packages").write_text("\n".join(build_package(folder, *package) for package in PACKAGES))
    (folder / "sources.list").write_text(f"deb [trusted=yes] file:{folder} ./\n")
    (folder / "empty").mkdir()
    (folder / "apt.conf").write_text(f"""
        Dir::Etc::SourceList "{folder}/sources.list"; Dir::Etc::SourceParts "{folder}/empty";
        Dir::Etc::Parts "{folder}/empty"; APT::Sandbox::User "root";
    """)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("APT_CONFIG", str(folder / "apt.conf"))
        subprocess.run(["apt-get", "update"], check=True, capture_output=True)
        yield folder


@pytest.fixture(autouse=True)
def without_demo_packages(repository):
    yield
    subprocess.run(["dpkg", "--force-all", "--purge", *NAMES], check=True, capture_output=True)


def query(name, field="Version"):
    command = ["dpkg-query", "-W", f"-f=${{{field}}}", name]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def install(*operands):
    subprocess.run(["apt-get", "install", "-y", "--no-install-recommends", *operands], check=True, capture_output=True)


def test_installed(site):
    preview, applied = site.converge("pkg.installed", "demo-app", install_recommends=False)
    assert (preview["result"], preview["changes"]) == (None, {"demo-app": {"old": "", "new": "2.0"}})
    assert applied["changes"] == {"demo-app": {"old": "", "new": "2.0"}, "demo-lib": {"old": "", "new": "1:1.0"}}
    assert applied["comment"] == "The following packages were installed/updated: demo-app"


@pytest.mark.parametrize(("wanted", "chosen"), [("1.9", "1.9"), ("1.1*", "1.10"), (">=1.9,<2", "1.10")])
def test_versions_and_downgrades(site, wanted, chosen):
    install("demo-app")
    preview, applied = site.converge("pkg.installed", "demo-app", version=wanted)
    assert preview["changes"]["demo-app"]["new"] == ("installed" if "<" in wanted else chosen)
    assert applied["changes"]["demo-app"] == {"old": "2.0", "new": chosen}


def test_what_counts_as_installed(site):
    install("demo-app")
    results = site.apply("""
        without-epoch: {pkg.installed: [name: demo-lib, version: '1.0']}
        later-will-do: {pkg.installed: [name: demo-app, version: '1.9', allow_updates: true]}
        with-architecture: {pkg.installed: [pkgs: ['demo-app:all']]}
        newest: {pkg.installed: [name: demo-app, version: latest]}
        nothing: {pkg.installed: [pkgs: []]}
        other-version: {pkg.removed: [name: demo-app, version: '<2']}
    """)
    assert {name: (result["result"], result["changes"]) for name, result in results.items()} == dict.fromkeys(
        results, (True, {})
    )


def test_a_dry_run_knows_the_packages_of_earlier_states(site):
    sls = """
        old: {pkg.installed: [name: demo-extra, version: '1.0']}
        any: {pkg.installed: [name: demo-extra]}
        newest: {pkg.latest: [name: demo-extra]}
        newest-again: {pkg.latest: [name: demo-extra]}
        pinned: {pkg.installed: [name: demo-extra, version: '1.1']}
        removed: {pkg.removed: [name: demo-extra]}
        removed-again: {pkg.removed: [name: demo-extra]}
        purged: {pkg.purged: [name: demo-extra]}
        purged-again: {pkg.purged: [name: demo-extra]}
        back: {pkg.latest: [name: demo-extra]}
    """
    preview = site.apply(sls, test=True)
    assert preview["newest"]["changes"] == {"demo-extra": {"old": "1.0", "new": "1.1"}}
    assert {name: result["result"] for name, result in preview.items()} == {
        name: None if real["changes"] else True for name, real in site.apply(sls).items()
    }


def test_an_unquoted_version_keeps_its_zero(site):
    site.apply("demo-app: {pkg.installed: [version: 1.10]}")
    assert query("demo-app") == "1.10"


def test_failures_are_explained(site):
    results = site.apply("""
        no-such-package: pkg.installed
        demo-app: {pkg.installed: [version: '>5']}
        option: {pkg.installed: [name: --reinstall]}
        unknown: pkg.latest
    """)
    assert [result["result"] for result in results.values()] == [False] * 4
    assert "Unable to locate package no-such-package" in results["no-such-package"]["comment"]
    assert (
        "No version matching 'demo-app>5' could be found (available: 2.0, 1.10, 1.9)" in results["demo-app"]["comment"]
    )
    assert "Unable to locate package --reinstall" in results["option"]["comment"]


def test_lists_are_refreshed_once_and_only_when_needed(site, monkeypatch):
    log = site.root / "refreshes"
    hook = f'APT::Update::Pre-Invoke {{"echo >> {log}";}};'
    monkeypatch.setenv("APT_CONFIG", str(site.write("apt.conf", Path(os.environ["APT_CONFIG"]).read_text() + hook)))
    for _ in range(2):
        site.apply("demo-lib: pkg.installed\ndemo-extra: pkg.installed\n")
    site.state("pkg.installed", "demo-app", refresh=False)
    assert log.read_text() == "\n"


def test_packages_that_a_command_installs_are_seen(site):
    results = site.apply("""
        before: {pkg.removed: [name: demo-lib]}
        apt-get install -y demo-lib: cmd.run
        after: {pkg.installed: [name: demo-lib]}
    """)
    assert results["after"]["comment"] == "All specified packages are already installed"


def test_sources(site, repository):
    for version, old in (("1.0", ""), ("1.1", "1.0")):
        site.write("salt/extra.deb", (repository / f"demo-extra-{version}.deb").read_bytes())
        _, applied = site.converge("pkg.installed", "extra", sources=[{"demo-extra": "salt://extra.deb"}])
        assert applied["changes"] == {"demo-extra": {"old": old, "new": version}}


def test_reinstall(site):
    install("demo-extra")
    result = site.state("pkg.installed", "demo-extra", reinstall=True)
    assert result["changes"] == {"demo-extra": {"old": "1.1", "new": "1.1"}}


def test_latest_keeps_edited_configuration(site):
    install("demo-extra=1.0", "demo-lib")
    Path("/etc/demo-extra.conf").write_text("edited")
    preview, applied = site.converge("pkg.latest", "both", pkgs=["demo-extra", "demo-lib"])
    assert preview["changes"] == applied["changes"] == {"demo-extra": {"old": "1.0", "new": "1.1"}}
    assert Path("/etc/demo-extra.conf").read_text() == "edited"


def test_uptodate_upgrades_only_what_it_names(site):
    install("demo-extra=1.0", "demo-app=1.9")
    site.converge("pkg.uptodate", "some", pkgs=["demo-extra"])
    assert (query("demo-extra"), query("demo-app")) == ("1.1", "1.9")
    assert site.converge("pkg.uptodate", "all")[1]["changes"] == {"demo-app": {"old": "1.9", "new": "2.0"}}


def test_removed_then_purged(site):
    install("demo-extra")
    assert site.converge("pkg.removed", "demo-extra")[1]["changes"] == {"demo-extra": {"old": "1.1", "new": ""}}
    assert Path("/etc/demo-extra.conf").exists()
    _, purged = site.converge("pkg.purged", "demo-extra")
    assert purged["changes"] == {"installed": {}, "removed": {"demo-extra": {"old": "1.1", "new": ""}}}
    assert not Path("/etc/demo-extra.conf").exists()


def test_holds(site):
    site.converge("pkg.installed", "demo-extra", version="1.0", hold=True)
    site.converge("pkg.installed", "demo-extra", version="1.1")
    assert query("demo-extra", "Status") == "hold ok installed"
    site.converge("pkg.unheld", "demo-extra")
    assert query("demo-extra", "Status") == "install ok installed"
    site.converge("pkg.held", "demo-extra")
    site.converge("pkg.installed", "demo-extra", hold=False)
    assert query("demo-extra", "Status") == "install ok installed"


def test_queries_agree_with_dpkg(site):
    install("demo-extra=1.0")
    command = ["dpkg-query", "-W", "-f=${db:Status-Status} ${Package} ${Version}\n"]
    rows = [line.split() for line in subprocess.check_output(command, text=True).splitlines()]
    listing = {name.split(":")[0]: version for name, version in site.call("pkg.list_pkgs").items()}
    assert listing == {row[1]: row[2] for row in rows if row[0] == "installed"}
    assert site.call("pkg.version", "demo-extra", "demo-app") == {"demo-extra": "1.0", "demo-app": ""}
    assert site.call("pkg.latest_version", "demo-extra") == "1.1"
    assert site.call("pkg.owner", "/etc/demo-extra.conf") == "demo-extra"
    assert site.call("pkg.version_cmp", "1:1.0", "2.0", ignore_epoch=True) == -1


@pytest.fixture
def copying_source(repository):
    """apt uses the files of a file: source where they lie, and caches only those of any other."""
    sources = repository / "sources.list"
    original = sources.read_text()
    sources.write_text(original.replace("file:", "copy:"))
    subprocess.run(["apt-get", "update"], check=True, capture_output=True)
    yield
    sources.write_text(original)
    subprocess.run("apt-get clean; apt-get update", shell=True, check=True, capture_output=True)


def test_downloads(site, copying_source):
    preview, applied = site.converge("pkg.downloaded", "demo-app", version="1.9", install_recommends=False)
    assert preview["comment"] == "The following packages would be downloaded: demo-app"
    assert applied["comment"] == "Packages downloaded: demo-app"
    site.converge("pkg.installed", "demo-extra", downloadonly=True)
    cached = {name: list(versions) for name, versions in site.call("pkg.list_downloaded").items() if name in NAMES}
    assert cached == {"demo-app": ["1.9"], "demo-lib": ["1:1.0"], "demo-extra": ["1.1"]}
    assert query("demo-app") == query("demo-extra") == ""
    assert site.state("pkg.downloaded", "demo-absent")["result"] is False


def test_details_of_packages(site):
    install("demo-extra")
    assert site.call("pkg.file_dict", "demo-extra")["packages"] == {
        "demo-extra": ["/.", "/etc", "/etc/demo-extra.conf"]
    }
    assert site.call("pkg.info_installed", "demo-extra")["demo-extra"]["packager"] == "nobody"
    assert site.call("lowpkg.list_pkgs", "demo-*") == {"demo-extra": "1.1"}
    assert site.call("pkg.show", "demo-lib", filter="maintainer") == {"demo-lib": {"1:1.0": {"Maintainer": "nobody"}}}
    assert site.call("pkg.which", "/etc/demo-extra.conf") == "demo-extra"
    assert site.call("pkg.parse_arch", "zsh:i386") == {"name": "zsh", "arch": "i386"}
    changes = site.call("pkg.set_selections", selection={"hold": ["demo-extra"]})
    assert changes == {"demo-extra": {"old": "install", "new": "hold"}}


def test_aggregation_joins_only_what_may_run(site):
    site.configure(state_aggregate=["pkg"])
    results = site.apply("""
        demo-lib: pkg.installed
        guarded: {pkg.installed: [name: demo-app, onlyif: /bin/false]}
        fails: test.fail_without_changes
        blocked: {pkg.installed: [name: demo-app, require: [fails]]}
        demo-extra: {pkg.installed: [version: '1.0']}
    """)
    assert results["demo-lib"]["changes"].keys() == {"demo-lib", "demo-extra"}
    assert (results["demo-extra"]["result"], results["demo-extra"]["changes"]) == (True, {})
    assert (query("demo-extra"), query("demo-app")) == ("1.0", "")


def test_a_python_state_aggregates(site):
    module = """
        def said(name, words=()):
            return {"name": name, "result": True, "comment": " ".join(words), "changes": {}}

        def mod_aggregate(low, chunks, running):
            others = [c for c in chunks if "__agg__" not in c and __utils__["state.gen_tag"](c) not in running]
            for chunk in others:
                chunk["__agg__"] = True
            return {**low, "words": [chunk["name"] for chunk in others]}
    """
    site.write("salt/_states/chorus.py", module)
    site.call("saltutil.sync_all")
    results = site.apply("".join(f"{name}: {{chorus.said: [aggregate: {name != 'c'}]}}\n" for name in "abcde"))
    assert [result["comment"] for result in results.values()] == ["b d e", "", "", "", ""]


def test_a_package_can_listen(site):
    results = site.apply("change: test.succeed_with_changes\ndemo-lib: {pkg.installed: [listen: [change]]}")
    assert results["listener_demo-lib"]["comment"] == "All specified packages are already installed"


def test_a_dry_run_expects_the_release_to_be_added(site):
    preview = site.state("pkg.installed", "demo-extra", fromrepo="backports", test=True)
    assert preview["changes"] == {"demo-extra": {"old": "", "new": "1.1"}}


def test_services_need_restart(site, monkeypatch):
    site.write("bin/checkrestart", "#!/bin/sh\necho PACKAGES: 1; echo SERVICE:cron,412,/usr/sbin/cron").chmod(0o755)
    monkeypatch.setenv("PATH", f"{site.root}/bin:{os.environ['PATH']}")
    assert site.call("pkg.services_need_restart") == ["cron"]
