"""From top files and SLS files to the list of states."""

import pytest


def ids(chunks):
    return [chunk["__id__"] for chunk in chunks]


@pytest.mark.parametrize(
    ("target", "matcher", "expected"),
    [
        ("node.*", None, True),
        ("web*", None, False),
        (r"node\.\w+", "pcre", True),
        ("a,node.example.test", "list", True),
        ("roles:w*", "grain", True),
        ("roles:mail", "grain", False),
        ("site:rack:r[0-9]+", "grain_pcre", True),
        ("tier:GOLD", "pillar", True),
        ("tier:g.ld", "pillar_pcre", True),
        ("tier:g*", "pillar_exact", False),
        ("127.0.0.0/8", "ipcidr", True),
        ("192.0.2.0/24", "ipcidr", False),
        ("nested", "nodegroup", True),
        ("G@roles:web and not I@tier:free", None, True),
        ("web* or ( L@node.example.test and G;@site;rack;r7 )", "compound", True),
        ("node* not N@named", None, False),
    ],
)
def test_top_file_matchers(site, target, matcher, expected):
    site.configure(
        grains={"roles": ["web", "db"], "site": {"rack": "r7"}},
        nodegroups={"named": ["other", "node.example.test"], "nested": "N@named and G@roles:db"},
    )
    site.set_pillar({"tier": "gold"})
    site.write("salt/top.sls", f"base:\n  '{target}': [{f'match: {matcher}, ' if matcher else ''}app]")
    assert site.call("state.show_top") == ({"base": ["app"]} if expected else {})


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("merge", {"base": ["common"], "dev": ["from-base"]}),
        ("same", {"base": ["common"], "dev": ["from-dev"]}),
        ("merge_all", {"base": ["common", "stray"], "dev": ["from-base", "from-dev"]}),
    ],
)
def test_top_file_merging(site, strategy, expected):
    roots = {"base": [f"{site.root}/salt"], "dev": [f"{site.root}/dev"]}
    site.configure(file_roots=roots, top_file_merging_strategy=strategy)
    site.write("salt/top.sls", "base: {'*': [common]}\ndev: {'*': [from-base]}")
    site.write("dev/top.sls", "base: {'*': [stray]}\ndev: {'*': [from-dev]}")
    assert site.call("state.show_top") == expected


def test_environments_have_their_own_files(site):
    site.configure(file_roots={"base": [f"{site.root}/salt"], "__env__": [f"{site.root}/envs/__env__"]})
    site.write("salt/shared.sls", "shared: test.nop")
    site.write("envs/dev/word", "from dev\n")
    site.write(
        "envs/dev/app.sls",
        f"include: [base: shared]\n{site.out}/{{{{ saltenv }}}}: {{file.managed: [source: salt://word]}}",
    )
    assert len(site.call("state.apply", "app", saltenv="dev")) == 2
    assert (site.out / "dev").read_text() == "from dev\n"


def test_includes_run_first_and_only_once(site):
    site.write("salt/app/init.sls", "include: [.config, 'lib.*']\napp: test.nop")
    site.write("salt/app/config.sls", "include: [..lib.b, app]\nconfig: test.nop")
    site.write("salt/lib/a.sls", "a: test.nop")
    site.write("salt/lib/b.sls", "b: test.nop")
    chunks = site.call("state.show_low_sls", "app")
    assert ids(chunks) == ["b", "config", "a", "app"]
    assert chunks[0]["__sls_included_from__"] == ["app.config", "app"]


def test_extend_replaces_arguments_and_adds_requisites(site):
    site.write("salt/top.sls", "base: {'*': [main]}")
    site.write("salt/base.sls", "a: test.nop\nb: test.nop\nsubject: {test.nop: [name: old, require: [a]]}")
    site.write(
        "salt/main.sls", "include: [base]\nextend: {subject: {test.succeed_with_changes: [name: new, require: [b]]}}"
    )
    subject = site.call("state.show_lowstate")[-1]
    assert (subject["fun"], subject["name"], subject["require"]) == ("succeed_with_changes", "new", ["a", "b"])


def test_exclude_by_id_and_sls(site):
    site.write("salt/one.sls", "a: test.nop\nb: test.nop")
    site.write("salt/two.sls", "c: test.nop")
    assert list(site.apply("include: [one, two]\nexclude: [id: a, sls: tw*]")) == ["b"]
    assert list(site.apply("include: [one, two]", exclude="one")) == ["c"]


def test_states_that_share_a_yaml_alias_stay_apart(site):
    results = site.apply("""
        a: {test.succeed_with_changes: &same [require: [z]]}
        b: {test.nop: *same}
        y: {test.fail_without_changes: [require_in: [a]]}
        z: test.nop
    """)
    assert (results["a"]["result"], results["b"]["result"]) == (False, True)


@pytest.mark.parametrize(
    "text",
    [
        b'#!json\n{"a": {"test.nop": []}}',
        b'#!jinja | json\n{"{{ "a" }}": {"test.nop": []}}',
        b"#!yaml\na: {test.nop: [name: '{{']}",
        b"#!yaml_jinja\n{{ 'a' }}: test.nop",
        b"\xef\xbb\xbf#!yaml\r\na: test.nop\r\n",
        b"\xef\xbb\xbf{% set x = 'a' %}\r\n{{ x }}:  \r\n  test.nop",
    ],
)
def test_renderer_pipes_and_files_as_saved(site, text):
    site.write("salt/t.sls", text)
    assert ids(site.call("state.show_low_sls", "t")) == ["a"]


def test_place_variables(site):
    site.write(
        "salt/a/b/init.sls", "x: {test.nop: [name: '{{ [sls, slspath, tpldir, tplfile, slsdotpath] | join(' ') }}']}"
    )
    assert site.call("state.show_low_sls", "a.b")[0]["name"] == "a.b a/b a/b a/b/init.sls a.b"


def test_what_an_sls_writes_to_pillar_reaches_later_ones(site):
    site.set_pillar({"seen": []})
    site.write(
        "salt/later.sls", "later: {test.nop: [name: {{ pillar.seen | join }}{{ salt['pillar.get']('seen') | length }}]}"
    )
    assert site.apply("{% do pillar.seen.append('x') %}\ninclude: [later]")["later"]["name"] == "x0"


def test_the_file_roots_cannot_be_left(site):
    site.write("secret", "x")
    assert site.call("cp.get_file_str", "salt://../secret") is False
    (site.root / "salt/loop").symlink_to(".")
    assert site.call("cp.list_master") == []


def test_disabled_states_fail_until_enabled(site):
    site.call("state.disable", "test.n*")
    assert "currently disabled" in site.apply("a: test.nop")["a"]["comment"]
    site.call("state.enable", "test.n*")
    assert site.apply("a: test.nop")["a"]["result"] is True


def test_a_highstate_with_no_match_fails(site):
    done = site.run("state.apply")
    assert done.returncode == 1
    assert "No Top file or master_tops data matches found" in done.stdout


def test_a_request_is_previewed_then_applied_once(site):
    site.write("salt/t.sls", f"{site.out}/a: file.touch")
    site.call("state.request", "t")
    assert site.call("state.check_request")["default"]["mods"] == "t"
    assert not (site.out / "a").exists()
    site.call("state.run_request")
    assert (site.out / "a").exists()
    assert site.call("state.run_request") == {}
