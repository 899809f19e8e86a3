"""The version of Salt whose behaviour Brine has."""

from brine_host.dunders import builtin

__version__: str = builtin("test.version")
__version_info__ = tuple(map(int, __version__.split(".")))
