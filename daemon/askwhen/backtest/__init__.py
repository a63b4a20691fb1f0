"""The engine over a history, beside baselines."""
