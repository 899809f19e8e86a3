"""What kind of system this is. Brine runs only on Linux, and never as a proxy."""


def is_linux() -> bool:
    return True


def _never() -> bool:
    return False


is_aix = _never
is_darwin = _never
is_freebsd = _never
is_junos = _never
is_netbsd = _never
is_openbsd = _never
is_proxy = _never
is_smartos = _never
is_sunos = _never
is_windows = _never
