"""Frozen descriptions of a site, compiled from its config."""
