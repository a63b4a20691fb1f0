"""A site with a model of each kind, and seeded traffic for it."""

from tests.support.models import login_model

ENTITIES = ["ada", "bob", "eve", "zoë/1"]
READINGS = {
    "login": lambda random: {"risk": random.choice(["low", "low", "mid", "high"])},
    "zone": lambda random: {"motion": random.choice([0, 1, 4, None])},
    "room": lambda random: {"motion": random.choice(["off", "on"]), "co2": random.randrange(400, 900)},
}
READINGS["fitted"] = READINGS["room"]


def zoo(fitted):
    """`fitted` is a model's section from `askwhen fit`, with the sensors motion and co2."""
    zone = {
        "step": "1m",
        "window": "16m",
        "states": {"empty": {"lasts": "4h"}, "intruder": {"lasts": "15m"}},
        "sensors": {"motion": {"kind": "event", "per_hour": {"empty": 2, "intruder": 25}}},
        "actions": {"stand_down": {"intruder": "600/h"}, "alarm": {"empty": "100/h"}},
        "queries": {"footage": {"cost": 1, "about": "past"}},
    }
    login = login_model({"responder": "phone", "per_hour": 2, "expires": "30m"})
    models = {"login": login, "zone": zone, "room": {"preset": "room_occupancy"}, "fitted": fitted}
    return {"responders": {"phone": {"per_day": 4}}, "models": models}


def live_a_minute(site, random):
    """Readings, some of them late, and answers to some of the open queries."""
    for model, reading in READINGS.items():
        items = [
            {"entity": entity, "time": site.now - 200 * random.random() ** 4} | reading(random)
            for entity in random.sample(ENTITIES, 2)
        ]
        site.send(f"obs/{model}", items)
    for request in sorted(site.engine.ledger.open.values(), key=lambda each: (each.model, each.entity, each.query)):
        if random.random() < 0.3 and request.entity in ENTITIES:
            site.answer({"id": request.id}, random.choice(request.answers))
    site.wait(1)


def kept_of(site, model, entity):
    """What a restart has to keep of an entity, as plain data."""
    site.model, fleet = model, site.engine.fleets[model]
    view, cells = site.entity(entity), fleet.windows(fleet.rows([entity]))[0].cells.tolist()
    return {key: view[key] for key in ("model", "entity", "belief", "action", "observations", "trust")} | {
        "open": [request["id"] for request in view["open_queries"]],
        "window": [[cell if cell == cell else None for cell in step] for step in cells],
    }
