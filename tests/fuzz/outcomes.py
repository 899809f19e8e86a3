"""An execution module that renders many texts in one process, of Brine or of Salt."""

import json
from pathlib import Path


def _plain(value):
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _outcomes(render, path):
    outcomes = []
    for text in json.loads(Path(path).read_text()):
        try:
            outcomes.append({"result": repr(_plain(render(text)))})
        except Exception as error:
            outcomes.append({"error": str(error)[:200]})
    return outcomes


def of_brine(language, path):
    render = __salt__["slsutil.renderer"]  # noqa: F821
    return _outcomes(lambda text: render(string=text, default_renderer=language), path)


def of_salt(language, path):
    """Salt's `slsutil.renderer` would load all renderers again for each text."""
    import salt.loader

    render = salt.loader.render(__opts__, __salt__)[language]  # noqa: F821
    if language == "yaml":
        return _outcomes(render, path)
    return _outcomes(lambda text: render(text, argline="-s").read(), path)
