"""Simulated sites, responders and faults."""
