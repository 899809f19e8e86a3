"""The reactors of real masters and minions."""

import json

from conftest import wait_for


def holds(path, text):
    wait_for(lambda: path.exists() and path.read_text() == text)


def test_an_edited_file_is_put_back(fleet):
    guarded = fleet.out / "motd"
    guarded.write_text("right\n")
    fleet.write("salt/motd.sls", f"{guarded}: {{file.managed: [contents: right]}}")
    fleet.write("salt/revert.sls", "revert: {local.state.apply: [tgt: {{ data.id }}, args: [mods: motd, queue: True]]}")
    fleet.start(reactor=[{f"salt/beacon/*/inotify/{fleet.out}*": ["salt://revert.sls"]}])
    beacons = {"inotify": [{"files": {str(fleet.out): {"mask": ["close_write"]}}}, {"disable_during_state_run": True}]}
    fleet.join(fleet.add_minion("web", beacons=beacons, loop_interval=0.05))
    events = fleet.listen()
    # Until the beacon has set its watch, an edit goes unseen.
    wait_for(lambda: events.tagged("salt/beacon/*") or not guarded.write_text("wrong\n"))
    guarded.write_text("wrong\n")
    holds(guarded, "right\n")
    assert events.first("salt/job/*/ret/web")["fun"] == "state.apply"


def test_each_kind_of_reaction_in_both_schemas(fleet):
    reactions = fleet.write(
        "reactions/all.sls",
        """
        {% set out = '"""
        + str(fleet.out)
        + """/' %}
        new local: {local.file.touch: [tgt: 'G@id:a', tgt_type: compound, args: [name: {{ out }}new-local]]}
        old local: {cmd.cmd.run: [tgt: a, arg: ['touch $N', 'cwd={{ out }}'], kwarg: {env: {N: old-local}}]}
        new runner: {runner.salt.cmd: [args: [fun: file.touch, name: {{ out }}new-runner]]}
        old runner: {runner.salt.cmd: [arg: [file.touch], name: {{ out }}old-runner]}
        new caller: {caller.file.touch: [args: [{{ out }}new-caller]]}
        old caller: {caller: [file.touch, kwarg: {name: {{ out }}old-caller}]}
        old wheel: {wheel.key.reject: [match: {{ data.key }}, include_accepted: True, order: last]}
        new wheel: {wheel.key.gen_accept: [args: {id_: {{ tag | replace('/', '-') }} }]}
        """,
    )
    fleet.start("a", reactor=[{"go/*": str(reactions.parent / "*.sls")}])
    fleet.runner("event.send", "go/now", "{key: go-now}")
    wanted = {f"{age}-{kind}" for age in ("old", "new") for kind in ("local", "runner", "caller")}
    wait_for(lambda: {path.name for path in fleet.out.iterdir()} == wanted)
    wait_for((fleet.master.pki / "minions_rejected/go-now").exists)
    assert "ERROR" not in fleet.master.log()


def test_a_key_is_accepted_when_its_minion_asks(fleet):
    accept = "{% if data.act == 'pend' and data.id == 'good' %}x: {wheel.key.accept: [match: {{ data.id }}]}{% endif %}"
    fleet.start(auto_accept=False, reactor=[{"salt/auth": [str(fleet.write("accept.sls", accept))]}])
    fleet.add_minion("bad").start()
    wait_for((fleet.master.pki / "minions_pre/bad").exists)
    fleet.join(fleet.add_minion("good"))
    assert fleet.master.data("brine-key")["minions_pre"] == ["bad"]


def test_event_data_stays_data_in_an_orchestration(fleet):
    fleet.write("salt/react.sls", "x: {runner.state.orchestrate: [args: [mods: orch, pillar: {{ data.data | json }}]]}")
    fleet.write("salt/orch.sls", "x: {salt.state: [tgt: a, sls: write, pillar: {text: {{ pillar.text | json }} }]}")
    fleet.write("salt/write.sls", f"{fleet.out}/text: {{file.managed: [contents: {{{{ pillar.text | json }}}}]}}")
    [minion] = fleet.start("a", reactor=[{"note": ["salt://react.sls"]}])
    command = f"cmd.run('touch {fleet.out}/ran')"
    text = f"{{{{ salt.{command} }}}} {{% set a = 1 %}}\nx: y\n"
    minion.call("event.send", "note", json.dumps({"text": text}))
    holds(fleet.out / "text", text)
    minion.call("event.send", "note", json.dumps({"text": f"__slot__:salt:{command}"}))
    wait_for(lambda: "The event holds the text '__slot__:'" in fleet.master.log())
    assert [path.name for path in fleet.out.iterdir()] == ["text"]


def test_event_text_cannot_add_a_reaction_or_change_its_target(fleet):
    fleet.write("out/seen", "")
    append = f"{fleet.out}/seen, '{{{{ data.data.text }}}}'"
    fleet.write("salt/react.sls", f"x:\n  local.file.append: [tgt: a, arg: [{append}]]")
    [minion] = fleet.start("a", reactor=[{"note": ["salt://react.sls"]}])
    for text, key in {
        "a'], tgt: '*', kwarg: [' ": "tgt",
        f"a']]\nmore:\n  local.file.touch: [tgt: a, arg: ['{fleet.out}/ran": "more",
    }.items():
        minion.call("event.send", "note", json.dumps({"text": text}))
        wait_for(lambda key=key: f"Printed data made the key '{key}'" in fleet.master.log())
    minion.call("event.send", "note", json.dumps({"text": "harmless, tgt: b"}))
    holds(fleet.out / "seen", "harmless, tgt: b\n")
    assert [path.name for path in fleet.out.iterdir()] == ["seen"]


def test_slow_reactions_hold_up_nothing_else(fleet):
    fleet.write("out/seen", "")
    quick = f"quick: {{local.file.append: [tgt: a, arg: [{fleet.out}/seen, {{{{ tag }}}}]]}}"
    fleet.write(
        "salt/slow.sls",
        "{% if data.in_template %}{% do salt.test.sleep(60) %}{% endif %}\nx: {runner.test.sleep: [s_time: 60]}",
    )
    fleet.write("salt/quick.sls", quick)
    fleet.write("salt/both.sls", "x: {runner.test.sleep: [s_time: 60]}\n" + quick)
    reactor = [{name: f"salt://{name}.sls"} for name in ("slow", "quick", "both")]
    fleet.start("a", reactor=reactor, reactor_worker_threads=2, reactor_worker_hwm=2)
    for number in range(5):
        fleet.runner("event.send", "slow", f"{{in_template: {number % 2}}}")
    fleet.runner("event.send", "both")
    holds(fleet.out / "seen", "both\n")
    fleet.runner("event.send", "quick")
    holds(fleet.out / "seen", "both\nquick\n")
    assert fleet.returns("a", "pillar.items") == {"a": {}}
    assert "The reactor drops the event slow" in fleet.master.log()


def test_returns_are_reacted_to_but_not_the_reactors_own_runners(fleet):
    fleet.write("out/seen", "")
    note = f"x: {{runner.salt.cmd: [arg: [file.append, {fleet.out}/seen, {{{{ data.return | json }}}}]]}}"
    fleet.write("salt/note.sls", f"{{% if data.fun in ['test.echo', 'runner.salt.cmd'] %}}{note}{{% endif %}}")
    fleet.start("a", reactor=[{"salt/job/*/ret/*": "salt://note.sls"}, {"salt/run/*/ret": "salt://note.sls"}])
    events = fleet.listen()
    fleet.brine("a", "test.echo", "one")
    wait_for(lambda: [data for data in events.tagged("salt/run/*/ret") if data["user"] == "Reactor"])
    fleet.brine("a", "test.echo", "two")
    holds(fleet.out / "seen", "one\ntwo\n")


def test_faults_name_their_line_and_spare_other_reactions(fleet):
    faults = {
        "\n{{ data.nothing.at_all }}": "0.sls:2",
        "x:\n  file.managed: []": "'file.managed' is not local, runner, wheel or caller",
        "\n\nx: {local.test.ping: []}": "A job needs a 'tgt'",
        "x: runner.no.such": "'no.such' is not available",
        "x: {local.test.echo: [tgt: a, args: [word]]}": "must be a `key: value`",
    }
    files = [
        str(fleet.write(f"{number}.sls", "# Broken" + text if text[0] == "\n" else text))
        for number, text in enumerate(faults)
    ]
    good = fleet.write("good.sls", f"x: {{caller.file.touch: [args: [{fleet.out}/done]]}}")
    fleet.start(reactor=[{"go": [*files, "/no/such.sls", str(good)]}])
    fleet.runner("event.send", "go")
    wait_for((fleet.out / "done").exists)
    wait_for(lambda: all(part in fleet.master.log() for part in [*faults.values(), "2.sls:3", "/no/such.sls"]))
    assert "must map a tag" in fleet.add_master("other", reactor=["go"], ret_port=4606).run("brine-master").stderr


def test_the_reactor_runner(fleet):
    fleet.write("out/seen", "")
    note = fleet.write("note.sls", f"x: {{caller.file.append: [args: [{fleet.out}/seen, {{{{ tag }}}}]]}}")
    fleet.start(engines=[{"reactor": {"worker_threads": 1}}])
    assert [fleet.runner("reactor.add", "go/*", note)["status"] for _ in range(2)] == [True, False]
    assert fleet.runner("reactor.list") == [{"go/*": [str(note)]}]
    for leads in (False, True):
        assert fleet.runner("reactor.set_leader", leads) == fleet.runner("reactor.is_leader") == leads
        fleet.runner("event.send", f"go/{leads}")
    holds(fleet.out / "seen", "go/True\n")
    assert (fleet.runner("reactor.delete", "go/*")["status"], fleet.runner("reactor.list")) == (True, [])


def test_a_map_in_a_file_is_followed(fleet):
    fleet.start(reactor=str(fleet.write("map.yaml", "- one: a.sls")))
    for text in ("- two: [b.sls]", "- ]"):
        fleet.write("map.yaml", text)
        assert fleet.runner("reactor.list") == [{"two": ["b.sls"]}]


def test_a_minion_reacts_to_its_own_events_and_beacons(fleet):
    fleet.write(
        "salt/note.sls", f"x: {{caller.file.touch: [args: [name: {fleet.out}/{{{{ data.id }}}}]]}}\ny: runner.manage.up"
    )
    fleet.start()
    reactor = [{"own": "salt://note.sls"}, {"salt/beacon/a/memusage/": "salt://note.sls"}]
    beacons = {"memusage": [{"percent": "0%"}, {"run_once": True}]}
    [minion] = fleet.join(fleet.add_minion("a", reactor=reactor, engines=["reactor"], beacons=beacons))
    minion.call("event.fire", "{id: fired}", "own")
    wait_for(lambda: {path.name for path in fleet.out.iterdir()} == {"a", "fired"})
    wait_for(lambda: "A minion can only have caller reactions" in minion.log())


def test_a_burst_of_events_loses_none_and_python_can_react(fleet):
    fleet.write("runners/own.py", f"def note(name):\n    open(f'{fleet.out}/{{name}}', 'w').close()")
    fleet.write("py.sls", "#!py\ndef run():\n    return {'x': {'runner.own.note': [{'name': tag}]}}")
    fleet.write("note.sls", f"x: {{caller.file.touch: [args: [{fleet.out}/{{{{ data.n }}}}]]}}")
    fleet.write(
        "salt/burst.sls",
        "{% for n in range(200) %}{% do salt.saltutil.runner('event.send', arg=['burst', {'n': n}]) %}{% endfor %}",
    )
    reactor = [{"python": f"{fleet.root}/py.sls"}, {"burst": f"{fleet.root}/note.sls"}]
    fleet.start(reactor=reactor, runner_dirs=[f"{fleet.root}/runners"])
    fleet.runner("event.send", "python")
    fleet.runner("state.orchestrate_show_sls", "burst")
    wait_for(lambda: {path.name for path in fleet.out.iterdir()} == {"python", *map(str, range(200))}, 30)
