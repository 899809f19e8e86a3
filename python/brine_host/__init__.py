"""Runs a site's Python modules for Brine."""
