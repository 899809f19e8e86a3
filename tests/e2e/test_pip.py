"""pip and virtualenv, with wheels that are made here."""

import os
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def wheels():
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o755)
    for name, version in [("Demo_Lib", "1.0"), ("Demo_Lib", "1.10"), ("Demo_Lib", "2.0rc1"), ("other", "3")]:
        with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            info = f"{name}-{version}.dist-info"
            wheel.writestr(f"{name.lower()}/__init__.py", "")
            wheel.writestr(f"{name.lower()}/data.txt", version)
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")
    return folder


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    subprocess.run(["virtualenv", "-q", "--no-setuptools", "--no-wheel", folder], check=True)
    return folder


@pytest.fixture(autouse=True)
def only_local_wheels(monkeypatch, wheels):
    for name in [name for name in os.environ if name.startswith("PIP_") or name == "PYTHONDONTWRITEBYTECODE"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheels))


def test_install_upgrade_and_remove(site, venv):
    preview, applied = site.converge("pip.installed", "demo.lib >= 1, < 1.5", bin_env=venv)
    assert preview["comment"] == "Python package demo.lib >= 1, < 1.5 is set to be installed"
    assert applied["changes"] == {"demo-lib==1.0": "Installed"}
    assert site.call("virtualenv.get_resource_content", venv, "demo_lib", "data.txt") == "1.0"
    assert site.call("pip.list", "demo", bin_env=venv / "bin/pip") == {"demo-lib": "1.0"}
    assert site.state("pip.installed", "demo-lib", bin_env=venv, upgrade=True)["changes"] == {
        "demo-lib==1.10": "Installed"
    }
    assert site.state("pip.installed", "demo-lib", bin_env=venv, upgrade=True)["comment"].endswith("and up-to-date")
    _, applied = site.converge("pip.removed", "Demo_Lib", bin_env=venv)
    assert applied["changes"] == {"Demo_Lib": "Removed"}


def test_requirements_file(site, venv):
    site.write("salt/requirements.txt", "other\r\n")
    _, applied = site.converge("pip.installed", "x", requirements="salt://requirements.txt", bin_env=venv)
    assert applied["changes"] == {"requirements": True}


def test_without_bin_env_only_modules_see_it(site):
    site.converge("pip.installed", "other")
    site.write("salt/_modules/probe.py", "def where():\n    import other\n    return other.__file__\n")
    site.call("saltutil.sync_modules")
    assert site.call("probe.where").startswith("/var/lib/brine/python/")
    assert subprocess.run(["/usr/bin/python3", "-c", "import other"], check=False).returncode == 1
    site.converge("pip.removed", "other")


def test_a_wheel_into_a_folder(site, venv, wheels):
    site.converge("pip.installed", wheels / "other-3-py3-none-any.whl", bin_env=venv, target=site.out / "lib")
    assert (site.out / "lib/other/data.txt").exists()


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("absent", {}, "Failed to install packages: absent. Error:"),
        ("absent=1", {}, "'=' is not supported, use '==' instead."),
        ("x", {"requirements": "salt://nowhere"}, "pip requirements file 'salt://nowhere' not found"),
        ("x", {"bin_env": "/nowhere"}, "could not find a pip binary"),
        ("x", {"index_url": "nonsense"}, "'nonsense' is not a valid URL"),
    ],
)
def test_failures(site, venv, name, arguments, message):
    result = site.state("pip.installed", name, **{"bin_env": venv} | arguments)
    assert result["result"] is False
    assert message in result["comment"]


@pytest.mark.parametrize(
    ("version", "met", "unmet"),
    [
        (
            "1.10",
            [">1.9", "==1.10.0", "~=1.2", "==1.*", "!=1.1", "[extra]<2"],
            ["<1.9", "~=1.2.0", "==1.1.*", "===1.10.0"],
        ),
        ("2.0rc1", [">=2.0b2", ">2.0.dev1", "<2.0rc2"], ["<2.0", ">=2.0"]),
        ("1.0.post1+ours", ["==1.0.post1", ">=1.0"], [">1.0", "==1.0.post1+theirs", ">=1!0.1"]),
    ],
)
def test_conditions_on_versions(site, version, met, unmet):
    site.write("out/pyvenv.cfg", "include-system-site-packages = false\n")
    site.write(f"out/lib/python3/site-packages/demo-{version}.dist-info/METADATA", "")
    state = "'demo{}':\n  pip.installed: [bin_env: {}]\n"
    results = site.apply("".join(state.format(condition, site.out) for condition in met + unmet), test=True)
    assert [name.removeprefix("demo") for name, result in results.items() if result["result"]] == met


def test_virtualenv_for_a_user(site, wheels):
    home = Path(tempfile.mkdtemp())
    subprocess.run(["useradd", "-d", home, "pipper"], check=True)
    subprocess.run(["chown", "pipper", home], check=True)
    site.write("salt/base.txt", "other\n").chmod(0o600)
    site.write("salt/all.txt", "-r base.txt  # shared\ndemo-lib<1.5\n")
    arguments = {"user": "pipper", "venv_bin": "virtualenv"}
    created = site.state("virtualenv.managed", home / "env", requirements="salt://all.txt", **arguments)
    assert created["comment"] == "Created new virtualenv"
    assert created["changes"]["packages"] == {"new": ["Demo_Lib==1.0", "other==3"], "old": ""}
    assert (home / "env/pyvenv.cfg").owner() == "pipper"
    again = site.state("virtualenv.managed", home / "env", pip_pkgs=["other"], **arguments)
    assert (again["comment"], again["changes"]) == ("virtualenv exists", {})
