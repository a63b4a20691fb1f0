"""Meeting rooms: people who sit still, a radar that sees a fan, and CO2 that lags behind both."""

import numpy as np

from askwhen_sim.world import Story, World, begins_or_ends

_CO2_REPORT_S = 300


def tell(world: World) -> Story:
    open_hours = world.between(8.5, 18, jitter_h=0.7) & world.workday
    meetings = world.episodes((0.45 * open_hours + 0.015) * world.character(0.4), mean_s=70 * 60)
    occupied = meetings | world.episodes(0.15 * open_hours, mean_s=5 * 60)

    sitting_still = world.episodes(1.2, mean_s=20 * 60)
    passers_by = 0.1 + 0.5 * open_hours
    motion = world.held(world.counts(passers_by + occupied * np.where(sitting_still, 2, 45)) > 0, hold_s=90)
    out_of_view = world.episodes(0.25, mean_s=25 * 60)
    fan = world.episodes(0.04 * world.character(0.8), mean_s=50 * 60)
    presence = world.held(occupied & ~out_of_view, hold_s=120) | fan
    door = (begins_or_ends(occupied) & world.chance(0.8)) + world.counts(0.02 + 0.1 * open_hours + 1.0 * occupied)

    crowded, window_open = world.episodes(0.3, mean_s=2 * 3600), world.episodes(0.05, mean_s=2 * 3600)
    breath_ppm = occupied * (350 + 450 * crowded) * np.where(window_open, 0.25, 1) * world.character(0.25)
    co2 = 450 * world.character(0.06) + world.lagged(breath_ppm, lag_s=30 * 60) + world.dice.normal(0, 12, world.shape)
    co2[world.times % _CO2_REPORT_S >= world.step_s] = np.nan
    return Story(
        states={"empty": ~occupied, "occupied": occupied},
        readings={"motion": 1.0 * motion, "presence": 1.0 * presence, "door": door, "co2": co2.round()},
    )
