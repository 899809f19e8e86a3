"""The rvm states, on a stand-in that keeps its lists in files."""

from machine import set_aside, stand_in

RVM = """#!/bin/sh
cd /usr/local/rvm; touch rubies gemsets
case "$*" in
  list) echo '# rvm rubies'; cat rubies ;;
  install*) echo "   $2-p100 [ x86_64 ]" >> rubies ;;
  'alias create default'*) sed -i "s/^  / */" rubies ;;
  *'gemset list') echo 'gemsets for ruby-3.2.2 (found in /usr/local/rvm/gems)'; echo '=> (default)'; cat gemsets ;;
  *'gemset create'*) echo "   $6" >> gemsets ;;
  *) exit 1 ;;
esac
"""


def test_rubies_and_gemsets(site, monkeypatch):
    program = site.write("rvm", RVM)
    stand_in(site, monkeypatch, "curl", f"echo 'install -D {program} /usr/local/rvm/bin/rvm'")
    with set_aside("/usr/local/rvm"):
        assert site.state("rvm.gemset_present", "app")["comment"] == "RVM is not installed."
        assert site.converge("rvm.installed", "ruby-3.2.2", opts=["--docs"])[1]["changes"] == {
            "ruby-3.2.2": "Installed"
        }
        assert site.converge("rvm.installed", "3.2.2", default=True)[1]["changes"] == {"3.2.2": "Default"}
        assert site.call("rvm.list") == [["ruby", "3.2.2-p100", True]]
        assert site.converge("rvm.gemset_present", "3.2.2@app")[1]["changes"] == {"app": "created"}
        assert site.call("rvm.gemset_list") == ["(default)", "app"]
        assert site.state("rvm.gemset_present", "jruby@app")["result"] is False


def test_a_failed_download_installs_nothing(site, monkeypatch):
    stand_in(site, monkeypatch, "curl", "echo 'no route' >&2; exit 7")
    assert "no route" in site.state("rvm.installed", "ruby-3.2.2")["comment"]
