"""npm and gem, with packages that are made here."""

import functools
import http.server
import io
import json
import shutil
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def served(site):
    """A folder, and the URL that it is served at."""
    folder = site.root / "served"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def registry(site, served, monkeypatch):
    if not shutil.which("npm"):
        pytest.skip("this build of nodejs comes without npm")
    folder, url = served
    versions = {}
    for version in ("1.0.0", "1.2.0"):
        manifest = {"name": "demo", "version": version}
        with tarfile.open(folder / f"{version}.tgz", "w:gz") as archive:
            member = tarfile.TarInfo("package/package.json")
            member.size = len(json.dumps(manifest))
            archive.addfile(member, io.BytesIO(json.dumps(manifest).encode()))
        versions[version] = manifest | {"dist": {"tarball": f"{url}{version}.tgz"}}
    (folder / "demo").write_text(json.dumps({"name": "demo", "dist-tags": {"latest": "1.2.0"}, "versions": versions}))
    for name, value in {
        "registry": url,
        "audit": "false",
        "cache": site.root / "cache",
        "noproxy": "127.0.0.1",
    }.items():
        monkeypatch.delenv(f"NPM_CONFIG_{name.upper()}", raising=False)
        monkeypatch.setenv(f"npm_config_{name}", str(value))
    return url


def test_npm_packages(site, registry):
    _, applied = site.converge("npm.installed", "demo@1.0.0", registry=registry)
    assert applied["changes"] == {"old": [], "new": ["demo@1.0.0"]}
    site.converge("npm.installed", "demo@^1.1")
    assert site.state("npm.installed", "demo")["comment"] == "Package(s) 'demo' satisfied by demo@1.2.0"
    assert "404" in site.state("npm.installed", "absent")["comment"]
    site.converge("npm.removed", "demo")
    site.converge("npm.cache_cleaned", "demo")


def test_npm_bootstrap(site, registry):
    site.write("out/package.json", '{"dependencies": {"demo": "1.0.0"}}')
    preview, applied = site.converge("npm.bootstrap", site.out)
    assert (preview["result"], applied["changes"]) == (None, {str(site.out): "Bootstrapped"})
    assert site.call("npm.list", dir=site.out)["demo"]["version"] == "1.0.0"


def test_gems(site, served, monkeypatch):
    folder, url = served
    (folder / "gems").mkdir()
    for version in ("1.9", "1.10", "2.0"):
        spec = f"Gem::Specification.new('demo', '{version}') {{ |s| s.summary = 'x'; s.authors = ['x'] }}"
        subprocess.run(["gem", "build", "-q", site.write("demo.gemspec", spec)], cwd=folder / "gems", check=True)
    subprocess.run(["gem", "generate_index", "-q", "-d", folder], check=True)
    monkeypatch.setenv("HOME", str(site.write("home/.gemrc", ":sources: []").parent))
    site.converge("gem.sources_add", url)
    _, applied = site.converge("gem.installed", "demo", version="~> 1.9")
    assert applied["changes"] == {"demo": "Installed"}
    assert site.call("gem.list", "^demo") == {"demo": ["1.10"]}
    site.converge("gem.installed", "demo", version=">= 2")
    site.converge("gem.removed", "demo")
    site.converge("gem.sources_remove", url.rstrip("/"))


@pytest.mark.parametrize(
    ("manager", "expected"), [("rvm", "3.2 do gem --version"), ("rbenv", "exec gem --version 3.2")]
)
def test_gem_goes_through_a_version_manager(site, manager, expected):
    program = Path("/usr/local", manager, "bin", manager)
    program.parent.mkdir(parents=True)
    program.write_text('#!/bin/sh\necho "$@" $RBENV_VERSION\n')
    program.chmod(0o755)
    answer = site.call("gem.version", ruby="3.2")
    shutil.rmtree(program.parents[1])
    assert answer == expected
