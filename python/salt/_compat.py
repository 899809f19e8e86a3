"""Modules of the standard library that Salt used to bring along."""

import ipaddress

__all__ = ["ipaddress"]
