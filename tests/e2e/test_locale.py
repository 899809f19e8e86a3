"""The locale and timezone states."""

import shutil
from pathlib import Path

import pytest
from machine import set_aside, stand_in

LOCALTIME, ADJTIME, DEFAULT = Path("/etc/localtime"), Path("/etc/adjtime"), Path("/etc/default/locale")


@pytest.fixture(autouse=True)
def blank_settings(monkeypatch):
    monkeypatch.delenv("TZ", raising=False)
    with set_aside(LOCALTIME, ADJTIME, DEFAULT, "/etc/timezone", "/etc/locale.conf", "/etc/locale.gen", "/run/systemd"):
        LOCALTIME.symlink_to("../usr/share/zoneinfo/Etc/UTC")
        yield


def test_timezone(site):
    preview, applied = site.converge("timezone.system", "Asia/Tokyo")
    assert preview["comment"] == "Timezone Asia/Tokyo needs to be set"
    assert (applied["comment"], applied["changes"]) == ("Set timezone Asia/Tokyo", {"timezone": "Asia/Tokyo"})
    assert Path("/etc/timezone").read_text() == "Asia/Tokyo\n"
    answers = [site.call(f"timezone.get_{what}") for what in ("zone", "zonecode", "offset", "hwclock")]
    assert answers == ["Asia/Tokyo", "JST", "+0900", "UTC"]


def test_a_copied_zone_file_counts(site):
    LOCALTIME.unlink()
    shutil.copy("/usr/share/zoneinfo/Asia/Tokyo", LOCALTIME)
    assert site.state("timezone.system", "Asia/Tokyo")["changes"] == {}
    site.converge("timezone.system", "Europe/Oslo")


@pytest.mark.parametrize("zone", ["Asia/Atlantis", "Asia", "zone.tab", "../zoneinfo/UTC"])
def test_unknown_zone(site, zone):
    result = site.state("timezone.system", zone)
    assert (result["result"], site.call("timezone.get_zone")) == (False, "Etc/UTC")
    assert "Zone does not exist" in result["comment"]


def test_hardware_clock(site):
    ADJTIME.write_text("0.5 17 0.0\n17\nLOCAL\n")
    assert site.state("timezone.system", "Etc/UTC", utc=False)["changes"] == {}
    _, applied = site.converge("timezone.system", "Etc/UTC")
    assert (applied["changes"], ADJTIME.read_text()) == ({"utc": True}, "0.5 17 0.0\n17\nUTC\n")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("#LANG=x\nLANG=C\nLC_TIME=C\n", '#LANG=x\nLANG="C.UTF-8"\nLC_TIME=C\n'),
        ("LC_TIME=C", 'LC_TIME=C\nLANG="C.UTF-8"\n'),
        ("LANG='C.UTF-8'\r\n", "LANG='C.UTF-8'\n"),
    ],
)
def test_system_locale(site, before, after):
    DEFAULT.write_text(before)
    site.converge("locale.system", "C.UTF-8")
    assert DEFAULT.read_text() == after
    assert before.startswith("LANG='") or Path(f"{DEFAULT}.bak").read_text() == before


def test_systemd_is_told(site, monkeypatch):
    Path("/run/systemd/system").mkdir(parents=True)
    DEFAULT.write_text('LANG=C\nLC_TIME="en_DK.UTF-8"\n')
    stand_in(site, monkeypatch, "localectl")
    calls = stand_in(site, monkeypatch, "timedatectl")
    assert site.call("locale.set_locale", "C.UTF-8")
    assert site.call("timezone.set_zone", "Asia/Tokyo")
    assert calls() == ["localectl set-locale LANG=C.UTF-8 LC_TIME=en_DK.UTF-8", "timedatectl set-timezone Asia/Tokyo"]


def test_locale_present(site):
    listing = site.write("/etc/locale.gen", "# fo_FO ISO-8859-1\n# fo_FO.UTF-8 UTF-8\n")
    _, applied = site.converge("locale.present", "fo_FO")
    assert (applied["comment"], applied["changes"]) == ("Generated locale fo_FO", {"locale": "fo_FO"})
    assert listing.read_text() == "fo_FO ISO-8859-1\n\n# fo_FO.UTF-8 UTF-8\n"
    assert site.state("locale.present", "C.UTF-8 UTF-8")["changes"] == {}
    assert site.state("locale.present", "xx_XX.UTF-8")["result"] is False
