"""Gives the same random templates and YAML to Brine and to Salt. Both must give the same result, or both an error."""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import grammars

GRAMMARS = {"jinja": grammars.JINJA, "yaml": grammars.YAML}
# Words from the errors that templates.md, differences.md and limits.md in docs/ list as intended.
ONLY_BRINE_REFUSES = ["the value is not a valid !!", "64-bit integers"]
ONLY_SALT_REFUSES = [
    "changed size during iteration",
    "Cannot specify ','",
    "for -: 'list' and 'list'",
    "Reference cycle detected",
    "string index out of range",
    "invalid literal for int() with base 2: ''",
    "Incorrect padding",
    "tag:yaml.org,2002:merge",
    "tag:yaml.org,2002:value",
    "duplicate anchor",
    "conflicting ID 'nan'",
    "conflicting ID 'r'",
]


def outcomes(program, function, language, texts):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "modules").mkdir()
        shutil.copy(Path(__file__).with_name("outcomes.py"), root / "modules")
        config = {"id": "fuzz", "root_dir": folder, "module_dirs": [folder], "enable_fqdns_grains": False}
        (root / "minion").write_text(json.dumps(config | {"file_roots": {}, "pillar_roots": {}}))
        (root / "texts").write_text(json.dumps(texts))
        command = [program, "-c", root, "--local", "-lquiet", "--out=json", function, language, root / "texts"]
        return json.loads(subprocess.check_output(command, timeout=60 + len(texts) / 20))["local"]


def agree(ours, theirs):
    if "result" in ours and "result" in theirs:
        return ours == theirs
    if "error" in ours:
        return "error" in theirs or any(words in ours["error"] for words in ONLY_BRINE_REFUSES)
    return any(words in theirs["error"] for words in ONLY_SALT_REFUSES)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("brine_call")
    parser.add_argument("salt_call")
    parser.add_argument("languages", nargs="*", default=list(GRAMMARS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=10_000, help="for each language")
    options = parser.parse_args()
    failed = False
    for language in options.languages:
        draw = random.Random(options.seed)
        texts = sorted({grammars.generate(GRAMMARS[language], draw) for _ in range(options.cases)}, key=len)
        ours = outcomes(options.brine_call, "outcomes.of_brine", language, texts)
        theirs = outcomes(options.salt_call, "outcomes.of_salt", language, texts)
        differences = [case for case in zip(texts, ours, theirs, strict=True) if not agree(*case[1:])]
        for text, our, their in differences[:40]:
            print(f"{text!r}\n  Brine: {our}\n  Salt:  {their}")
        valid = sum("result" in outcome for outcome in theirs)
        print(f"{language}: {len(texts)} cases, of which Salt takes {valid}; {len(differences)} differences")
        failed |= bool(differences)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
