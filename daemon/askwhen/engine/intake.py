"""Places a batch of observations on their entities and steps."""

from typing import NamedTuple

import numpy as np

from askwhen.arrays import Bools, Floats, Ints, Readings, distinct, least, most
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
_OUTAGE_ENTITIES, _OUTAGE_WITHIN_S = 5, 300.0


class Turn(NamedTuple):
    """Entities that are due a decision."""

    rows: Ints  # sorted, without repeats
    observed: Bools  # something has just happened there
    may_ask: Bools

    @staticmethod
    def of(touched: Ints, rows: Ints, news: Bools, askable: Bools | None) -> "Turn":
        """From one entry per observation. `touched` is `rows` without repeats."""
        observed, may_ask = np.zeros(len(touched), bool), np.zeros(len(touched), bool)
        observed[touched.searchsorted(rows[news])] = True
        may_ask[slice(None) if askable is None else touched.searchsorted(rows[askable])] = True
        return Turn(touched, observed, may_ask)

    @staticmethod
    def unobserved(rows: Ints, may_ask: bool) -> "Turn":
        return Turn(rows, np.zeros(len(rows), bool), np.full(len(rows), may_ask))

    @staticmethod
    def merged(turns: list["Turn"]) -> "Turn":
        if len(turns) == 1:
            return turns[0]
        rows, observed, may_ask = (np.concatenate(column) for column in zip(*turns, strict=True))
        touched, places = np.unique(rows, return_inverse=True)
        return Turn(touched, np.bincount(places, observed) > 0, np.bincount(places, may_ask) > 0)


class Intake:
    def __init__(self, fleet: Fleet, fingerprints: Fingerprints, evictor: Evictor) -> None:
        self._fleet, self._fingerprints, self._evictor = fleet, fingerprints, evictor
        spec = fleet.spec
        # An event sensor's count of 0 only says that it is alive.
        self._least_news = np.where(fleet.merger.is_event, 0, -np.inf).astype(np.float32)
        self._needs_news = spec.audit_every_steps is not None or any(q.when == "observed" for q in spec.queries)
        self._news_lasts_s = max([spec.step_s, *(query.expires_s for query in spec.queries if query.about == "now")])
        self.unheard: set[int] = set()  # in the last batch: observations that want a verdict, and came too late
        self._gone_offline: list[tuple[float, int]] = []  # the latest, as time and row
        self._alarms = [
            (index, rule)
            for index, query in enumerate(spec.queries)
            for rule in query.must_ask
            if rule.sensor is not None
        ]

    def take(self, batch: Observations, now: float, catching_up: bool, effects: Effects) -> list[Turn]:
        fleet, spec = self._fleet, self._fleet.spec
        step = fleet.step_at(now)
        times = self._plausible(batch.times, now, effects)
        steps = spec.steps_at(times) - fleet.origin
        rows = fleet.rows(batch.entities)
        readings, askable, turns = batch.readings, batch.askable, []
        news, self.unheard = self._news(batch, times, now), set()
        repeats = self._fingerprints.repeats(batch.fingerprints) if batch.fingerprints else []
        oldest = step - spec.window_steps + 1
        overdue = least(steps) < oldest
        if repeats or overdue or least(rows) == NONE:
            kept = self._admit(batch, rows, steps, repeats, step, catching_up, effects)
            # A caller is answered even so. One that tries again, its first verdict lost, may be challenged afresh.
            left = [place for place in batch.replies if not kept[place] and rows[place] != NONE]
            self.unheard = set(left) - set(repeats)
            news[list(self.unheard)] = False
            if left and not catching_up:
                turns.append(Turn.of(distinct(rows[left]), rows[left], news[left], None))
            if overdue:
                self._take_overdue(at := kept & (steps < oldest), rows, steps, times, readings, step, effects)
                kept &= ~at
            rows, times, steps, readings, news = rows[kept], times[kept], steps[kept], readings[kept], news[kept]
            askable = None if askable is None else askable[kept]
        if len(rows):
            turns.append(Turn.of(self._observe(rows, steps, times, readings, step, step, effects), rows, news, askable))
        return turns

    def _take_overdue(
        self, chosen: Bools, rows: Ints, steps: Ints, times: Floats, readings: Readings, step: int, effects: Effects
    ) -> None:
        """A backlog older than the window is filtered in its own time. The sweep decides on it afterwards."""
        for until in np.unique(steps[chosen]).tolist():
            at = chosen & (steps == until)
            self._observe(rows[at], steps[at], times[at], readings[at], step, until, effects)

    def _observe(
        self, rows: Ints, steps: Ints, times: Floats, readings: Readings, step: int, until: int, effects: Effects
    ) -> Ints:
        """Returns the rows without repeats."""
        fleet, touched, marks = self._fleet, distinct(rows), self._fleet.table.marks
        effects.accepted.append((fleet.spec.name, len(rows)))
        marks["observations"][touched] += 1 if len(touched) == len(rows) else np.bincount(touched.searchsorted(rows))
        marks["seen"][touched] = step
        fleet.mark(touched)
        if np.count_nonzero(readings == OFFLINE) or most(marks["dark"][touched]):
            self._follow_outages(rows, np.fmax.reduce(readings, axis=1, initial=np.nan), most(times))
        for query, rule in self._alarms:
            alarmed = (readings[:, rule.sensor] >= rule.low) & (readings[:, rule.sensor] <= rule.high)
            marks["forced"][rows[alarmed], query] = Reason.MUST_ASK
        fleet.observe(touched, rows, steps, times / fleet.spec.step_s - (steps + fleet.origin), readings, until)
        return touched

    def _follow_outages(self, rows: Ints, highest_readings: Readings, time: float) -> None:
        """Many entities that go offline together are an outage. A lone dead sensor is made up for by asking."""
        marks, gone = self._fleet.table.marks, self._gone_offline
        back = rows[highest_readings > OFFLINE]
        gone[:] = [(at, row) for at, row in gone if row not in back]
        if marks["dark"][back].any():
            marks["dark"][back] = False
            if len(left := np.flatnonzero(marks["dark"])) < _OUTAGE_ENTITIES:
                marks["dark"][left] = False
                self._fleet.mark(left)
        gone += [(time, row) for row in distinct(rows[highest_readings == OFFLINE]).tolist()]
        recent = [row for at, row in gone if at >= time - _OUTAGE_WITHIN_S]
        if len(set(recent)) >= _OUTAGE_ENTITIES:
            marks["dark"][recent] = True
            self._fleet.mark(np.array(recent))
        del gone[: -4 * _OUTAGE_ENTITIES]

    def _news(self, batch: Observations, times: Floats, now: float) -> Bools:
        """Where something has just happened. A caller that waits for a verdict is there, whatever its clock says."""
        if not self._needs_news:
            return np.zeros(len(times), bool)
        fresh = times >= now - self._news_lasts_s
        fresh[list(batch.replies)] = True
        news: Bools = (batch.readings > self._least_news).any(axis=1) & fresh
        return news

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
        batch: Observations,
        rows: Ints,
        steps: Ints,
        repeats: list[int],
        step: int,
        catching_up: bool,
        effects: Effects,
    ) -> Bools:
        """Which observations to keep. Creates their new entities, filling in `rows`."""
        fleet, name = self._fleet, self._fleet.spec.name
        entities, kept = batch.entities, np.ones(len(rows), bool)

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
            rows[unknown] = fleet.rows(strangers)
            refuse(rows == NONE, "too_many_entities", "the model is full; raise limits.entities")
        refused = np.flatnonzero(~kept & ~repeated).tolist()
        if unused := {batch.fingerprints[place] for place in refused if place in batch.fingerprints}:
            self._fingerprints.forget(unused)
        return kept
