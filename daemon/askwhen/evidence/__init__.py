"""Turns a step's readings into a step table."""
