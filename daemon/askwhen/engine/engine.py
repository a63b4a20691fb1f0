"""The one engine that the daemon, the backtest and the fault simulator all drive."""

from askwhen.engine.answers import take_answer
from askwhen.engine.assess import Bids
from askwhen.engine.commands import obey
from askwhen.engine.dispatch import dispatch
from askwhen.engine.effects import Effects, Outcome, Rejection, State
from askwhen.engine.events import Batch
from askwhen.engine.fingerprints import Fingerprints
from askwhen.engine.ledger import Ledger
from askwhen.engine.lifecycle import Happening
from askwhen.engine.rows import NONE, STALE
from askwhen.engine.unit import Unit
from askwhen.errors import Rejected
from askwhen.specs.model import SiteSpec


class Engine:
    def __init__(self, site: SiteSpec, secret: bytes = b"", durable: bool = False) -> None:
        """`secret` keys the request ids. A `durable` engine notes its changes until a store takes them."""
        self.site, self.durable = site, durable
        self.now = 0.0
        self.ledger = Ledger(site)
        self.fingerprints = Fingerprints()
        self.units = {
            name: Unit(spec, site, self.ledger, self.fingerprints, secret, durable)
            for name, spec in site.models.items()
        }
        self.fleets = {name: unit.fleet for name, unit in self.units.items()}

    def process(self, batch: Batch, now: float, effects: Effects | None = None) -> Effects:
        """Handle a batch at `now`, or at the latest time seen if that is later. Adds to `effects` if given."""
        effects = effects or Effects()
        self.now = now = max(now, self.now)
        ledger, units = self.ledger, self.units
        ledger.tidy(now)
        for place, command in enumerate(batch.commands):
            try:
                obey(command, units, ledger, now, effects)
            except Rejected as error:
                effects.rejected.append(Rejection(error.reason, str(error)))
                effects.refused_commands[place] = error
        outcomes = [take_answer(answer, units, ledger, now, effects) for answer in batch.answers]
        if batch.ask and ledger.next_expiry <= now:
            for request in ledger.expired(now):
                units[request.model].desk.close(request, Happening.TIME_OUT, "expired", None, now, effects)
        bids: list[Bids] = []
        messages_before = len(effects.requests) + len(effects.states)
        assessments = []
        for unit in units.values():
            unit.desk.flush()
            assessments.append(unit.assess(batch, now, bids, effects))
        if bids:
            dispatch(bids, ledger, now, effects)
        for (name, unit), assessment in zip(units.items(), assessments, strict=True):
            if assessment is not None:
                unit.conclude(assessment, now, effects)
            if (observations := batch.observations.get(name)) and observations.replies:
                unit.give_verdicts(observations, now, effects)
            if batch.sweep:
                unit.sweep.pace(len(effects.requests) + len(effects.states) - messages_before)
        if outcomes:
            self._report(outcomes, effects)
        if not self.durable and (ledger.tickets.changed or self.fingerprints.unsaved):
            self.fingerprints.unsaved.clear()
            for entries in ledger.maps.values():
                entries.changed.clear()
        return effects

    def sweeping(self) -> bool:
        """Some entities have yet to be decided for in this step."""
        return any(unit.sweep.busy(unit.fleet.step_at(self.now)) or unit.desk.stirred for unit in self.units.values())

    def planning(self) -> bool:
        return any(unit.reviewer.busy for unit in self.units.values())

    def next_due(self) -> float:
        """When there will be something to do even if nothing arrives."""
        boundaries = (fleet.time_of(fleet.step_at(self.now) + 1) for fleet in self.fleets.values())
        return min(self.ledger.next_expiry, *boundaries)

    def decide_again(self) -> None:
        """Have the sweep decide afresh for every entity, as is due after a backlog or a new config."""
        for unit in self.units.values():
            unit.sweep.restart()

    def publish_states_again(self) -> None:
        """For a broker that has lost its retained messages. It takes effect at each entity's next decision."""
        for fleet in self.fleets.values():
            published = fleet.table.marks["published"]
            published[published != NONE] = STALE

    def shift_clock(self, seconds: float) -> None:
        """The system clock has jumped. Relabel the times, so that for beliefs, queries and limits none has passed."""
        for fleet in self.fleets.values():
            fleet.origin += fleet.spec.step_at(self.now + seconds) - fleet.spec.step_at(self.now)
        self.now += seconds
        self.ledger.shift(seconds)
        for unit in self.units.values():
            unit.desk.reapply_rates()

    def _report(self, outcomes: list[Outcome], effects: Effects) -> None:
        """Pair each outcome with its entity's state after the whole batch."""
        states: dict[tuple[str, str], State] = {}
        for name, unit in self.units.items():
            rows = unit.fleet.rows(
                [each.request.entity for each in outcomes if each.request and each.request.model == name]
            )
            states.update({(name, state.entity): state for state in unit.states(rows[rows >= 0], self.now)})
        for outcome in outcomes:
            request = outcome.request
            effects.outcomes.append((outcome, states.get((request.model, request.entity)) if request else None))
