"""The pillar, grains, config, defaults, slsutil, match and cp functions."""

import pytest

TABLE = {"base": {"a": 1, "b": 1}, "w*": {"b": 2}, "default": {"b": 3}}


@pytest.mark.parametrize(
    ("function", "args", "kwargs", "expected"),
    [
        ("pillar.get", ["app:hosts:1"], {"unmask": True}, "two"),
        ("pillar.get", ["app:ports:80"], {"unmask": True}, "http"),
        ("pillar.get", ["app:users:ann:uid"], {"unmask": True}, 7),
        ("pillar.get", ["app/none", "fallback"], {"delimiter": "/", "unmask": True}, "fallback"),
        ("pillar.get", ["app:hosts", ["zero", "one"]], {"merge": True, "unmask": True}, ["zero", "one", "two"]),
        ("pillar.keys", ["app"], {}, ["hosts", "ports", "users"]),
        ("pillar.item", ["role", "none"], {"unmask": True}, {"role": "from pillar", "none": ""}),
        ("pillar.obfuscate", ["role"], {}, {"role": "<str>"}),
        ("pillar.file_exists", ["data.sls"], {}, True),
        ("grains.get", ["site:rack"], {}, 7),
        ("grains.has_value", ["site:row"], {}, False),
        ("grains.item", ["id"], {"sanitize": True}, {"id": "MINION.DOMAINNAME"}),
        ("grains.filter_by", [TABLE, "role"], {"base": "base", "merge": {"c": 4}}, {"a": 1, "b": 2, "c": 4}),
        ("grains.filter_by", [TABLE, "none"], {}, {"b": 3}),
        ("config.get", ["role"], {}, "web"),
        ("config.get", ["site"], {"merge": "recurse"}, {"rack": 7, "city": "Oslo"}),
        ("config.option", ["state_top"], {}, "top.sls"),
        ("config.manage_mode", [644], {}, "0644"),
        ("defaults.get", ["app:port"], {}, 80),
        ("defaults.merge", [{"a": {"b": 1}}, {"a": {"c": 2}}], {}, {"a": {"b": 1, "c": 2}}),
        ("defaults.update", [{"x": {"a": 1}, "y": None}, {"a": 0}], {}, {"x": {"a": 1}, "y": {"a": 0}}),
        ("slsutil.merge", [{"l": [1]}, {"l": [1, 2]}], {"merge_lists": True}, {"l": [1, 2]}),
        ("slsutil.serialize", ["yaml", {"b": [1], "a": None}], {"default_flow_style": False}, "a: null\nb:\n- 1"),
        ("slsutil.renderer", [], {"string": "a: {{ word }}", "word": "hi"}, {"a": "hi"}),
        ("slsutil.findup", ["app/files", "defaults.yaml"], {}, "app/defaults.yaml"),
        ("slsutil.dir_exists", ["app/files"], {}, True),
        (
            "slsutil.banner",
            [12],
            {"title": "T", "text": "one two three"},
            "\n".join(
                ["#" * 12, "#          #", "#    T     #", "#          #", "# one two  #", "# three    #", "#" * 12]
            ),
        ),
        ("match.filter_by", [{"db*": 1, "G@role:web": 2}], {}, 2),
        ("match.glob", ["db*"], {"minion_id": "db1"}, True),
        ("cp.list_states", [], {}, ["app"]),
        ("cp.list_master", [], {"prefix": "app/f"}, ["app/files/a"]),
        ("cp.get_file_str", ["salt://app/files/a"], {}, "text"),
        ("sys.list_modules", ["pill*"], {}, ["pillar"]),
    ],
)
def test_function(site, function, args, kwargs, expected):
    site.configure(grains={"role": "web", "site": {"rack": 7}})
    app = {"hosts": ["one", "two"], "ports": {80: "http"}, "users": [{"ann": {"uid": 7}}]}
    site.set_pillar({"app": app, "role": "from pillar", "site": {"rack": 1, "city": "Oslo"}})
    for name, text in {"init.sls": "", "defaults.yaml": "port: 80", "files/a": "text"}.items():
        site.write(f"salt/app/{name}", text)
    assert site.call(function, *args, **kwargs) == expected


def test_grains_are_written_to_the_static_file(site):
    site.call("grains.setval", "roles", ["web"])
    site.call("grains.append", "roles", "db")
    site.call("grains.remove", "roles", "web")
    site.call("grains.set", "site:rack", 7)
    assert site.call("grains.set", "roles", "plain")["result"] is False
    assert (site.root / "etc/grains").read_text() == "roles:\n- db\nsite:\n  rack: 7\n"
    site.call("grains.delkey", "site:rack")
    assert site.call("grains.get", "site") == {}


def test_cp_copies_and_caches(site):
    site.write("salt/app/files/a", "{{ word }}")
    assert site.call("cp.get_dir", "salt://app/files", site.out) == [f"{site.out}/files/a"]
    site.call("cp.get_template", "salt://app/files/a", site.out / "b", word="hi")
    assert (site.out / "b").read_text() == "hi"
    assert site.call("cp.get_file", "salt://app/files/a", site.out / "no/c") is False
    assert site.call("cp.is_cached", "salt://app/files/a") == ""
    copy = site.call("cp.cache_file", "salt://app/files/a")
    assert (
        copy
        == site.call("cp.is_cached", "salt://app/files/a")
        == f"{site.root}/var/cache/salt/minion/files/base/app/files/a"
    )


def test_the_data_store_lasts_between_calls(site):
    site.call("data.update", "a", [1])
    assert site.call("data.cas", "a", 2, "other") is False
    assert site.call("data.cas", "a", 2, [1]) is True
    assert site.call("data.get", ["a", "b"]) == [2]
    assert (site.call("data.pop", "a"), site.call("data.items")) == (2, {})


def test_the_mine_of_a_minion_without_a_master(site):
    site.configure(mine_functions={"word": [{"mine_function": "test.echo"}, "hi"], "test.ping": []})
    assert site.call("mine.get", "*", "word") == {}
    site.call("mine.update")
    assert site.call("mine.get", "node*", "word") == {"node.example.test": "hi"}
    assert site.call("mine.get", "web*", "word") == {}
    site.call("mine.delete", "word")
    assert site.call("mine.get", "*", "word,test.ping") == {"test.ping": {"node.example.test": True}}


def test_data_dump_takes_a_mapping_as_text(site):
    assert [site.call("data.dump", text) for text in ("{'a': 1}", "1")] == [True, False]
    assert site.call("data.load") == {"a": 1}
