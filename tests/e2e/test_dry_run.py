"""A dry run knows what its earlier states would have done."""


def outcomes(results):
    return {name: result["result"] for name, result in results.items()}


def test_later_states_see_the_files_of_earlier_ones(site):
    sls = f"""
    folder:
      file.directory: [name: {site.out}/app]
    made:
      file.managed: [name: {site.out}/app/conf, contents: port=80]
    edited:
      file.replace: [name: {site.out}/app/conf, pattern: '80', repl: '443']
    settled:
      file.append: [name: {site.out}/app/conf, text: port=443]
    linked:
      file.symlink: [name: {site.out}/current, target: app]
    seen:
      file.exists: [name: {site.out}/current/conf]
    removed:
      file.absent: [name: {site.out}/app]
    gone:
      file.missing: [name: {site.out}/app/conf]
    """
    preview = site.apply(sls, test=True)
    assert site.snapshot() == {}
    assert "-port=80\n+port=443" in preview["edited"]["changes"]["diff"]
    assert False not in outcomes(preview).values()
    changing = [name for name, result in site.apply(sls).items() if result["changes"]]
    assert [name for name, result in preview.items() if result["result"] is None] == changing


def test_it_says_where_it_cannot_know(site):
    edit = f"edit: {{file.replace: [name: {site.out}/conf, pattern: a, repl: b]}}"
    assert site.apply(edit, test=True)["edit"]["result"] is False
    for provider in ("cmd.run: [name: touch conf]", "pkg.installed: [name: no-such-package, skip_suggestions: true]"):
        result = site.apply(f"first: {{{provider}}}\n{edit}", test=True)["edit"]
        assert result["result"] is None
        assert "cannot tell, as earlier states such as 'first'" in result["comment"]


def test_it_knows_users_and_groups_but_not_those_that_nothing_adds(site):
    results = site.apply(
        """
        crew: group.present
        deckhand: {user.present: [groups: [crew]]}
        key: {ssh_auth.present: [name: AAAAB3NzaC1yc2E=, user: deckhand]}
        """,
        test=True,
    )
    assert outcomes(results) == {"crew": None, "deckhand": None, "key": None}


def test_a_missing_source_is_a_failure_whatever_came_before(site):
    sls = f"first: {{cmd.run: [name: 'true']}}\nsecond: {{file.managed: [name: {site.out}/a, source: 'salt://none']}}"
    assert site.apply(sls, test=True)["second"]["result"] is False


def test_it_stops_where_the_real_run_would(site):
    results = site.apply("a: {test.fail_without_changes: [failhard: true]}\nb: test.succeed_with_changes", test=True)
    assert (results["b"]["changes"], "not be reached" in results["b"]["comment"]) == ({}, True)


def test_a_path_that_is_not_there_yet_is_new_to_each_state_that_would_change_it(site):
    folder, file = f"{site.out}/app", f"{site.out}/app/conf"
    sls = f"""
    empty: {{file.managed: [name: {file}, replace: false, makedirs: true]}}
    filled: {{file.managed: [name: {file}, contents: x]}}
    again: {{file.managed: [name: {file}, contents: x]}}
    folder: {{file.directory: [name: {folder}, mode: 700]}}
    """
    changes = [result["changes"] for result in site.apply(sls, test=True).values()]
    assert changes == [{"newfile": file}, {"newfile": file}, {}, {folder: {"directory": "new"}}]


def test_users_and_groups_are_previewed_as_the_real_run_finds_them(site):
    sls = """
    group: {group.present: [name: riggers, gid: 4711]}
    group-again: {group.present: [name: riggers, gid: 4711]}
    user: {user.present: [name: rigger, shell: /bin/sh, groups: [riggers], password: '!x']}
    user-again: {user.present: [name: rigger, shell: /bin/sh, groups: [riggers], password: '!x']}
    user-bare: {user.present: [name: rigger]}
    other-shell: {user.present: [name: rigger, shell: /bin/bash]}
    member: {group.present: [name: riggers, addusers: [daemon]]}
    member-again: {group.present: [name: riggers, addusers: [daemon]]}
    old-user: {user.present: [name: daemon, fullname: Other, createhome: false]}
    old-user-again: {user.present: [name: daemon, fullname: Other, createhome: false]}
    old-user-back: {user.present: [name: daemon, fullname: daemon, createhome: false]}
    no-user: {user.absent: [name: rigger, purge: true]}
    no-user-again: {user.absent: [name: rigger]}
    no-group: {group.absent: [name: riggers]}
    no-group-again: {group.absent: [name: riggers]}
    """
    preview = site.apply(sls, test=True)
    assert preview["other-shell"]["comment"].endswith("changed:\nshell: /bin/bash\n")
    assert outcomes(preview) == {name: None if real["changes"] else True for name, real in site.apply(sls).items()}
