"""Dicts that keep their order in YAML too."""

from collections import OrderedDict

__all__ = ["OrderedDict"]
