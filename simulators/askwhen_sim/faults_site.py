"""The configs that the fault simulation runs, and changes between."""

from functools import cache
from typing import Any

from askwhen.config.load import Config, config_from_document

ACCOUNTS = tuple(f"account-{number}" for number in range(7))  # these are counted, so they are never left idle
PROMPTS_AN_HOUR = 4
REQUEST_LASTS_S = 240.0
EVICT_AFTER_S = 4 * 3600.0
VARIANTS = ("plain", "retuned", "another_state", "shorter_step", "no_zones")


def _login(variant: str) -> dict[str, Any]:
    states: dict[str, Any] = {"normal": {"lasts": "3h", "then": "compromised"}}
    states["compromised"] = {"lasts": "2h" if variant == "retuned" else "1h", "then": "normal"}
    calm, risky = {"low": 0.9, "high": 0.1}, {"low": 0.3, "high": 0.7}
    travels = variant == "another_state"
    if travels:
        states = {"travelling": {"lasts": "1h", "then": "normal"}} | states
    likelihood = {"normal": calm, "compromised": risky} | ({"travelling": risky} if travels else {})
    results = {state: {"pass": 0.05 if state == "compromised" else 0.97} for state in states}
    rules = {"expires": f"{REQUEST_LASTS_S:g}s", "responder": "phone", "per_hour": 2}
    return {
        "step": "5m" if variant == "shorter_step" else "10m",
        "window": "10h",
        "states": states,
        "sensors": {"risk": {"values": ["low", "high"], "likelihood": likelihood, "persists": "0s"}},
        "actions": {"allow": {"compromised": 10}, "block": {"normal": 6}},
        "queries": {"mfa": {"cost": 0.5, "answers": ["pass", "fail"], "likelihood": results, **rules}},
        "adapt": True,
    }


def _zone(variant: str) -> dict[str, Any]:
    """A short window and invented names: rows are evicted and reused, and a backlog outlasts the window."""
    motion = {"kind": "event", "per_hour": {"empty": 1, "intruder": 12 if variant == "retuned" else 20}}
    alarm = {"sensor": "motion", "at_least": 9}
    return {
        "step": "5m",
        "window": "30m",
        "states": {"empty": {"lasts": "20h"}, "intruder": {"lasts": "30m"}},
        "sensors": {"motion": motion},
        "actions": {"stand_down": {"intruder": 10}, "alarm": {"empty": 5}},
        "queries": {
            "guard": {"cost": 1, "expires": f"{REQUEST_LASTS_S:g}s", "responder": "guards", "must_ask": alarm},
            "footage": {"cost": 1, "about": "past", "expires": f"{REQUEST_LASTS_S:g}s"},
        },
    }


@cache
def site_config(variant: str) -> Config:
    return config_from_document(
        {
            "limits": {"entities": 12, "evict_after": f"{EVICT_AFTER_S:g}s", "audit_retention": "1h"},
            "responders": {"phone": {"per_hour": PROMPTS_AN_HOUR}, "guards": {"capacity": 2}},
            "models": {"login": _login(variant)} | ({} if variant == "no_zones" else {"zone": _zone(variant)}),
        }
    )
