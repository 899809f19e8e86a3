"""The example site, the packages and the generated reference."""

import subprocess

from conftest import BRINE_CALL, CHECKOUT


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True, cwd="/").stdout


def assert_demo_converges(demo, program):
    dry, real, again = run(demo, program).split("==> ")[1:4]
    assert "Succeeded: 6 (unchanged=6, changed=6)" in dry
    assert "Succeeded: 6 (changed=6)" in real
    assert "Succeeded: 6\n" in again


def test_an_install_applies_the_example(tmp_path):
    run("cmake", "--install", CHECKOUT / "build", "--prefix", tmp_path)
    assert not (tmp_path / "bin/salt-call").exists()
    assert_demo_converges(tmp_path / "share/doc/brine/examples/demo", tmp_path / "bin/brine-call")


def test_the_packages_apply_the_example_under_salts_name(tmp_path):
    run("cpack", "--config", CHECKOUT / "build/CPackConfig.cmake", "-B", tmp_path)
    run("dpkg", "--install", *tmp_path.glob("*.deb"))
    assert_demo_converges("/usr/share/doc/brine/examples/demo", "/usr/bin/salt-call")


def test_the_reference_is_current(tmp_path):
    def pages(folder):
        return {page.relative_to(folder): page.read_text() for page in folder.rglob("*.md")}

    run(CHECKOUT / "tools/write-reference", BRINE_CALL, tmp_path)
    assert pages(tmp_path) == pages(CHECKOUT / "docs/reference"), "run `make reference`"
