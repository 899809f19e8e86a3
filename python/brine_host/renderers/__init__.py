"""The renderers that need Python. Brine loads them as it does those in _renderers."""
