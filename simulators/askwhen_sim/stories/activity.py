"""People at home and out, with phones left on tables, cats on beds and books read in them."""

import numpy as np

from askwhen_sim.world import Story, World, begins_or_ends


def tell(world: World) -> Story:
    night = world.between(23, 7, jitter_h=0.8)
    at_work = world.between(8.75, 16.5, jitter_h=0.8) & world.workday & (world.dice.random(world.entities) < 0.6)
    away = (at_work | world.episodes(0.09 * ~night, mean_s=100 * 60)) & ~night
    up_at_night = world.episodes(0.08, mean_s=6 * 60)
    nap = world.episodes(0.06 * world.between(13, 16), mean_s=45 * 60)
    asleep = ((night & ~up_at_night) | nap) & ~away
    up = ~away & ~asleep
    active = up & (world.episodes(0.9 * world.character(0.3), mean_s=20 * 60) | up_at_night)
    resting = up & ~active

    cat_about = world.episodes(0.04 * world.character(1.0), mean_s=25 * 60)
    out_of_view = world.episodes(0.3, mean_s=15 * 60)
    own_motion = (45 * active + 5 * resting + 0.4 * asleep) * np.where(out_of_view, 0.1, 1) * world.character(0.3)
    motion = world.counts(0.05 + 6 * cat_about + own_motion)
    door = (begins_or_ends(away) & world.chance(0.95)) + world.counts(0.005 + 0.4 * active + 0.03 * resting)
    phone_left = world.episodes(0.15, mean_s=2 * 3600)
    walking = world.episodes(6.0 * active + 2.0 * away + 0.5 * resting, mean_s=7 * 60)
    reading_in_bed = resting & world.episodes(0.04 + 0.3 * world.between(21, 23), mean_s=40 * 60)
    off_the_mat = world.episodes(0.08, mean_s=30 * 60)
    bed = (asleep & ~off_the_mat) | reading_in_bed | world.episodes(0.01, mean_s=60 * 60)
    return Story(
        states={"away": away, "asleep": asleep, "resting": resting, "active": active},
        readings={"motion": motion, "door": door, "phone": 1.0 * (walking & ~phone_left & ~asleep), "bed": 1.0 * bed},
    )
