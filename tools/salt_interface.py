"""Salt's signatures and Brine's records, in one form so that they can be compared."""

import ast
import json
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

DOC_FUNCTIONS = {"states": "sys.state_doc", "modules": "sys.doc", "runners": "sys.runner_doc"}


@dataclass
class Parameter:
    spec: str  # As in Python: "name", "mode=None" or "**kwargs".
    note: str = ""  # "not supported" or "no effect".
    meaning: str = ""

    @property
    def name(self) -> str:
        return self.spec.partition("=")[0]


@dataclass
class Record:
    summary: str
    parameters: list[Parameter]


def salts_signatures(kind: str) -> dict[str, list[Parameter]]:
    def parameters(text: str) -> list[Parameter]:
        call = ast.parse(f"lambda {text}: 0", mode="eval").body
        assert isinstance(call, ast.Lambda)
        names = [argument.arg for argument in call.args.args]
        defaults = [f"={ast.unparse(default)}" for default in call.args.defaults]
        defaults = [""] * (len(names) - len(defaults)) + defaults
        return [Parameter(name + default) for name, default in zip(names, defaults, strict=True)]

    lines = Path(__file__).with_name("salt-interface.txt").read_text()
    return {name: parameters(text) for name, text in re.findall(rf"(?m)^{kind} (.*?)\((.*)\)$", lines)}


def brines_records(program: str | Path, kind: str) -> dict[str, Record]:
    def record(doc: str) -> Record:
        summary, _, rest = doc.partition("\n\n")
        found = re.findall(r"(?m)^(\S.*?)(?: \((not supported|no effect)\))?\n +(.*)$", rest)
        return Record(summary, [Parameter(*fields) for fields in found])

    with tempfile.TemporaryDirectory() as empty_config:
        words = ["-c", empty_config, "--out=json", "salt.cmd", DOC_FUNCTIONS[kind], "unavailable=True"]
        docs = json.loads(subprocess.check_output([program, *words]))
    return {name: record(doc) for name, doc in docs.items()}


def lacking(salts: list[Parameter], record: Record) -> list[str]:
    """The arguments that Salt takes and Brine refuses."""
    own = {parameter.name for parameter in record.parameters}
    refused = [parameter.name for parameter in record.parameters if parameter.note == "not supported"]
    return [parameter.name for parameter in salts if parameter.name not in own] + refused
