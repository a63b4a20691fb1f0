"""Staff who log in from their desks and from the road, and attackers who now and then get a password."""

import numpy as np

from askwhen_sim.world import Story, World, begins


def tell(world: World) -> Story:
    working = world.between(8.5, 17.5, jitter_h=1.0) & world.workday
    awake = world.between(7, 23, jitter_h=1.0)
    at_keyboard = world.episodes(0.6 * working + 0.08 * awake + 0.005, mean_s=40 * 60)
    # A trip or a new phone makes honest logins look risky for hours on end.
    travelling = world.episodes(world.character(0.8) / (30 * 24), mean_s=10 * 3600)
    forgot_password = world.episodes(0.02 * at_keyboard, mean_s=4 * 60)
    # Guessing from outside fails many times over and takes nothing.
    under_guessing = world.episodes(1 / (30 * 24), mean_s=15 * 60)
    compromised = world.episodes(1 / (50 * 24), mean_s=9 * 3600, spread=0.8)
    # Some attackers hide behind an address near their victim's.
    disguised = world.episodes(1 / 24, mean_s=8 * 3600)

    own = world.counts(3 * at_keyboard * world.character(0.4)).astype(np.int64)
    own_risky = world.dice.binomial(own, np.where(travelling, 0.5, 0.015))
    bursts = world.episodes(1.0, mean_s=6 * 60)
    attacks = (world.counts(compromised * (0.5 + 12 * bursts)) + begins(compromised)).astype(np.int64)
    attacks_risky = world.dice.binomial(attacks, np.where(disguised, 0.15, 0.65))
    failures = world.counts(0.15 * at_keyboard + 45 * forgot_password + 30 * under_guessing + 5 * compromised * bursts)

    counts = {
        "login": own - own_risky + attacks - attacks_risky,
        "risky_login": own_risky + attacks_risky,
        "failed_login": failures,
    }
    return Story(
        states={"normal": ~compromised, "compromised": compromised},
        readings={sensor: np.where(count > 0, count, np.nan) for sensor, count in counts.items()},
    )
