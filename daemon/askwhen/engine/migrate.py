"""Carries state over to a changed config, matching everything by name."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from askwhen.arrays import Floats, Ints
from askwhen.engine.cells import Cells
from askwhen.engine.commands import LEARNED_PREFIX
from askwhen.engine.effects import Closed, Effects
from askwhen.engine.engine import Engine
from askwhen.engine.fleet import Fleet
from askwhen.engine.lifecycle import Request, Status
from askwhen.engine.reasons import Reason
from askwhen.engine.rows import NEVER, NONE, STALE
from askwhen.inference.update import row_sums
from askwhen.specs.model import ModelSpec
from askwhen.specs.query import QuerySpec

_ROWS_AT_ONCE = 16384


def adopt(engine: Engine, fleets: dict[str, Fleet], effects: Effects) -> list[str]:
    """Give a new engine the entities of old fleets; its ledger is filled already. Returns what could not be kept."""
    losses: list[str] = []
    for name, old in fleets.items():
        if name not in engine.fleets or not set(old.spec.states) & set(engine.fleets[name].spec.states):
            why = "it shares no state with the new config" if name in engine.fleets else "it is not in the config"
            losses.append(f"{name}: {len(old.table)} entities are dropped, because {why}")
            published = old.table.marks["published"].tolist()
            effects.forgotten += [(name, entity, published[row] != NONE) for entity, row in old.table.index.items()]
        elif old.spec.source == engine.fleets[name].spec.source:
            engine.fleets[name].take_over(old)
        else:
            losses += [f"{name}: {loss}" for loss in _convert(old, engine.fleets[name], engine.now)]
    if cancelled := _prune_ledger(engine, fleets):
        effects.closed += [Closed(each, Status.CANCELLED, "config_changed", None, engine.now) for each in cancelled]
        losses.append(f"{len(cancelled)} open queries are cancelled, because their answers would no longer fit")
    engine.ledger.reindex()
    for unit in engine.units.values():
        unit.desk.reindex()
        unit.desk.reapply_rates()
    return losses


def _prune_ledger(engine: Engine, fleets: dict[str, Fleet]) -> list[Request]:
    """Drop what is about queries that have gone or changed. Returns the open requests among them."""
    ledger, cancelled = engine.ledger, []
    lasting = {
        (name, query.name)
        for name in fleets.keys() & engine.fleets.keys()
        for query in _lasting_queries(fleets[name].spec, engine.fleets[name].spec)
    }
    for id, ticket in list(ledger.tickets.items()):
        request = ticket.request
        if (request.model, request.query) not in lasting:
            ledger.tickets.drop(id)
            cancelled += [request] * (ticket.status == Status.OPEN)
    for key in list(ledger.entity_asks):
        model, query, entity = key.split("\x1f", 2)
        unit = engine.units.get(model)
        if unit is None or query not in unit.desk.query_index or entity not in unit.fleet.table.index:
            ledger.entity_asks.drop(key)
    return cancelled


def _lasting_queries(was: ModelSpec, spec: ModelSpec) -> list[QuerySpec]:
    """Those whose open requests can still be answered. One about the past needs its step in the window."""
    known = {(query.name, query.about, query.answers) for query in was.queries if set(was.states) & set(spec.states)}
    return [
        query
        for query in spec.queries
        if (query.name, query.about, query.answers) in known and (query.about == "now" or _same_window(was, spec))
    ]


def _same_window(was: ModelSpec, spec: ModelSpec) -> bool:
    return (was.step_s, was.window_steps) == (spec.step_s, spec.window_steps)


def _places(old: list[Any] | tuple[Any, ...], new: list[Any] | tuple[Any, ...]) -> NDArray[np.int16]:
    """Each old item's place among the new ones, or NONE. One more NONE at the end maps NONE to itself."""
    return np.array([*(new.index(item) if item in new else NONE for item in old), NONE], np.int16)


def _columns(fleet: Fleet) -> list[tuple[object, tuple[object, ...]]]:
    """What each column of cells is, and what its codes stand for."""
    spec = fleet.spec
    columns: list[tuple[object, tuple[object, ...]]] = [
        ((s.name, s.kind, not s.values), s.values) for s in spec.sensors
    ]
    columns += [((query.name, query.edges), query.answers) for query in spec.queries]
    columns += [("label", spec.states)] * spec.accepts_labels
    effects = [(query.name, answer) for query in spec.queries if query.effects is not None for answer in query.answers]
    return columns + [("effect", tuple(effects))] * bool(effects)


def _convert(old: Fleet, new: Fleet, now: float) -> list[str]:
    was, spec, losses = old.spec, new.spec, []
    keeps_window = _same_window(was, spec)
    if keeps_window:
        new.origin = old.origin
        new.lay_out(old.reach, old.stride)
    rows = np.flatnonzero(old.table.alive)
    old.advance(rows, old.step_at(now))
    new.table.place(rows, [old.table.names[row] for row in rows.tolist()], new.step_at(now))
    new.table.reindex()
    _convert_marks(old, new, rows)
    if gone := [state for state in was.states if state not in spec.states]:
        losses.append(f"belief in {', '.join(gone)} is shared out among the other states")
    if any(
        name.startswith(LEARNED_PREFIX) for name in set(was.evidence.memory_names) - set(_lasting_memory(was, spec))
    ):
        losses.append("some of what answers had taught is dropped, because the states or `adapt` changed")
    if not keeps_window:
        step, same_step = new.step_at(now), was.step_s == spec.step_s
        new.begin_from(rows, _convert_carry(old, new, (old.table.carry if same_step else old.table.head)[rows]), step)
        if same_step:
            losses += _convert_cells(old, new, rows, old.step_at(now) % old.slots, step % new.slots)
        _filter_again(new, rows, step)
        return [*losses, "beliefs are kept, but the window starts empty, because `step` or `window` changed"]
    for name in ("step", "born", "inherited"):
        getattr(new.table, name)[rows] = getattr(old.table, name)[rows]
    for name in ("head", "carry", "checkpoints"):
        getattr(new.table, name)[rows] = _convert_carry(old, new, getattr(old.table, name)[rows])
    dropped = _convert_cells(old, new, rows, slice(None), slice(None))
    # Where readings are dropped, the beliefs are all that is left of them.
    if not dropped:
        _filter_again(new, rows, new.step_at(now))
    return losses + dropped


def _filter_again(fleet: Fleet, rows: Ints, step: int) -> None:
    """Read the window with the new numbers now. Otherwise the next late reading or answer would, by surprise."""
    for start in range(0, len(rows) if fleet.stepper.column_count else 0, _ROWS_AT_ONCE):
        part = rows[start : start + _ROWS_AT_ONCE]
        steps, zeros = np.maximum(step - fleet.reach + 1, fleet.table.born[part]), np.zeros_like(part)
        oldest = Cells(part, steps, zeros, fleet.table.cells[part, steps % fleet.slots, 0], zeros.astype(np.int16))
        fleet.write(part, oldest, step)


def _convert_cells(old: Fleet, new: Fleet, rows: Ints, source: int | slice, to: int | slice) -> list[str]:
    was, new_columns, losses = old.spec, dict(_columns(new)), []
    for column, (identity, codes) in enumerate(_columns(old)):
        cells, kept_count = old.table.cells[rows, source, column], 0
        if identity in new_columns:
            kept, target = cells, list(new_columns).index(identity)
            if codes != new_columns[identity]:
                places = _places(codes, new_columns[identity])[np.nan_to_num(cells, nan=NONE).astype(np.intp)]
                kept = np.where(places == NONE, np.nan, places)
            new.table.cells[rows, to, target], kept_count = kept, int((kept == kept).sum())
            if column < len(was.sensors):
                new.table.stamps[rows, to, target] = old.table.stamps[rows, source, column]
        if lost := int((cells == cells).sum()) - kept_count:
            names = [sensor.name for sensor in was.sensors] + [query.name for query in was.queries]
            name = names[column] if column < len(names) else f"{identity}s"
            losses.append(f"{lost} values of {name} leave the window; beliefs keep what they showed")
    return losses


def _convert_carry(old: Fleet, new: Fleet, carry: Floats) -> Floats:
    was, spec = old.spec, new.spec
    converted = np.broadcast_to(new.stepper.initial_carry, (*carry.shape[:-1], len(new.stepper.initial_carry))).copy()
    places = _places(was.states, spec.states)[:-1]
    beliefs = np.zeros((*carry.shape[:-1], new.state_count))
    beliefs[..., places[places != NONE]] = carry[..., np.flatnonzero(places != NONE)]
    if (places == NONE).any():
        beliefs += (1 - row_sums(beliefs)).clip(0)[..., None] * spec.initial
    converted[..., : new.state_count] = beliefs
    for name in _lasting_memory(was, spec):
        slot = old.state_count + was.evidence.memory_names.index(name)
        converted[..., new.state_count + spec.evidence.memory_names.index(name)] = carry[..., slot]
    return converted


def _lasting_memory(was: ModelSpec, spec: ModelSpec) -> list[str]:
    """A sensor's slots are kept while its values mean the same, and the others while the states do."""

    def lasts(name: str) -> bool:
        owners = [sensor for sensor in was.sensors if name.startswith(f"{sensor.name}.")]
        return all(owner in spec.sensors for owner in owners) if owners else set(was.states) == set(spec.states)

    return [name for name in was.evidence.memory_names if name in spec.evidence.memory_names and lasts(name)]


def _convert_marks(old: Fleet, new: Fleet, rows: Ints) -> None:
    was, marks = old.table.marks[rows], new.table.marks

    def in_new_steps(positions: NDArray[Any]) -> NDArray[Any]:
        moved = (positions + old.origin) * (old.spec.step_s / new.spec.step_s) - new.origin
        return np.where(positions == NEVER, NEVER, moved)

    queries = _places([(q.name, q.about) for q in old.spec.queries], [(q.name, q.about) for q in new.spec.queries])
    for name in ("observations", "dark"):
        marks[name][rows] = was[name]
    marks["query"][rows] = queries[was["query"]]
    marks["reason"][rows] = np.where(queries[was["query"]] == NONE, Reason.NOT_WORTH_IT, was["reason"])
    # A published action that is gone must be replaced on its retained topic, whatever the new one is.
    published = _places(old.spec.actions, new.spec.actions)[was["published"]]
    marks["published"][rows] = np.where((published == NONE) & (was["published"] != NONE), STALE, published)
    for name in ("seen", "asked", "calm_at"):
        marks[name][rows] = in_new_steps(was[name])
    for query, place in enumerate(queries[:-1]):
        if place != NONE:
            marks["ready"][rows, place] = in_new_steps(was["ready"][:, query])
            for name in ("not_ready_because", "forced"):
                marks[name][rows, place] = was[name][:, query]
