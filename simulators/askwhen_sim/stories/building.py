"""Zones of a building: staff by day, cleaners at dusk, a rare intruder, and draughts that trip the sensors."""

from askwhen_sim.world import Story, World, begins, begins_or_ends


def tell(world: World) -> Story:
    open_hours = world.between(8, 18, jitter_h=0.7) & world.workday
    visits = world.episodes((0.5 * open_hours + 0.02) * world.character(0.4), mean_s=45 * 60)
    cleaning = world.episodes(0.3 * (world.between(18, 21) & world.workday), mean_s=15 * 60, spread=0.3)
    staff = visits | cleaning
    dark = world.between(21, 6)
    intruder = world.episodes(0.002 + 0.008 * dark, mean_s=25 * 60) & ~staff
    draught = world.episodes(0.01 * world.character(1.0), mean_s=20 * 60)

    # People move in bursts, and between them sit too still to be seen.
    moving = world.episodes(12.0, mean_s=4 * 60)
    motion = world.counts(
        0.1 + 6 * draught + (staff * (8 + 55 * moving) + intruder * (8 + 32 * moving)) * world.character(0.3)
    )
    # One in six follows a colleague in, or finds the door propped open, and shows no badge.
    badge = (begins(staff) & world.chance(5 / 6)) + world.counts(0.005 + 2 * staff)
    door = (begins_or_ends(staff) & world.chance(0.9)) + world.counts(0.01 + 3 * staff + 1 * intruder)
    door += begins_or_ends(intruder) & world.chance(0.6)
    return Story(
        states={"empty": ~staff, "staff": staff, "intruder": intruder},
        readings={"motion": motion, "door": door, "badge": badge},
    )
