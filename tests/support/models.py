"""Small configs to test with."""

from copy import deepcopy

_LOGIN = {
    "step": "1m",
    "states": ["normal", "compromised"],
    "initial": [0.99, 0.01],
    "transitions": [[0.9995, 0.0005], [0.02, 0.98]],
    "sensors": {
        "risk": {"kind": "sample", "values": ["low", "mid", "high"], "likelihood": [[0.9, 0.09, 0.01], [0.3, 0.3, 0.4]]}
    },
    "actions": {"allow": [0, 10], "block": [2, 0]},
    "queries": {"mfa": {"cost": 1, "answers": ["pass", "fail"], "likelihood": [[0.98, 0.02], [0.05, 0.95]]}},
}


def login_model(mfa=None, **changes):
    """One `high` reading makes a resting account worth an MFA challenge."""
    model = deepcopy(_LOGIN) | changes
    if mfa:
        model["queries"]["mfa"] |= mfa
    return model


def login_site(mfa=None, model=None, **settings):
    return {"models": {"login": login_model(mfa, **(model or {}))}} | settings
