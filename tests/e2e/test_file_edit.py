"""The file states that change part of a file."""

import os

import pytest

BLOCK = {"marker_start": "# <", "marker_end": "# >"}


@pytest.mark.parametrize(
    ("function", "arguments", "before", "after"),
    [
        ("replace", {"pattern": r"^(\w)=1$", "repl": r"\1=2"}, "a=1\nb=1\n", "a=2\nb=2\n"),
        ("replace", {"pattern": "A", "repl": "\\", "flags": ["I"], "backslash_literal": True}, "a", "\\"),
        ("replace", {"pattern": "^x", "repl": "b=(1)", "append_if_not_found": True}, "a", "a\nb=(1)\n"),
        ("replace", {"pattern": "^x", "repl": "", "prepend_if_not_found": True, "not_found_content": "b"}, "a", "b\na"),
        ("append", {"text": ["a  = 1", "b\nc"]}, " a = 1", " a = 1\nb\nc\n"),
        ("append", {"text": "a (b)", "ignore_whitespace": False}, "a  (b)\n", "a  (b)\na (b)\n"),
        ("append", {"sources": ["salt://text"], "context": {"word": "b"}}, "a\n", "a\nb\n"),
        ("prepend", {"text": ["a", "b"]}, "a\n", "b\na\n"),
        ("prepend", {"text": "b", "header": True}, "a\nb\n", "b\na\nb\n"),
        ("blockreplace", BLOCK | {"content": "x"}, "a\n# < hi\nold\n# > bye\nb", "a\n# < hi\nx\n# > bye\nb"),
        (
            "blockreplace",
            BLOCK | {"content": "x\n", "append_if_not_found": True},
            "a\r\nb",
            "a\r\nb\r\n# <\r\nx\r\n# >\r\n",
        ),
        ("blockreplace", BLOCK | {"content": "x", "insert_after_match": "^a"}, "a\nb\n", "a\n# <\nx\n# >\nb\n"),
        ("line", {"mode": "ensure", "content": "x", "after": "a$"}, "  a\nb\n", "  a\n  x\nb\n"),
        ("line", {"mode": "ensure", "content": "x", "after": "a", "before": "c"}, "a\r\nb\r\nc\r\n", "a\r\nx\r\nc\r\n"),
        ("line", {"mode": "insert", "content": "x", "before": "b"}, "a\nb\n", "a\nx\nb\n"),
        ("line", {"mode": "replace", "content": "a=2", "match": "a="}, "\ta=1\n", "\ta=2\n"),
        ("line", {"mode": "delete", "content": "f("}, "a\nf(x)\n", "a\n"),
        ("keyvalue", {"key": "a", "value": 2}, "a=1\nab=1\na=3\n", "a=2\nab=1\n"),
        ("keyvalue", {"key": "A", "value": "x", "uncomment": "# ", "key_ignore_case": True}, "# a=1\n", "a=x\n"),
        ("keyvalue", {"key_values": {"b": 2}, "separator": " ", "append_if_not_found": True}, "a 1", "a 1\nb 2\n"),
        ("keyvalue", {"key": "a", "value": 1, "prune": True}, "b=2\na=1\n", "a=1\n"),
        ("comment", {"regex": "^a.*1$"}, "a=1\na=2\n", "#a=1\na=2\n"),
        ("comment", {"regex": "(?i)^A", "char": "*"}, "a\n", "*a\n"),
        ("uncomment", {"regex": "a="}, "#a=1\n#b\n", "a=1\n#b\n"),
        ("patch", {"source": "salt://patch"}, "a\n", "b\n"),
    ],
)
def test_edit(site, function, arguments, before, after):
    site.write("salt/text", "{{ word }}\n")
    site.write("salt/patch", "--- f\n+++ f\n@@ -1 +1 @@\n-a\n+b\n")
    target = site.write("out/file", before.encode())
    os.chown(target, 1, 2)
    target.chmod(0o640)
    preview, applied = site.converge(f"file.{function}", target, **arguments)
    assert (preview["result"], bool(preview["changes"]), bool(applied["changes"])) == (None, True, True)
    assert site.snapshot()[target] == (0o100640, 1, 2, after.encode())


@pytest.mark.parametrize(
    ("function", "arguments", "complaint"),
    [
        ("replace", {"pattern": "(", "repl": ""}, "'pattern' is not a valid regular expression"),
        ("replace", {"pattern": "a", "repl": None}, "'repl' is None"),
        ("append", {}, "No text found"),
        ("blockreplace", BLOCK, "Unterminated marked block"),
        ("blockreplace", {}, "Markers were not found"),
        ("line", {"mode": "ensure", "content": "x", "after": "a"}, "more than expected occurrences"),
        ("comment", {"regex": "z"}, "Pattern not found"),
        ("patch", {"source": "salt://patch"}, "would not apply cleanly"),
        ("patch", {"source": "salt://patch", "options": "-o x"}, "options are not allowed: -o"),
    ],
)
def test_refusal(site, function, arguments, complaint):
    site.write("salt/patch", "--- f\n+++ f\n@@ -1 +1 @@\n-y\n+z\n")
    target = site.write("out/file", "a\na\n# <\n")
    before = site.snapshot()
    result = site.state(f"file.{function}", target, **arguments)
    assert (result["result"], site.snapshot()) == (False, before)
    assert complaint in result["comment"]


def test_edit_goes_through_links_and_keeps_a_private_backup(site):
    real = site.write("out/real", "a")
    real.chmod(0o600)
    os.link(real, site.out / "twin")
    (site.out / "link").symlink_to("real")
    site.converge("file.replace", site.out / "link", pattern="a", repl="b")
    assert [(site.out / name).read_text() for name in ("twin", "real.bak", "link.bak")] == ["b", "a", "a"]
    assert (site.out / "real.bak").stat().st_mode == 0o100600


def test_append_reaches_a_program_that_has_the_file_open(site):
    with site.write("out/log", "a\n").open() as log:
        site.converge("file.append", log.name, text="b")
        assert log.read() == "a\nb\n"


def test_wide_encodings(site):
    target = site.write("out/file", "é\n".encode("utf-16"))
    site.converge("file.replace", target, pattern="é", repl="ü", encoding="utf-16")
    site.converge("file.blockreplace", target, content="x", append_if_not_found=True, **BLOCK)
    assert target.read_bytes() == "ü\n# <\nx\n# >\n".encode("utf-16")


def test_each_block_gets_its_own_accumulator(site):
    target = site.write("out/file", "")
    site.apply(f"""
        {{% for id in 'a', 'b' %}}
        {{{{ id }}}}:
          file.blockreplace:
            [name: {target}, marker_start: '<{{{{ id }}}}', marker_end: '{{{{ id }}}}>', append_if_not_found: true]
        text {{{{ id }}}}:
          file.accumulated: [filename: {target}, text: for {{{{ id }}}}, require_in: [file: {{{{ id }}}}]]
        {{% endfor %}}
    """)
    assert target.read_text() == "<a\nfor a\na>\n<b\nfor b\nb>\n"
