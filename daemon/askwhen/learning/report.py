"""The plain text with which `askwhen fit` ends."""

import itertools

import numpy as np

from askwhen.config.fields import format_duration
from askwhen.learning.dynamics import label_changes
from askwhen.learning.fit import NO_READINGS, Fitted

_CONFIDENCE_EDGES = (0.0, 0.6, 0.8, 0.9, 0.97, 1.01)
_FEW_VISITS = 3
_FEW_CHANGES = 20
_NOTICEABLE_NATS = 0.002


def report(fitted: Fitted) -> str:
    sections = [_summary(fitted), _costs(fitted), _sensors(fitted), _calibration(fitted), _warnings(fitted)]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _summary(fitted: Fitted) -> list[str]:
    study, winner = fitted.study, fitted.trials[0]
    steps, labelled = study.timeline.present.sum(), study.timeline.labelled.sum()
    per_day = winner.queries_per_step * 86400 / study.outline.step_s
    return [
        f"Model {study.outline.name}: {steps:,} steps, {labelled:,} with a label or an answer.",
        f"Chosen: {winner.candidate.method}, with a price factor of {winner.price_factor:g}.",
        f"Expected queries a day: {per_day:,.1f} for each entity, before any limit on responders.",
    ]


def _costs(fitted: Fitted) -> list[str]:
    heading = "Cost a step, cross-validated" if fitted.validated else "Cost a step, if the model is right"
    rows = [f"  {own.candidate.method:<34}{own.cost:>12.4g}{own.cost_with_faults:>22.4g}" for own in fitted.trials]
    return [f"{heading:<36}{'as recorded':>12}{'with drift and gaps':>22}", *rows]


def _sensors(fitted: Fitted) -> list[str]:
    study, candidate = fitted.study, fitted.trials[0].candidate
    noticeable = {name: nats for name, nats in candidate.importance.items() if nats > _NOTICEABLE_NATS}
    verdicts = {
        name: f"matters: {nats / sum(noticeable.values()):.0%} of the sensors' worth"
        for name, nats in sorted(noticeable.items(), key=lambda item: -item[1])
    }
    verdicts |= {name: "adds little or nothing" for name in candidate.importance if name not in verdicts}
    for sensor in study.sensors:
        if any(query.reads == sensor.name for query in study.settings.queries.values()):
            verdicts.setdefault(sensor.name, "is read by a query")
        elif sensor.name in study.idle:
            has_readings = study.idle[sensor.name] != NO_READINGS
            kept = study.settings.sensors[sensor.name].has_numbers and "learned" not in fitted.section
            outcome = "keeps the config's numbers" if kept and not has_readings else "carries no weight"
            verdicts[sensor.name] = f"{study.idle[sensor.name]}, so it {outcome}"
        elif sensor.name not in verdicts:
            verdicts[sensor.name] = "does not help, so it carries no weight"
    width = max(map(len, verdicts), default=0)
    return ["Sensors", *(f"  {name:<{width}}  {verdict}" for name, verdict in verdicts.items())] if verdicts else []


def _calibration(fitted: Fitted) -> list[str]:
    if not fitted.validated:
        return ["Calibration: unknown, with so few labels. Once live, the answers measure it."]
    winner = fitted.trials[0]
    lines = [f"{'Calibration of the likeliest state':<36}{'believed':>10}{'was right':>12}{'steps':>12}"]
    for low, high in itertools.pairwise(_CONFIDENCE_EDGES):
        if (inside := (low <= winner.confidence) & (winner.confidence < high)).any():
            band = f"{low:.0%} to {min(high, 1):.0%}"
            believed, right = winner.confidence[inside].mean(), winner.right[inside].mean()
            lines.append(f"  {band:<34}{believed:>10.1%}{right:>12.1%}{inside.sum():>12,}")
    return lines


def _warnings(fitted: Fitted) -> list[str]:
    study, timeline = fitted.study, fitted.study.timeline
    lines = []
    if fitted.validated:
        named = timeline.labels[timeline.labels >= 0]
        visits = np.bincount(named[np.diff(named, prepend=-1) != 0], minlength=len(study.outline.states))
        for state, count in zip(study.outline.states, visits, strict=True):
            if count < _FEW_VISITS and len(named):
                seen = ("never", "only once", "only twice")[count]
                lines.append(f"State {state} is {seen} seen in the labels, so its numbers are mostly a guess.")
        if (changes := label_changes(timeline)) < _FEW_CHANGES:
            lines.append(f"The labels change state only {changes} times, so these figures are rough.")
        if (timeline.labels[timeline.scored] < 0).any():
            lines.append("Most steps have no label. The figures fill those in from the model, so they are rough.")
    if timeline.share_kept < 1:
        length = format_duration(len(timeline) * study.outline.step_s)
        lines.append(f"The history is long, so fit used {timeline.share_kept:.0%} of its rows, {length} in all.")
    return ["Notes", *(f"  {line}" for line in lines)] if lines else []
