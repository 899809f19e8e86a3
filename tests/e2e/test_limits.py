"""Past a limit comes a quick, clear refusal."""

import resource
import subprocess

import pytest
from conftest import BRINE_CALL

pytestmark = pytest.mark.unsanitized

DOUBLED = "{% set n = namespace(l=['x' * 1000]) %}{% for _ in range(99) %}{% set n.l = [n.l, n.l] %}{% endfor %}"
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 60))
CASES = {
    "output": ("{% set s = 'x' * 10000000 %}{% for _ in range(1000) %}{{ s }}{% endfor %}", "256 MiB"),
    "pieces": ("{% for _ in range(100000) %}{% for _ in range(100000) %}x{% endfor %}{% endfor %}", "10,000,000"),
    "captured": ("{% set s = 'x' * 10000000 %}{% set t %}{% for _ in s %}{{ s }}{% endfor %}{% endset %}", "256 MiB"),
    "printed": (DOUBLED + "{{ n.l }}", "256 MiB"),
    "as JSON": (DOUBLED + "{{ n.l | json }}", "256 MiB"),
    "padding": ("{{ '%9999999999s' % 'a' }}", "256 MiB"),
    "random text": ("{{ salt['random.get_str'](10 ** 10) }}", "256 MiB"),
    "backtracking": ("{{ ('a' * 50 ~ 'b') | regex_match('(a+)+$') }}", "match limit"),
    "expressions": ("{{ " + "(" * 100_000, "300 levels"),
    "statements": ("{% if 1 %}" * 100_000, "300 levels"),
    "includes": ("{% include 'main.sls' %}", "recursion depth"),
    "YAML": ("- " * 100_000, "500 levels"),
    "JSON": ("#!json\n" + "[" * 100_000, "500 levels"),
    "aliases": (ALIASES, "aliases expand"),
    "aliases of a long text": (f"a: &a {'x' * 1_000_000}\nb: [{'*a,' * 20_000}]", "aliases expand"),
}


def refusal(site):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    command = [BRINE_CALL, "-c", site.root / "etc", "state.show_sls", "main"]
    done = subprocess.run(command, preexec_fn=cap, capture_output=True, check=False)
    assert done.returncode == 1
    return (done.stdout + done.stderr).decode()


@pytest.mark.parametrize("case", CASES)
def test_an_sls_past_a_limit(site, case):
    text, limit = CASES[case]
    site.write("salt/main.sls", text)
    message = refusal(site)
    assert limit in message
    assert "main.sls:" in message


def test_a_file_too_large_to_render(site):
    with site.write("salt/main.sls", "").open("r+") as file:
        file.truncate(8 << 30)
    assert "larger than 256 MiB" in refusal(site)
