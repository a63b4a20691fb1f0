"""Filtering and smoothing on chains of step tables."""
