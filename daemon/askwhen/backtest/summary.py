"""A backtest's figures and caveats, as data for the terminal, for JSON and for the report."""

from typing import Any

from askwhen.backtest.run import Backtest
from askwhen.backtest.score import Score, score
from askwhen.backtest.smoothing import asks_about_past
from askwhen.specs.model import SiteSpec

POLICY_TITLES = {"askwhen": "askwhen", "never": "Never ask", "timer": "Best timer", "threshold": "Best threshold"}


def summarise(site: SiteSpec, result: Backtest) -> dict[str, Any]:
    spec = result.spec
    counts = result.replay.query_counts.tolist()
    return {
        "model": spec.name,
        "entities": len(result.history.entities),
        "labelled_steps": result.labelled_steps,
        "days": result.days,
        "price_factor": spec.price_factor,
        "scored_on": "smoothed" if asks_about_past(spec) else "filtered",
        **_figures(result, result.engine),
        "queries": {query.name: count for query, count in zip(spec.queries, counts, strict=True)},
        "baselines": {
            name: _figures(result, other) | {"setting": other.setting} for name, other in result.baselines.items()
        },
        "notes": _notes(site, result),
    }


def policy_rows(summary: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Each policy's title and figures, the engine's first."""
    return [(POLICY_TITLES[name], figures) for name, figures in ({"askwhen": summary} | summary["baselines"]).items()]


def verdict(summary: dict[str, Any]) -> str:
    if not summary["baselines"]:
        return ""
    title, best = min(policy_rows(summary)[1:], key=lambda row: row[1]["cost"])
    rival = "never asking" if title == POLICY_TITLES["never"] else f"the {title.lower()}"
    if abs(summary["cost"] - best["cost"]) <= 0.005 * best["cost"]:
        return f"askwhen costs about the same as {rival}."
    if not best["cost"]:
        return f"askwhen costs more than {rival}, which costs nothing."
    change = summary["cost"] / best["cost"] - 1
    return f"askwhen costs {abs(change):.0%} {'more' if change > 0 else 'less'} than {rival}."


def _figures(result: Backtest, scored: Score) -> dict[str, Any]:
    return {
        "cost": scored.cost,
        "action_cost": scored.action_cost,
        "query_cost": scored.query_cost,
        "queries_per_step": scored.queries_per_step,
        "queries_per_day": result.queries_a_day(scored),
    }


def _notes(site: SiteSpec, result: Backtest) -> list[str]:
    spec, replay = result.spec, result.replay
    notes = []
    if result.baselines:
        notes.append("The timer and the threshold are tuned in hindsight on this history. askwhen is not.")
    named = {query.responder for query in spec.queries}
    responders = [site.overall, *(responder for name, responder in site.responders.items() if name in named)]
    limited = any(responder.capacity is not None or responder.rates or responder.quiet for responder in responders)
    limited |= any(q.rates or q.quiet or q.cooldown_s or q.fresh_after_s or q.when != "any" for q in spec.queries)
    if result.baselines and limited:
        notes.append("Only askwhen keeps to the config's limits on asking. The baselines ignore them.")
    if asks_about_past(spec):
        live = score(spec, result.steps, replay.actions, replay.query_counts)
        notes.append(
            "The model asks about the past, so every policy is scored on its smoothed timeline. "
            f"Scored on its actions at the time, askwhen costs {live.cost:.4g}."
        )
    if any(query.effects is not None for query in spec.queries):
        notes.append("The model says that answers change the state, but a history's labels cannot respond to them.")
    notes += [f"The engine rejected {count:,} inputs: {reason}." for reason, count in sorted(replay.rejected.items())]
    return notes
