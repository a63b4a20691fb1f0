"""Events and the time go in, effects come out. No I/O, clock or global randomness."""
