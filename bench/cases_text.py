"""Filters by family, matchers and outputters."""

import json
from pathlib import Path

from cases import Case, one


def expression(text: str) -> Case:
    """Evaluated for each `i`."""
    return one("{test.nop: []}\n{% for i in range(SIZE) %}{% set x = TEXT %}{% endfor %}".replace("TEXT", text))


def on_list(text: str) -> Case:
    """Evaluated once, on the list `all`."""
    items = "{% set all = [] %}{% for i in range(SIZE) %}{% do all.append({'n': i, 's': 'v' ~ i % 100}) %}{% endfor %}"
    return one(f"{{test.nop: []}}\n{items}{{% set x = {text} %}}")


def outputter(name: str) -> Case:
    def case(root: Path, size: int) -> tuple[dict[str, str], list[str]]:
        rows = json.dumps({"rows": [{"name": f"row{i}", "port": i, "up": True} for i in range(size)]})
        files = {"pillar/top.sls": "base: {'*': [p]}", "pillar/p.sls": f"#!json\n{rows}"}
        return files, [f"--out={name}", "pillar.get", "rows", "unmask=True"]

    return case


def sls_files(root: Path, size: int) -> tuple[dict[str, str], list[str]]:
    files = {f"salt/f{i}.sls": f"s{i}: test.nop" for i in range(size)}
    targets = ["G@os:Debian and not L@a,b{}", "E@ben.*|x{}", "I@role:web{} or ben*", "S@127.0.0.0/8 or x{}"]
    top = {"base": {targets[i % 4].format(i): [f"f{i}"] for i in range(size)}}
    return files | {"salt/top.sls": json.dumps(top)}, ["state.apply"]


def on_text(*filters: str) -> Case:
    """Each of them once, on a text of that many lines."""
    text = "{% set text = '<b>Some words</b> & http://example.test/a_b, 12\\n' * SIZE %}"
    return one(f"{{test.nop: []}}\n{text}" + "".join(f"{{% set x = text | {each} %}}" for each in filters))


def on_numbers(*filters: str) -> Case:
    """Likewise on the list `all`, or on `table`, which is a dict."""
    both = "{% set all = range(SIZE) | list %}{% set table = dict(all | map('string') | zip(all)) %}"
    return one(f"{{test.nop: []}}\n{both}" + "".join(f"{{% set x = {each} %}}" for each in filters))


def matcher(kind: str, target: str) -> Case:
    return expression(f"salt['match.{kind}']({target})")


CASES: dict[str, tuple[Case, int]] = {
    "A top file of {} compound targets": (sls_files, 2000),
    "{} text filters": (expression("('a-b ' ~ i) | title | replace('-', '_') | indent(2) | truncate(9)"), 100_000),
    "{} regular expressions": (expression(r"('host' ~ i) | regex_replace('(\\d+)', '<\\1>')"), 100_000),
    "{} network filters": (expression("('10.0.0.' ~ i % 250 ~ '/24') | ipaddr"), 20_000),
    "{} hashes": (expression("i | string | sha256 | base64_encode"), 50_000),
    "{} `config.get`s": (expression("salt['config.get']('a:b', i)"), 20_000),
    "`sort`, `groupby` and `unique` of {}": (
        on_list("all | sort(attribute='s') | groupby('s') ~ all | map(attribute='n') | list | unique"),
        100_000,
    ),
    "`yaml` and `json` of {}, and back": (on_list("((all | yaml) ~ '') | load_yaml + all | json | load_json"), 10_000),
    "Case and spacing filters on {} lines": (
        on_text(
            "upper", "lower", "title", "capitalize", "trim", "indent(2)", "center", "to_snake_case", "to_camelcase"
        ),
        100_000,
    ),
    "Word filters on {} lines": (
        on_text(
            "wordcount", "wordwrap(20)", "truncate(99)", "replace('a', 'bb')", "reverse", "quote", "contains_whitespace"
        ),
        100_000,
    ),
    "HTML filters on {} lines": (on_text("escape", "forceescape", "striptags", "urlencode", "urlize"), 20_000),
    "Regular expression filters on {} lines": (
        on_text("regex_replace('o+', 'x')", "regex_search('13$')", "regex_match('x')", "regex_escape"),
        100_000,
    ),
    "Quoting and hashing filters on {} lines": (
        on_text(
            "yaml_dquote",
            "yaml_squote",
            "yaml_encode",
            "tojson",
            "python",
            "pprint",
            "base64_encode | base64_decode",
            "md5",
            "sha512",
            "uuid",
        ),
        100_000,
    ),
    "Set filters on {} items": (
        on_numbers(
            *(
                f"all | {name}(all | reverse | list)"
                for name in ("union", "intersect", "difference", "symmetric_difference", "compare_lists")
            )
        ),
        20_000,
    ),
    "Sequence filters on {} items": (
        on_numbers(
            *(
                f"all | {each} | list"
                for each in (
                    "batch(9)",
                    "slice(9)",
                    "select('odd')",
                    "reject('odd')",
                    "flatten",
                    "zip_longest(all)",
                    "compress(all)",
                    "product([1])",
                    "combinations(1)",
                    "random_shuffle",
                    "map('string') | sorted_ignorecase",
                    "join(',')",
                )
            )
        ),
        100_000,
    ),
    "Mapping filters on {} items": (
        on_numbers(
            *(
                f"table | {each}"
                for each in (
                    "dictsort",
                    "items | list",
                    "compare_dicts(table)",
                    "to_entries | from_entries",
                    "update_dict_key_value('a:b', table.copy())",
                    "dict_to_sls_yaml_params",
                    "xmlattr",
                    "json_encode_dict",
                )
            )
        ),
        50_000,
    ),
    "`json_query` on {} items": (on_list("all | json_query('sort_by([?n > `9`], &s)[].n')"), 100_000),
    "`slsutil.merge` and `defaults.merge` of {} items": (
        on_numbers(
            "salt['slsutil.merge'](table, table)",
            "salt['defaults.merge']({'a': all}, {'a': all | reverse | list}, merge_lists=True)",
        ),
        20_000,
    ),
    "{} number filters": (
        expression(
            "(i / 7) | round(2) ~ i | filesizeformat ~ (i ~ 'K') | human_to_bytes ~ i | string | to_num ~ [i, 1] | avg"
        ),
        100_000,
    ),
    "{} date filters": (expression("(i * 999) | strftime('%F %T') | date_format"), 20_000),
    "{} file filters": (
        expression("'/etc' | path_join('passwd') | is_text_file ~ '/etc/passwd' | file_hashsum ~ 'sh' | which"),
        5000,
    ),
    "`network_hosts` and `filter_by_networks` of {} networks": (
        on_numbers(
            "(['10.0.0.0/28'] * SIZE) | map('network_hosts') | map('filter_by_networks', ['10.0.0.8/29']) | list"
        ),
        2000,
    ),
    **{
        f"{{}} matches by `{kind}`": (matcher(kind, target), 20_000)
        for kind, target in {
            "glob": "'b*' ~ i",
            "pcre": "'b.*' ~ i",
            "list": "'a,b,' ~ i",
            "grain": "'os:D*' ~ i",
            "grain_pcre": "'os:D.*' ~ i",
            "pillar": "'a:b:' ~ i",
            "pillar_pcre": "'a:b:' ~ i",
            "ipcidr": "'10.' ~ i % 250 ~ '.0.0/16'",
            "compound": "'G@os:Debian and not b*' ~ i",
        }.items()
    },
    **{
        f"`--out={name}` of {{}} rows": (outputter(name), 20_000)
        for name in ("nested", "json", "yaml", "pprint", "table", "txt", "raw", "newline_values_only")
    },
}
