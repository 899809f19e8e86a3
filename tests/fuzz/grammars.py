"""Random templates and YAML. In a rule, `<name>` stands for one of that name's choices."""

import re

WORDS = ["", "a", "ab cd", " Pad ", "a,b,,c", "12", "-3.5", "x\\ny\\n", "é", "<b>&", "it\\'s", "A-b_c d", "0x1f", "a=1"]

# Typed, so that most templates render. Nothing here gives what docs/templates.md lists as a difference.
JINJA = {
    "start": ["{% set n, s, l, d = <int>, <str>, <list>, <dict> %}<body>"],
    "body": ["{{ <any> }}", "<text>{{ <any> }}<text>", "<statement>", "<statement><text><body>"],
    "text": ["", "t", " ", "\n", "  \n  ", " u\n", "\n\n", "{# c #}", " {#- c -#} ", "}", "{ "],
    "(": ["{%", "{%", "{%-", "{%+"],
    ")": ["%}", "%}", "-%}"],
    "inner": ["<text><body><text>"],
    "statement": [
        "{{- <any> -}}",
        "<(> if <any> <)><inner><(> endif <)>",
        "<(> if <bool> <)><inner><(> elif <any> <)><inner><(> else <)><inner><(> endif <)>",
        "<(> for n in <ints> <)>{{ loop.<loop> }}<inner><(> endfor <)>{{ n }}",
        "<(> for s in <strs> if <bool> <)>{{ loop.<loop> }}<inner><(> else <)><inner><(> endfor <)>",
        "<(> for s, n in <dict>.items() <)><inner>{% if <bool> %}{% <jump> %}{% endif %},<(> endfor <)>",
        "<(> set n = <int> <)><inner>{{ n }}",
        "<(> set s <)><inner><(> endset <)>{{ s }}",
        "<(> set s | <plain filter> <)><inner><(> endset <)>{{ s }}",
        "<(> with n = <int>, s = <str> <)><inner><(> endwith <)>{{ s }}",
        "<(> filter <plain filter> <)><inner><(> endfilter <)>",
        "<(> macro m(s, n=<int>) <)><inner><(> endmacro <)>{{ m(<str>) }}{{ m(n=<int>, s=<str>) }}",
        "{% macro c() %}[{{ caller(<int>) }}]{% endmacro %}<(> call(n) c() <)><inner><(> endcall <)>",
        "{% set ns = namespace(v=0) %}{% for i in <ints> %}{% set ns.v = ns.v + <int> %}{% endfor %}{{ ns.v }}",
        "<(> do l.<list change> <)>{{ l }}",
        "<(> do d.<dict change> <)>{{ d }}",
        "<(> raw <)><text>{{ x }}<text><(> endraw <)>",
    ],
    "loop": ["index", "index0", "revindex", "first", "last", "length", "cycle(1, 2)", "previtem | default(0)"],
    "jump": ["break", "continue"],
    "list change": ["append(<int>)", "extend(<ints>)", "insert(<small>, <str>)", "pop()", "reverse()", "remove(1)"],
    "dict change": ["update(<dict>)", "setdefault(<str>, <int>)", "pop(<str>, 0)", "update(k=<int>)", "clear()"],
    "any": [
        *["<int>", "<str>", "<float>", "<bool>", "<list>", "<dict>"] * 3,
        "none",
        "(<any> if <any> else <any>)",
        "(<any> <logic> <any>)",
        "(<any> <operator> <any>)",
        "(<any> | <any filter>)",
        "(<any>, <any>)",
        "<dict>.get(<str>, <any>)",
        "(<list>[<small>] | default(<any>))",
    ],
    "logic": ["and", "or"],
    "operator": ["+", "-", "//", "==", "<", "in"],
    "any filter": ["int", "float", "length", "list", "string", "default(1, true)", "abs", "to_bool", "is_list"],
    "small": ["0", "1", "2", "3", "-1", "-2", "7"],
    "index": ["", "<small>"],
    "slice": ["<index>:<index>", "<index>:<index>:<index>"],
    "flag": ["true", "false"],
    "int": [
        *["<small>", "255", "1_000", "0o17", "(n | default(4))"],
        *["(<int> <arithmetic> <int>)", "(<int> <arithmetic> <small> <arithmetic> <small>)", "(-<int>)"],
        *["(<small> ** 3)", "(<list> | length)", "(<str> | <count>)", "(<float> | int)", "(<ints> | sum)"],
        *["<str>.find(<str>)", "<str>.rfind(<str>, <small>)", "<str>.count(<str>)", "(<bool> + <int>)"],
    ],
    "count": ["length", "int", "int(7, 16)", "wordcount"],
    "arithmetic": ["+", "-", "*", "//", "%"],
    "float": [
        *["0.5", "2.5", "-0.125", "1e3", "1.5e-7", "2.675", "0.0"],
        *["(<int> / <int>)", "(<float> <arithmetic> <float>)", "(<int> <arithmetic> <float>)", "(<str> | float)"],
        *["(<float> | round(<small>))", "(<float> | round(1, 'floor'))", "(<int> | round(<small>, 'ceil'))"],
    ],
    "str": [
        *(f"'{word}'" for word in WORDS),
        *["(s | default('z'))", "(<str> | <str filter>)", "<str>.<str method>"] * 4,
        *["(<str> ~ <int>)", "(<float> ~ <str> ~ <bool>)", "(<str> + <str>)", "(<str> * <small>)", "<str>[<slice>]"],
        *["(<list> | join(<str>))", "<str>.join(<strs>)", "(<any> | string)", "('' ~ (<any> | <serializer>))"],
        *["('%<percent>s|%r' % (<str>, <str>))", "('%<percent><number code>' % <int>)", "(<int> | filesizeformat)"],
        *["('%<percent><float code>' | format(<float>))", "'{:<spec><number code>}'.format(<int>)"],
        *["'{0:<spec>.2<float code>}'.format(<float>)", "'{k!r:<align>9}{}'.format(<any>, k=<str>)"],
    ],
    "percent": ["", "5", "-6", "05", "+", ".2", "#", " 8.3"],
    "align": ["<", ">", "^", "*^"],
    "spec": ["", "<align>8", "+", "08", ",", "#", "_", "=+9"],
    "number code": ["d", "x", "o", "e"],
    "float code": ["f", "g", "e", "G"],
    "serializer": ["json", "tojson", "yaml", "yaml(false)", "json(indent=1)", "yaml_encode"],
    "plain filter": ["upper", "title", "trim", "indent(<small>)"],
    "str filter": [
        *["<plain filter>", "lower", "title", "capitalize", "trim(<str>)", "reverse", "urlencode", "striptags"],
        *["center(9)", "indent(<small>, <flag>, <flag>)", "replace(<str>, <str>)", "replace(<str>, <str>, <small>)"],
        *["truncate(5, <flag>, '.', 0)", "wordwrap(3, <flag>)", "quote", "regex_escape", "yaml_dquote", "yaml_squote"],
        *["base64_encode", "md5", "regex_replace('[a-c]*', '-')", "to_snake_case", "to_camelcase"],
    ],
    "str method": [
        *["strip()", "lstrip(<str>)", "rstrip(<str>)", "title()", "swapcase()", "zfill(5)", "ljust(4, '.')"],
        *["center(<small>)", "center(6)", "replace(<str>, <str>)", "removeprefix(<str>)", "partition(<str>)[2]"],
    ],
    "bool": [
        *["<flag>", "(not <any>)", "(<any> == <any>)", "(<int> < <float> <= <int>)", "(<str> >= <str>)"],
        *["(<ints> < <ints>)", "(<str> in <str>)", "(<any> not in <list>)", "(<any> is <test>)", "<str>.<question>"],
    ],
    "test": [
        *["none", "string", "number", "integer", "float", "mapping", "iterable", "sequence", "not boolean", "true"],
        *["odd", "divisibleby 3", "lower", "upper", "eq(<any>)", "in(<list>)", "match('a')"],
    ],
    "question": ["isdigit()", "isalpha()", "istitle()", "isspace()", "startswith(<str>)", "endswith(<str>, <small>)"],
    "ints": [
        *["[]", "[3, 1, 2, 1]", "[<int>, <int>]", "(range(<small>, 5) | list)", "(range(5, <small>, -2) | list)"],
        *["(<ints> | <list filter> | list)", "(<ints> | select('odd') | list)", "(<strs> | map('length') | list)"],
    ],
    "strs": [
        *["['b', 'A', 'a']", "[<str>, <str>]", "<str>.split()", "<str>.split(<str>, <small>)", "<str>.splitlines()"],
        *["<str>.rsplit(none, 1)", "(<strs> | <list filter> | list)", "(<dict> | list)", "(<str> | list)"],
        *["(<strs> | map('trim') | list)", "(<strs> | sort(<flag>, <flag>))"],
    ],
    "list filter": ["sort", "reverse", "unique", "select", "reject", "sorted_ignorecase"],
    "list": [
        *["<ints>", "<strs>", "[<any>, <any>]", "(l | default([]))", "(<list> + <list>)", "<list>[<slice>]"],
        *["(<list> | batch(2, <int>) | list)", "(<list> | slice(2) | list)", "(<list> | flatten)"],
        *["(<dict> | dictsort(<flag>))", "(<list> | zip(<list>) | list)", "[<ints> | max, <strs> | min]"],
        "([<dict>, <dict>] | map(attribute='a', default=0) | list)",
    ],
    "dict": [
        *["{}", "{'b': 1, 'a': 2}", "{<str>: <int>, 'a': <any>}", "dict(<dict>, k=<any>)", "(d | default({}))"],
        "(<dict> | set_dict_key_value('p:q', <int>))",
    ],
}

# `<nl>` starts a line at the present depth, and `<in>` and `<out>` change the depth.
YAML = {
    "start": ["<anchors><mapping>\n", "<anchors><mapping>", "---\n<anchors><mapping>\n...\n", "<key>: <scalar>"],
    "anchors": ["z: &a <flow>\nw: &m {a: 1, q: 2}\n"],
    "mapping": [*["<key>:<value>"] * 3, "<key>:<value><nl><mapping>", "<key>:<value><nl># c<nl><mapping>", "<rare>"],
    "rare": ["<<: *m<nl><key>:<value>", "<key>:<value><nl><<: {r: <scalar>}", "? <scalar><nl>: <scalar>"],
    "sequence": ["-<value>", "-<value><nl><sequence>", "- <in><mapping><out>"],
    "value": [
        *[" <scalar>"] * 6,
        *["", " <scalar> # c", " <flow>", " *a", " &b <scalar>", " <tag> <scalar>", " <word><in><nl><word><out>"],
        *["<in><nl><mapping><out>", "<in><nl><sequence><out>", "<nl><sequence>", " <block><in><nl><lines><out>"],
    ],
    "block": ["|", ">", "|-", ">-", "|+", ">+", "|2"],
    "lines": ["<word>", "<word> <nl><lines>", "<word>\n<nl><lines>", "<word><nl>  <word><nl><lines>", "# <word>\n"],
    "flow": ["[]", "{}", "[<item>, <item>]", "[<item>,]", "{<key>: <item>, <key>: <item>}", "{<key>}", "[<key>: 1]"],
    "item": ["<scalar>", "<scalar>", "<flow>"],
    "tag": ["!!str", "!!int", "!!float", "!!bool", "!!null", "!!binary", "!!timestamp", "!!python/unicode", "!"],
    "key": ["a", "b", "c", "d", "e", "f", "g", "h", "<scalar>", "<scalar>"],
    "scalar": ["<word>", "<number>", "<number>", "'<word>'", '"<word><escape>"', "'<word> <nl> <word>'", "<date>"],
    "word": [
        *["a", "a b", "é", "yes", "No", "ON", "off", "y", "n", "True", "tRUE", "null", "Null", "~", "None", "=", "<<"],
        *["a:b", "a#b", "-a", "?a", "a,b", "/x/*", "u'a'", "it''s", "YQ==", "a\tb", "%a", "@a", "-", "<number>"],
    ],
    "escape": ["", "\\n", "\\t", "\\x41", "\\u00e9", "\\U0001F600", "\\0", "\\ ", "\\/", "\\_", "\\q", "\\<nl> a"],
    "number": ["<sign><magnitude>"],
    "sign": ["", "", "", "-", "+"],
    "digits": ["0", "1", "7", "8", "10", "59", "60", "00", "0644", "_", "<digits><digits>"],
    "magnitude": [
        *["<digits>", "<digits>", "<digits>.<digits>", ".<digits>", "<digits>.", "<digits>e<sign><digits>"],
        *["<digits>.<digits>e<sign>1", "<digits>:<digits>", "<digits>:<digits>.5", "0x<digits>f", "0b<digits>"],
        *["0o<digits>", ".inf", ".Inf", ".nan", "1.2.3", "18446744073709551616"],
    ],
    "date": ["2002-12-25", "2002-1-5", "2002-13-45", "2001-12-14 21:59:43.10 -5", "2001-12-14T21:59:43Z"],
}

PLACEHOLDER = re.compile(r"<([a-z ]+|[()])>")
MOST_DEPTH = 6


def generate(grammar, draw):
    """Past a certain depth it prefers the choices with the fewest names in them, and so comes to an end."""

    def names_in(choice):
        return sum(name in grammar for name in PLACEHOLDER.findall(choice))

    def expand(name, depth):
        if name not in grammar:
            return f"<{name}>"
        choice = min(draw.choices(grammar[name], k=1 if depth < MOST_DEPTH else 6), key=names_in)
        return PLACEHOLDER.sub(lambda match: expand(match[1], depth + 1), choice)

    text, indent = "", 0
    for piece in re.split("(<nl>|<in>|<out>)", expand("start", 0)):
        indent += {"<in>": 2, "<out>": -2}.get(piece, 0)
        text += {"<nl>": "\n" + " " * indent, "<in>": "", "<out>": ""}.get(piece, piece)
    return text
