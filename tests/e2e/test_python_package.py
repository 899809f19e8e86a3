"""The `salt` package that modules import."""

import textwrap

import pytest

# Each is evaluated in a module that has imported only `salt`.
EXPRESSIONS = {
    "salt.client.Caller().cmd('test.echo', 'x')": "x",
    "salt.config.minion_config('/etc/salt/minion')['id']": "node.example.test",
    "salt.loader.matchers({'id': 'a'})['compound_match.match']('a and G@kernel:Linux')": True,
    "salt.modules.file.file_exists('/etc/passwd')": True,
    "salt.modules.cmdmod._run_all_quiet('false')['retcode']": 1,
    "salt.states.test.nop('x')['result']": True,
    "salt.version.__version_info__ >= (3008,)": True,
    "salt._compat.ipaddress.ip_address('::1').version": 6,
    "str(salt.exceptions.CommandExecutionError('No', info={'a': 1}))": "No. Additional info follows:\n\na:\n    1",
    "salt.serializers.yaml.serialize({'a': [1]})": "a: [1]",
    "salt.serializers.json.deserialize(b'[1]')": [1],
    "[utils.path.which('sh') is None, utils.path.which_bin(['absent'])]": [False, None],
    "utils.path.join('/a', '/b', 'c')": "/a/b/c",
    "[utils.files.is_binary('/bin/sh'), utils.files.normalize_mode(644)]": [True, "0644"],
    "[utils.platform.is_linux(), utils.platform.is_windows()]": [True, False],
    "utils.data.compare_dicts({'a': 1}, {'a': 2})": {"a": {"old": 1, "new": 2}},
    "utils.data.traverse_dict_and_list({'a': [{'b': 1}]}, 'a:b')": 1,
    "utils.data.subdict_match({'a': {'b': 'web1'}}, 'a:b:web*')": True,
    "utils.data.repack_dictlist(['a', {'b': 1}])": {"a": None, "b": 1},
    "utils.data.decode({b'a': (b'b', 1)})": {"a": ["b", 1]},
    "utils.data.encode(['é']) == ['é'.encode()]": True,
    "[utils.json.dumps('é'), utils.json.find_json('noise\\n {\"a\":\\n1} more')]": ['"é"', {"a": 1}],
    "utils.yaml.safe_load('mode: 0644')": {"mode": 644},
    "utils.yaml.safe_dump({'b': [1], 'a': 'é'}, default_flow_style=False)": "a: é\nb:\n- 1\n",
    "utils.yaml.safe_dump(utils.odict.OrderedDict(b=1, a=2))": "{b: 1, a: 2}\n",
    "[utils.stringutils.to_str(b'a'), utils.stringutils.to_num('1.5'), utils.stringutils.dequote('\"a\"')]": [
        "a",
        1.5,
        "a",
    ],
    "utils.stringutils.expr_match('web1', 'web[0-9]+')": True,
    "utils.dictupdate.update({'a': {'b': 1}}, {'a': {'c': 2}})": {"a": {"b": 1, "c": 2}},
    "utils.dictupdate.merge({'a': [1]}, {'a': [2]}, merge_lists=True)": {"a": [1, 2]},
    "utils.dictupdate.set_dict_key_value({}, 'a:b', 1)": {"a": {"b": 1}},
    "[utils.args.clean_kwargs(a=1, __pub_fun=2), utils.args.split_input('a, b')]": [{"a": 1}, ["a", "b"]],
    "[utils.args.yamlify_arg('[1]'), utils.args.test_mode(test='True')]": [[1], True],
    "[utils.versions.compare('1.10', '>', '1.9'), utils.versions.version_cmp('1:1', '2', True)]": [True, -1],
    "utils.versions.Version('1.0rc1') < utils.versions.Version('1.0') == utils.versions.Version('1.0.0')": True,
    "[utils.network.is_ipv4('10.0.0.1'), utils.network.in_subnet('10.0.0.0/8', ['::1', '10.1.1.1'])]": [True, True],
    "['lo' in utils.network.interfaces(), utils.network.get_net_size('255.255.254.0')]": [True, 23],
    "'error' in utils.http.query('http://127.0.0.1:%d/' % unserved.getsockname()[1], opts=__opts__)": True,
    "utils.hashutils.md5_digest('')": "d41d8cd98f00b204e9800998ecf8427e",
}


def test_functions(site):
    entries = "".join(f"        {expression!r}: {expression},\n" for expression in EXPRESSIONS)
    head = (
        "import socket\nimport salt\nutils = salt.utils\nunserved = socket.socket()\nunserved.bind(('127.0.0.1', 0))\n"
    )
    site.write("salt/_modules/own.py", f"{head}def get():\n    return {{\n{entries}    }}\n")
    assert site.call("own.get") == EXPRESSIONS


def test_files(site):
    site.write("salt/_modules/own.py", """
        import os
        from salt.utils import files

        def get(path):
            with files.set_umask(0o077), files.fopen(path, "w") as stream:
                stream.write("a long line")
            first_mode = os.stat(path).st_mode & 0o777
            with files.flopen(path, "w") as stream:
                stream.write("é\\r\\n")
            with files.fpopen(path, "r", mode=0o640) as stream:
                seen = [first_mode, stream.read(), os.stat(path).st_mode & 0o777]
            files.rm_rf(os.path.dirname(path))
            return seen
    """)  # fmt: skip
    assert site.call("own.get", site.out / "file") == [0o600, "é\r\n", 0o640]
    assert not site.out.exists()


def test_decorators(site):
    site.write("salt/_modules/own.py", """
        import itertools
        import json
        from salt.utils.decorators import depends, memoize
        from salt.utils.decorators.jinja import jinja_filter
        from salt.utils.decorators.path import which
        from salt.utils.functools import alias_function

        _counter = itertools.count()

        @depends("json", True)
        @depends("true", retcode=0)
        def met(): return "met"

        @depends("absent_package")
        def unmet(): pass

        @depends("json", version="99")
        def too_old(): pass

        @depends(False, fallback_function=met)
        def replaced(): pass

        @memoize
        def counted(key): return next(_counter)

        def twice(): return [counted([1]), counted([1]), counted([2])]

        @which("absent-program")
        def needy(): pass

        @jinja_filter("shout")
        def shout(text): return text.upper()

        yell = alias_function(shout, "yell")
    """)  # fmt: skip
    offered = ["counted", "met", "needy", "replaced", "shout", "twice", "yell"]
    assert site.call("sys.list_functions", "own") == [f"own.{name}" for name in offered]
    assert (site.call("own.replaced"), site.call("own.twice"), site.call("own.yell", "a")) == ("met", [0, 0, 1], "A")
    complaint = site.run("own.needy").stderr
    assert "'absent-program' binary was not found" in complaint
    assert "templates cannot use 'shout'" in complaint


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("import salt.fileclient", "No module named 'salt.fileclient'"),
        ("import salt.modules.zpool", "No module named 'salt.modules.zpool'"),
        ("from salt.utils import cloud", "'cloud' from 'salt.utils'"),
        ("import salt.utils; salt.utils.cloud", "salt.utils has no 'cloud'"),
        ("import salt.client; salt.client.ProxyCaller()", "'salt.client' has no attribute 'ProxyCaller'"),
        ("import salt.modules.file; salt.modules.file.absent", "salt.modules.file has no 'absent'"),
        ("import salt.config; salt.config.minion_config('/other')", "not /other"),
        ("import salt.utils.yaml; salt.utils.yaml.safe_load('[')", "YAMLError"),
    ],
)
def test_what_is_missing_is_named(site, statement, message):
    site.write("salt/_modules/own.py", f"def get():\n{textwrap.indent(statement, '    ')}")
    complaint = site.run("own.get").stderr
    assert message in complaint
    assert "own.py:2" in complaint
