"""Decide when a costly query is worth asking, from sensor readings and a hidden Markov model."""
