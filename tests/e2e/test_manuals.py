"""Manual pages and completions, read by the real man, bash and zsh."""

import subprocess

import pytest
from conftest import CHECKOUT, on_terminal

HELP = CHECKOUT / "build/help"
PROGRAMS = sorted(path.name for path in (CHECKOUT / "build/bin").glob("brine*"))


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_page_has_every_option_of_the_help(name):
    page = subprocess.run(
        ["groff", "-man", "-ww", "-Tascii", "-P-cbou", HELP / "man" / name], capture_output=True, text=True, check=True
    )
    assert page.stderr == ""
    usage = subprocess.check_output([CHECKOUT / "build/bin" / name, "--help"], text=True)
    assert all(line.strip() in page.stdout for line in usage.splitlines() if line.startswith("  -"))


CASES = [
    ("brine-call", "--local state.rollb", "--local state.rollback"),
    ("brine-check", "--agai", "--against"),
    ("brine-run", "jobs.lookup_j", "jobs.lookup_jid"),
    ("brine", "web1 pillar.expl", "web1 pillar.explain"),
]


@pytest.mark.parametrize(("name", "typed", "completed"), CASES)
def test_bash(name, typed, completed):
    script = f'. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _{name}; echo "${{COMPREPLY[@]}}"'
    offered = subprocess.check_output(["bash", "-c", script, HELP / "bash" / name, name, *typed.split()], text=True)
    assert offered.split() == completed.split()[-1:]


@pytest.mark.parametrize(("name", "typed", "completed"), CASES)
def test_zsh(tmp_path, name, typed, completed):
    (tmp_path / f"_{name}").symlink_to(HELP / "zsh" / name)
    setup = f'fpath=({tmp_path} $fpath); autoload compinit; compinit -uD; {name}() {{ echo "[$*]"; exit; }}'
    (tmp_path / ".zshrc").write_text(setup)
    shown = on_terminal(["env", f"ZDOTDIR={tmp_path}", "zsh", "-di"], typed=f"{name} {typed}\t\n")
    assert f"[{completed}]" in shown.replace("=]", "]")
