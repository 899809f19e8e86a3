"""The pkg states on dnf, zypper and pacman, with repositories that are built here, and on a stand-in for apk."""

import io
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

PACKAGES = [("demo-app", "1.9", "demo-lib"), ("demo-app", "1.10", "demo-lib"), ("demo-app", "2.0", "demo-lib"),
            ("demo-lib", "1:1.0", ""), ("demo-extra", "1.0", "")]  # fmt: skip
SPEC = """
Name: {name}\nEpoch: {epoch}\nVersion: {version}\nRelease: 1\nSummary: a test\nLicense: MIT\nBuildArch: noarch
Provides: {name}-ability\n{requires}
%description\na test
%install\nmkdir -p %{{buildroot}}/opt; echo {version} > %{{buildroot}}/opt/{name}
%files\n/opt/{name}
"""
GROUPS = """<comps><group><id>demo</id><name>Demo Tools</name><description>a test</description><packagelist>
<packagereq type="mandatory">demo-lib</packagereq><packagereq type="default">demo-app</packagereq>
<packagereq type="default">demo-extra</packagereq></packagelist></group></comps>"""
ADVISORY = """<updates><update from="a" status="stable" type="security" version="1"><id>DEMO-1</id><title>a fix</title>
<issued date="2024-01-01 00:00:00"/><pkglist><collection><package name="demo-app" version="1.10" release="1" epoch="0"
arch="noarch"><filename>demo-app-1.10-1.noarch.rpm</filename></package></collection></pkglist></update></updates>"""
LOCKS = Path("/etc/dnf/plugins/versionlock.list")


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def installed(name):
    file = Path("/opt", name)
    return file.read_text().strip() if file.exists() else None


@pytest.fixture(scope="module")
def rpms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rpms")
    for name, version, needs in PACKAGES:
        epoch, _, version = version.rpartition(":")
        requires = f"Requires: {needs}" if needs else ""
        (folder / "spec").write_text(SPEC.format(name=name, epoch=epoch or 0, version=version, requires=requires))
        run("rpmbuild", "-bb", "--define", f"_topdir {folder}/top", "--define", f"_rpmdir {folder}", folder / "spec")
    (folder / "groups.xml").write_text(GROUPS)
    (folder / "updateinfo.xml").write_text(ADVISORY)
    run("createrepo_c", "--groupfile", folder / "groups.xml", folder)
    run("modifyrepo_c", folder / "updateinfo.xml", folder / "repodata")
    # Debian's rpm keeps its database in the user's home, where dnf and zypper do not look.
    Path("/etc/rpm").mkdir(exist_ok=True)
    Path("/etc/rpm/macros").write_text("%_dbpath /var/lib/rpm\n")
    LOCKS.parent.mkdir(parents=True, exist_ok=True)
    LOCKS.with_suffix(".conf").write_text(f"[main]\nenabled = 1\nlocklist = {LOCKS}\n")
    return folder


@pytest.fixture
def on_rpm(site, rpms, request):
    site.configure(grains={"os_family": request.param, "osarch": os.uname().machine})
    LOCKS.write_text("")
    shutil.rmtree("/var/cache/zypp/solv", ignore_errors=True)  # zypper cannot follow a database that is emptied.
    site.converge("pkgrepo.managed", "demo", humanname="Demo", baseurl=f"file://{rpms}", gpgcheck=False)
    site.call("pkg.refresh_db")
    yield request.param
    for name in run("rpm", "-qa", "demo-*").split():
        run("rpm", "-e", "--nodeps", name)
    site.converge("pkgrepo.absent", "demo")


on_both = pytest.mark.parametrize("on_rpm", ["RedHat", "Suse"], indirect=True)


@pytest.mark.slow
@on_both
def test_versions(site, on_rpm, rpms):
    preview, applied = site.converge("pkg.installed", "demo-app", version="1.1*", refresh=False)
    assert preview["changes"] == {"demo-app": {"old": "", "new": "1.10-1"}}
    assert applied["changes"] == preview["changes"] | {"demo-lib": {"old": "", "new": "1:1.0-1"}}
    site.converge("pkg.installed", "x", pkgs=[{"demo-app": "<1.10"}, {"demo-lib.noarch": "1.0"}], refresh=False)
    assert installed("demo-app") == "1.9"
    assert site.call("pkg.list_upgrades", refresh=False) == {"demo-app": "2.0-1"}
    if on_rpm == "RedHat":
        assert (
            site.state("pkg.uptodate", "x", security=True, exclude="demo-app")["comment"]
            == "System is already up-to-date"
        )
    assert site.call("pkg.list_repo_pkgs", "demo-app") == {"demo-app": ["2.0-1", "1.10-1", "1.9-1"]}
    site.converge("pkg.patch_installed", "DEMO-1")
    assert installed("demo-app") != "1.9"
    site.converge("pkg.latest", "demo-app", fromrepo="demo")
    assert installed("demo-app") == "2.0"
    site.converge(
        "pkg.installed", "x", sources=[{"demo-extra": f"{rpms}/noarch/demo-extra-1.0-1.noarch.rpm"}], skip_verify=True
    )
    assert site.call("pkg.owner", "/opt/demo-extra") == "demo-extra"
    assert site.call("pkg.info_installed", "demo-lib")["demo-lib"]["epoch"] == "1"
    assert site.state("pkg.installed", "demo-absent", refresh=False)["result"] is False
    _, applied = site.converge("pkg.purged", "demo-app")
    assert applied["changes"]["demo-app"] == {"old": "2.0-1", "new": ""}


@pytest.mark.slow
@on_both
def test_holds_and_repairs(site, on_rpm):
    site.converge("pkg.installed", "demo-app", version="1.9", hold=True, refresh=False)
    assert "being held" in site.state("pkg.installed", "demo-app", version="2.0", refresh=False)["comment"]
    site.converge("pkg.installed", "demo-app", version="2.0", update_holds=True, refresh=False)
    assert site.call("pkg.list_holds") == ["demo-app-0:2.0-1.*" if on_rpm == "RedHat" else "demo-app"]
    site.converge("pkg.unheld", "demo-app")
    Path("/opt/demo-app").chmod(0o600)
    assert site.call("pkg.modified", "demo-app", size=False) == {
        "/opt/demo-app": {"changes": ["mode"], "config": False}
    }
    Path("/opt/demo-app").unlink()
    _, applied = site.converge("pkg.installed", "demo-app", pkg_verify=True, refresh=False)
    assert ("remediated" in applied["comment"], installed("demo-app")) == (True, "2.0")


@pytest.mark.slow
@on_both
def test_attributes_and_differences(site, on_rpm):
    changes = site.call("pkg.install", "demo-app", version="1.9", diff_attr=["release"])
    assert changes["demo-app"] == {"old": "", "new": [{"version": "1.9", "release": "1", "arch": "noarch"}]}
    assert site.call("pkg.list_pkgs", attr="epoch")["demo-lib"] == [{"epoch": "1", "version": "1.0", "arch": "noarch"}]
    assert site.call("pkg.info_installed", "demo-lib", attr="license", all_versions=True) == {
        "demo-lib": [{"license": "MIT", "edition": "1:1.0-1"}]
    }
    Path("/opt/demo-app").write_text("edited\n")
    assert site.call("pkg.diff", "/opt/demo-app", "/opt/demo-lib", "/etc/passwd", "/nowhere") == {
        "/opt/demo-app": "--- A /opt/demo-app\n+++ B /opt/demo-app\n@@ -1 +1 @@\n-1.9\n+edited",
        "/opt/demo-lib": "Unchanged",
        "/etc/passwd": "Not managed",
        "/nowhere": "N/A",
    }
    files = site.call("pkg.download", "demo-app", "demo-absent")
    file = files["demo-app"]["path"] if on_rpm == "Suse" else files["demo-app"]
    assert "-2.0\n+edited" in site.call("lowpkg.diff", file, "/opt/demo-app")
    assert files["_error"].endswith("demo-absent")
    if on_rpm == "Suse":
        assert site.call("pkg.list_provides")["demo-lib-ability"] == ["demo-lib"]
        assert site.call("pkg.info_available", "demo-extra")["demo-extra"]["installed"] is False
        site.call("pkg.hold", "demo-absent")
        assert site.call("pkg.clean_locks") == {"removed": 1}


@pytest.mark.slow
@on_both
def test_root(site, on_rpm, rpms):
    image = site.root / "image"
    site.converge("pkgrepo.managed", "inner", humanname="Inner", baseurl=f"file://{rpms}", gpgcheck=False, root=image)
    site.converge("pkg.installed", "demo-app", root=image)
    assert ((image / "opt/demo-app").read_text(), installed("demo-app")) == ("2.0\n", None)
    assert (site.call("pkg.version", "demo-app", root=image), site.call("pkg.version", "demo-app")) == ("2.0-1", "")
    assert (list(site.call("pkg.list_repos", root=image)), list(site.call("pkg.list_repos"))) == (["inner"], ["demo"])
    site.converge("pkg.removed", "demo-app", root=image)
    assert not (image / "opt/demo-app").exists()


@pytest.mark.slow
def test_products(site):
    site.configure(grains={"os_family": "Suse"})
    fields = "<name>Demo</name><version>1</version><arch>noarch</arch><description>two\n lines</description>"
    site.write("image/etc/products.d/Demo.prod", f'<product schemeversion="0">{fields}</product>'.encode())
    [product] = site.call("pkg.list_products", root=site.root / "image")
    assert (product["name"], product["installed"], product["description"]) == ("Demo", True, "two lines")


def test_apt_has_no_root(site):
    assert "'root' is not for aptpkg" in site.state("pkg.installed", "bash", root=site.out)["comment"]


@pytest.mark.slow
@pytest.mark.parametrize("on_rpm", ["RedHat"], indirect=True)
def test_groups(site, on_rpm):
    assert site.call("pkg.group_list")["available"] == ["Demo Tools"]
    assert "cannot be skipped" in site.state("pkg.group_installed", "demo", skip=["demo-lib"])["comment"]
    _, applied = site.converge("pkg.group_installed", "Demo Tools", skip=["demo-extra"])
    assert sorted(applied["changes"]) == ["demo-app", "demo-lib"]


@pytest.mark.slow
@pytest.mark.parametrize("on_rpm", ["Suse"], indirect=True)
def test_capabilities_and_downloads(site, on_rpm):
    site.converge("pkg.installed", "demo-extra-ability", resolve_capabilities=True)
    site.converge("pkg.downloaded", "demo-lib")
    assert (installed("demo-extra"), installed("demo-lib")) == ("1.0", None)
    assert list(site.call("pkg.search", "demo-lib", match="exact")) == ["demo-lib"]
    site.converge("pkg.installed", "demo-app", version="1.9")
    site.converge("pkg.installed", "patch:DEMO-1")
    assert installed("demo-app") != "1.9"


def test_patterns(site, monkeypatch):
    """Debian's zypper is built without them."""
    site.configure(grains={"os_family": "Suse"})
    answer = '<solvable status="installed" name="lamp" summary="Web &amp; SQL" kind="pattern" edition="1-2"/>'
    site.write("bin/zypper", f"#!/bin/sh\ncase $* in *'--type pattern'*) echo '{answer}' ;; esac").chmod(0o755)
    monkeypatch.setenv("PATH", f"{site.root}/bin:{os.environ['PATH']}")
    assert site.call("pkg.list_patterns") == {"lamp": {"installed": True, "summary": "Web & SQL"}}
    assert site.call("pkg.version", "pattern:lamp") == "1-2"


def test_repo_files_keep_what_they_have(site):
    site.configure(grains={"os_family": "RedHat"})
    file = site.write(
        "out/base.repo",
        "# Ours\n[base]\nname = Base\nmirrorlist=https://example.test/m\ngpgcheck=yes\n\n[other]\nname=x\n",
    )
    keys = ["file:///a", "file:///b"]
    arguments = {"humanname": "Base", "baseurl": "https://example.test/$basearch", "gpgcheck": True, "gpgkey": keys}
    _, applied = site.converge(
        "pkgrepo.managed", "base", basedir=site.out, disabled=True, comments=["why"], **arguments
    )
    assert sorted(applied["changes"]) == ["baseurl", "comments", "enabled", "gpgkey", "mirrorlist"]
    assert file.read_text() == (
        "# Ours\n[base]\nname = Base\ngpgcheck=yes\nenabled=0\ngpgkey=file:///a\n file:///b\n"
        "baseurl=https://example.test/$basearch\n# why\n\n[other]\nname=x\n"
    )
    assert "needs one of baseurl" in site.state("pkgrepo.managed", "new", basedir=site.out)["comment"]
    for name in ("base", "other"):
        site.converge("pkgrepo.absent", name, basedir=site.out)
    assert not file.exists()


@pytest.mark.parametrize(
    ("family", "ascending"),
    [
        ("RedHat", "1.0~rc1 1.0 1.0^git1 1.0a 1.0.1-1 1.0.1-2.el9 1.0.1-10 1.010 1:0.1"),
        ("Arch", "1.0a 1.0rc 1.0 1.0.a 1.0.1-1 1.0.1-2 1.1 1:0.1"),
        ("Alpine", "1.0_alpha 1.0_rc2 1.0_rc10 1.0-r0 1.0-r3 1.0_p1 1.0a 1.0.1 1.10"),
    ],
)
def test_order_of_versions(site, family, ascending):
    site.configure(grains={"os_family": family})
    versions = ascending.split()
    for older, newer in zip(versions, versions[1:], strict=False):
        assert (site.call("pkg.version_cmp", older, newer), site.call("pkg.version_cmp", newer, older)) == (-1, 1)


def write_tar(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))


@pytest.mark.slow
def test_pacman(site):
    site.configure(grains={"os_family": "Arch"})
    index = {}
    for name, version, needs in PACKAGES:
        file = site.root / f"{name}-{version}-1-any.pkg.tar.gz"
        info = f"pkgname = {name}\npkgver = {version}-1\narch = any\n" + (f"depend = {needs}\n" if needs else "")
        write_tar(file, {".PKGINFO": info, f"opt/{name}": version})
        fields = {
            "FILENAME": file.name,
            "NAME": name,
            "VERSION": f"{version}-1",
            "ARCH": "any",
            "GROUPS": "demo",
            "DEPENDS": needs,
            "CSIZE": file.stat().st_size,
        }
        index[name] = (
            f"{name}-{version}-1/desc",
            "".join(f"%{key}%\n{value}\n\n" for key, value in fields.items() if value),
        )
    write_tar(site.root / "demo.db", dict(index.values()))
    Path("/var/lib/pacman").mkdir(exist_ok=True)
    Path("/etc/pacman.conf").write_text(f"[options]\nSigLevel = Never\n[demo]\nServer = file://{site.root}\n")
    site.converge("pkg.installed", "demo-lib", hold=False)
    site.converge("pkg.installed", "x", sources=[{"demo-app": f"{site.root}/demo-app-1.9-1-any.pkg.tar.gz"}])
    assert site.call("pkg.list_upgrades") == {"demo-app": "2.0-1"}
    assert site.converge("pkg.uptodate", "x")[1]["changes"] == {"demo-app": {"old": "1.9-1", "new": "2.0-1"}}
    assert site.call("pkg.group_list")["partially_installed"] == ["demo"]
    assert list(site.converge("pkg.group_installed", "demo")[1]["changes"]) == ["demo-extra"]
    assert (site.call("pkg.owner", "/opt/demo-app"), site.call("test.provider", "pkg")) == ("demo-app", "pacmanpkg")
    site.converge("pkg.purged", "x", pkgs=["demo-app", "demo-lib", "demo-extra"])


def test_apk(site, monkeypatch):
    site.configure(grains={"os_family": "Alpine"})
    database = Path("/lib/apk/db/installed")
    database.parent.mkdir(parents=True)
    database.write_text("")
    script = f"""
        #!/bin/sh
        case $1 in
          search) echo demo-app-1.9-r0; echo demo-app-1.10-r2; exit ;;
          add) printf 'P:demo-app\\nV:1.10-r2\\n' > {database} ;;
          del) : > {database} ;;
        esac
        echo "$@" >> {site.root}/calls
    """
    site.write("bin/apk", script).chmod(0o755)
    monkeypatch.setenv("PATH", f"{site.root}/bin:{os.environ['PATH']}")
    site.converge("pkg.installed", "demo-app", version=">1.9", refresh=False)
    assert site.state("pkg.latest", "demo-app")["comment"] == "Package demo-app is already up-to-date"
    site.converge("pkg.purged", "demo-app")
    assert (site.root / "calls").read_text().splitlines() == [
        "add -- demo-app=1.10-r2",
        "update",
        "del --purge -- demo-app",
    ]
    shutil.rmtree("/lib/apk")


def test_copr(site, monkeypatch):
    site.configure(grains={"os_family": "RedHat"})
    section = "[copr:copr.fedorainfracloud.org:ann:tools]\\nname=Copr\\nbaseurl=file:///x\\n"
    site.write(
        "bin/dnf", f"#!/bin/sh\n[ \"$*\" = '-y copr enable ann/tools' ] && printf '{section}' > {site.out}/a.repo"
    ).chmod(0o755)
    monkeypatch.setenv("PATH", f"{site.root}/bin:{os.environ['PATH']}")
    site.converge("pkgrepo.managed", "tools", copr="ann/tools", basedir=site.out)
    site.converge("pkgrepo.absent", "tools", copr="ann/tools", basedir=site.out)
