"""Recognises observations that have been taken before."""

from collections.abc import Iterable

REMEMBERED = 250_000  # at least this many of the latest, and at most twice as many


class Fingerprints:
    def __init__(self) -> None:
        self._newer: set[int] = set()
        self._older: set[int] = set()
        self.unsaved: list[int] = []

    def repeats(self, fingerprints: dict[int, int]) -> list[int]:
        """The keys whose fingerprint has been seen. The others are remembered."""
        repeated = []
        newer, older = self._newer, self._older
        for key, fingerprint in fingerprints.items():
            if fingerprint in newer or fingerprint in older:
                repeated.append(key)
            else:
                newer.add(fingerprint)
                self.unsaved.append(fingerprint)
        self.restore(())
        return repeated

    def forget(self, fingerprints: set[int]) -> None:
        """For observations that were refused after all, and may be sent again."""
        self._newer -= fingerprints
        self._older -= fingerprints
        self.unsaved[:] = [each for each in self.unsaved if each not in fingerprints]

    def take_over(self, other: "Fingerprints") -> None:
        self._newer, self._older, self.unsaved = other._newer, other._older, other.unsaved

    def restore(self, fingerprints: Iterable[int]) -> None:
        self._newer.update(fingerprints)
        if len(self._newer) >= REMEMBERED:
            self._older, self._newer = self._newer, set()
