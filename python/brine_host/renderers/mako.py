"""Mako templates, if the interpreter has Mako."""

from __future__ import annotations

import posixpath
from typing import Any, TextIO

from salt.exceptions import SaltRenderError

from brine_host import faults, rendering

try:
    from mako import exceptions
    from mako.template import Template
except ImportError:
    Template = None


def __virtual__() -> bool | tuple[bool, str]:
    return Template is not None or (False, "install Mako for the interpreter that `python_executable` names")


class _Lookup:
    """Finds what a template includes, inherits or imports: in the file roots, or by a file:// URL."""

    def __init__(self, saltenv: str) -> None:
        self._saltenv = saltenv
        self._templates: dict[str, Any] = {}
        self.texts: dict[str, str] = {}

    def compile(self, uri: str, path: str, text: str) -> Any:
        self.texts[path] = text
        return Template(text, uri=uri, filename=path, lookup=self, strict_undefined=True)

    def adjust_uri(self, uri: str, holder: str | None) -> str:
        if uri.startswith("file://"):
            return uri
        if uri.startswith("salt://") or not holder:
            return posixpath.join("/", uri.removeprefix("salt://"))
        return posixpath.join(posixpath.dirname(holder), uri)

    def get_template(self, uri: str) -> Any:
        if uri not in self._templates:
            self._templates[uri] = self.compile(uri, *self._read(uri))
        return self._templates[uri]

    def _read(self, uri: str) -> tuple[str, str]:
        if uri.startswith("file://"):
            with open(uri.removeprefix("file://"), encoding="utf-8") as file:
                return file.name, file.read()
        if found := rendering.read_source("salt://" + posixpath.normpath(uri).lstrip("/"), self._saltenv):
            return found
        raise FileNotFoundError(f"The template {uri} is not in the environment '{self._saltenv}'")


def _explain(error: Exception, texts: dict[str, str]) -> Exception:
    """Mako's traceback is of the Python that it generates. This one names the templates."""
    if isinstance(error, (exceptions.CompileException, exceptions.SyntaxException)):
        places = [(error.filename, error.lineno)]
    else:
        places = [(path, line) for path, line, _, _ in exceptions.RichTraceback().reverse_traceback]
    trace = [
        faults.frame_at(path, line, "".join(texts[path].splitlines()[line - 1 : line]))
        for path, line in places
        if path in texts and line
    ]
    message = f"Mako error: {type(error).__name__}: {error}"
    return faults.with_trace(SaltRenderError(message), getattr(error, "brine_trace", []) + trace)


def render_text(source: TextIO, saltenv: str, tmplpath: str, context: dict[str, Any]) -> str:
    lookup = _Lookup(saltenv)
    name = context.get("tplfile") or str(context.get("source") or "").partition("salt://")[2] or "template"
    variables = rendering.standard_variables(saltenv) | context
    variables.pop("context", None)  # Mako keeps the name for itself.
    try:
        return str(lookup.compile(posixpath.join("/", name), tmplpath, source.read()).render(**variables))
    except Exception as error:
        raise _explain(error, lookup.texts) from None


def render(source: TextIO, saltenv: str, sls: str, tmplpath: str, context: dict[str, Any], argline: str = "") -> str:
    return render_text(source, saltenv, tmplpath, context)
