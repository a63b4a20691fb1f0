"""Places a batch of observations on their entities and steps."""

from typing import NamedTuple

import numpy as np

from askwhen.arrays import Bools, Floats, Ints, Readings, least, most
from askwhen.engine.effects import Effects, Rejection
from askwhen.engine.events import Observations
from askwhen.engine.eviction import Evictor
from askwhen.engine.fingerprints import Fingerprints
from askwhen.engine.fleet import Fleet
from askwhen.engine.reasons import Reason
from askwhen.engine.rows import NONE
from askwhen.specs.sensor import OFFLINE

CLOCK_AHEAD_S = 5.0  # a device's clock may run this far ahead before it is counted as wrong
CLOCK_BEHIND_S = 30 * 86400.0  # no broker queues a message this long, so the clock was never set


class Turn(NamedTuple):
    """Entities that are due a decision."""

    rows: Ints  # sorted, without repeats
    observed: Bools  # something has just happened there
    may_ask: Bools

    @staticmethod
    def unobserved(rows: Ints, may_ask: bool) -> "Turn":
        return Turn(rows, np.zeros(len(rows), bool), np.full(len(rows), may_ask))

    @staticmethod
    def merged(turns: list["Turn"]) -> "Turn":
        if len(turns) == 1:
            return turns[0]
        rows, observed, may_ask = (np.concatenate(column) for column in zip(*turns, strict=True))
        distinct, places = np.unique(rows, return_inverse=True)
        return Turn(distinct, np.bincount(places, observed) > 0, np.bincount(places, may_ask) > 0)


def distinct(rows: Ints) -> Ints:
    if len(rows) < 2:
        return rows
    rows = np.sort(rows)
    is_first = np.ones(len(rows), bool)
    is_first[1:] = rows[1:] != rows[:-1]
    return rows[is_first]


class Intake:
    def __init__(self, fleet: Fleet, fingerprints: Fingerprints, evictor: Evictor) -> None:
        self._fleet, self._fingerprints, self._evictor = fleet, fingerprints, evictor
        spec = fleet.spec
        # An event sensor's count of 0 only says that it is alive.
        self._least_news = np.where(fleet.is_event, 0, -np.inf).astype(np.float32)
        self._needs_news = spec.audit_every_steps is not None or any(q.when == "observed" for q in spec.queries)
        self._news_lasts_s = max([spec.step_s, *(query.expires_s for query in spec.queries if query.about == "now")])
        self._alarms = [
            (index, rule)
            for index, query in enumerate(spec.queries)
            for rule in query.must_ask
            if rule.sensor is not None
        ]

    def take(self, batch: Observations, now: float, catching_up: bool, effects: Effects) -> Turn | None:
        fleet, spec = self._fleet, self._fleet.spec
        step = fleet.step_at(now)
        times = self._plausible(batch.times, now, effects)
        steps = spec.steps_at(times) - fleet.origin
        rows = fleet.rows(batch.entities)
        readings, askable = batch.readings, batch.askable
        repeats = self._fingerprints.repeats(batch.fingerprints) if batch.fingerprints else []
        oldest = step - spec.window_steps + 1
        overdue = least(steps) < oldest
        if repeats or overdue or least(rows) == NONE:
            kept = self._admit(batch.entities, rows, steps, repeats, step, catching_up, effects)
            rows, times, steps, readings = rows[kept], times[kept], steps[kept], readings[kept]
            askable = None if askable is None else askable[kept]
            if not len(rows):
                return None
        effects.accepted.append((spec.name, len(rows)))
        touched, marks = distinct(rows), fleet.table.marks
        if len(touched) == len(rows):
            marks["observations"][rows] += 1
        else:
            marks["observations"][touched] += np.bincount(np.searchsorted(touched, rows))
        marks["seen"][touched] = step
        fleet.mark(touched)
        marks["dark"][touched] = False
        if np.count_nonzero(readings == OFFLINE):
            marks["dark"][rows] = np.fmax.reduce(readings, axis=1) == OFFLINE
        self._sound_alarms(rows, readings)
        fractions = times / spec.step_s - (steps + fleet.origin)
        if overdue:
            # A backlog older than the window is filtered in its own time. The sweep decides on it afterwards.
            for old_step in np.unique(steps[steps < oldest]).tolist():
                at = steps == old_step
                fleet.observe(distinct(rows[at]), rows[at], steps[at], fractions[at], readings[at], old_step)
            if not (at := steps >= oldest).any():
                return None
            rows, times, steps, fractions, readings = rows[at], times[at], steps[at], fractions[at], readings[at]
            touched, askable = distinct(rows), None if askable is None else askable[at]
        fleet.observe(touched, rows, steps, fractions, readings, step)
        observed, may_ask = np.zeros(len(touched), bool), np.zeros(len(touched), bool)
        if self._needs_news:
            news = (readings > self._least_news).any(axis=1) & (times >= now - self._news_lasts_s)
            observed[touched.searchsorted(rows[news])] = True
        may_ask[slice(None) if askable is None else touched.searchsorted(rows[askable])] = True
        return Turn(touched, observed, may_ask)

    def _plausible(self, times: Floats, now: float, effects: Effects) -> Floats:
        plausible: Floats = np.fmin(times, now)
        if least(plausible) < now - CLOCK_BEHIND_S or most(times > now + CLOCK_AHEAD_S):
            wrong = (times < now - CLOCK_BEHIND_S) | (times > now + CLOCK_AHEAD_S)
            detail = f"a time is {times[wrong][0] - now:+.0f} s from now; the time of arrival is used instead"
            effects.rejected.append(Rejection("bad_time", detail, int(wrong.sum())))
            plausible[wrong] = now
        return plausible

    def _admit(
        self,
        entities: list[str],
        rows: Ints,
        steps: Ints,
        repeats: list[int],
        step: int,
        catching_up: bool,
        effects: Effects,
    ) -> Bools:
        """Which observations to keep. Creates their new entities, filling in `rows`."""
        fleet, name = self._fleet, self._fleet.spec.name
        kept = np.ones(len(rows), bool)

        def refuse(refused: Bools, reason: str, why: str) -> None:
            if len(places := np.flatnonzero(refused & kept)):
                effects.rejected.append(Rejection(reason, f"{name}/{entities[places[0]]}: {why}", len(places)))
                kept[places] = False

        repeated = np.zeros(len(rows), bool)
        repeated[repeats] = True
        refuse(repeated, "duplicate", "this observation has been taken already")
        too_late = steps <= step - fleet.spec.window_steps
        if catching_up:
            known = rows != NONE
            too_late[known] &= steps[known] < fleet.table.step[rows[known]]
            too_late[~known] = False
        refuse(too_late, "too_late", "the observation is older than the window")
        if len(unknown := np.flatnonzero((rows == NONE) & kept)):
            strangers = [entities[place] for place in unknown.tolist()]
            names = list(dict.fromkeys(strangers))
            names = names[: self._evictor.make_room(len(names), rows, step, effects)]
            firsts = dict.fromkeys(names, step)
            for place in unknown[steps[unknown] <= step - fleet.spec.window_steps].tolist():
                if entities[place] in firsts:
                    firsts[entities[place]] = min(firsts[entities[place]], int(steps[place]))
            for first in set(firsts.values()):
                fleet.add([entity for entity, its_first in firsts.items() if its_first == first], first)
            effects.born.append((name, names))
            rows[unknown] = fleet.rows(strangers)
            refuse(rows == NONE, "too_many_entities", "the model is full; raise limits.entities")
        return kept

    def _sound_alarms(self, rows: Ints, readings: Readings) -> None:
        marks = self._fleet.table.marks
        for query, rule in self._alarms:
            alarmed = rows[(readings[:, rule.sensor] >= rule.low) & (readings[:, rule.sensor] <= rule.high)]
            marks["forced"][alarmed] = query
            marks["forced_by"][alarmed] = Reason.MUST_ASK
