"""What an operator can tell the engine to do."""

import numpy as np

from askwhen.engine.effects import Effects
from askwhen.engine.events import Command, Erase, Label, ResetLearning, Silence, Unsilence
from askwhen.engine.ledger import MAX_SILENCES, Ledger
from askwhen.engine.lifecycle import Happening
from askwhen.engine.rows import NONE
from askwhen.engine.unit import Unit
from askwhen.errors import Rejected

LEARNED_PREFIX = "learned."  # of the memory slots that answers have taught


def obey(command: Command, units: dict[str, Unit], ledger: Ledger, now: float, effects: Effects) -> None:
    """Raises Rejected for a command that cannot be carried out."""
    if isinstance(command, Unsilence):
        if command.id not in ledger.silences:
            raise Rejected("unknown_silence", f"there is no silence {command.id!r:.60}")
        ledger.silences.drop(command.id)
        for unit in units.values():
            unit.sweep.restart()
        return
    if command.model is not None and command.model not in units:
        raise Rejected("unknown_model", f"there is no model {command.model!r:.60}; use one of {', '.join(units)}")
    if isinstance(command, Silence):
        _silence(command, units, ledger, now)
        return
    unit = units[command.model]
    known = command.entity is None or command.entity in unit.fleet.table.index
    if isinstance(command, Erase):
        # Also for an entity that has been evicted, since its queries and its audit log outlast it.
        _erase(command, unit, ledger, now, effects)
    if not known:
        raise Rejected("unknown_entity", f"{command.model} has no entity {command.entity!r:.60}")
    if isinstance(command, Label):
        _label(command, unit, now)
    elif isinstance(command, ResetLearning):
        _reset(command, unit)


def _silence(silence: Silence, units: dict[str, Unit], ledger: Ledger, now: float) -> None:
    queries = {
        name for model, unit in units.items() if silence.model in (None, model) for name in unit.desk.query_index
    }
    if silence.query is not None and silence.query not in queries:
        raise Rejected(
            "bad_silence", f"there is no query {silence.query!r:.60}; use one of {', '.join(sorted(queries))}"
        )
    if not now < silence.until < now + 366 * 86400:
        raise Rejected("bad_silence", "a silence must end in the future, within a year")
    if len(ledger.silences) >= MAX_SILENCES:
        raise Rejected("bad_silence", f"there are already {MAX_SILENCES} silences; end one first")
    ledger.silences.put(silence.id, silence)


def _label(label: Label, unit: Unit, now: float) -> None:
    fleet, spec = unit.fleet, unit.spec
    if not spec.accepts_labels:
        raise Rejected("label_refused", f"{spec.name} takes no volunteered labels; set accepts_labels to allow them")
    if label.state not in spec.states:
        raise Rejected("unknown_value", f"{label.state!r:.60} is no state of {spec.name}")
    time = now if label.time is None else label.time
    if fleet.step_at(time) <= fleet.step_at(now) - spec.window_steps:
        raise Rejected("too_late", f"a label for {spec.name}/{label.entity} is older than the window")
    unit.desk.tell(
        fleet.table.index[label.entity], fleet.stepper.label_column, spec.states.index(label.state), time, now
    )
    unit.desk.flush()


def _erase(erase: Erase, unit: Unit, ledger: Ledger, now: float, effects: Effects) -> None:
    subject = (erase.model, erase.entity)
    for request in list(ledger.open_by_entity.get(subject, ())):
        unit.desk.close(request, Happening.CANCEL, "erased", None, now, effects)
    for id in [id for id, ticket in ledger.tickets.items() if (ticket.request.model, ticket.request.entity) == subject]:
        ledger.tickets.drop(id)
    for id in [id for id, silence in ledger.silences.items() if (silence.model, silence.entity) == subject]:
        ledger.silences.drop(id)
    rows = unit.fleet.rows([erase.entity])
    unit.evictor.forget(rows[rows != NONE], effects)
    effects.erased.append(subject)


def _reset(reset: ResetLearning, unit: Unit) -> None:
    fleet, table = unit.fleet, unit.fleet.table
    rows = np.flatnonzero(table.alive) if reset.entity is None else fleet.rows([reset.entity])
    for slot, name in enumerate(unit.spec.evidence.memory_names, fleet.state_count):
        if name.startswith(LEARNED_PREFIX):
            table.head[rows, slot] = table.carry[rows, slot] = fleet.stepper.initial_carry[slot]
            table.checkpoints[rows, :, slot] = fleet.stepper.initial_carry[slot]
    if fleet.changes is not None:
        fleet.changes.rewritten.append(rows)
