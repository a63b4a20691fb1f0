"""What is done with names that devices and users choose."""

from hashlib import blake2b


def printable(text: object) -> str:
    """A name must not reach a terminal as control codes."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(text))


def stable_hash(text: str) -> int:
    """64 bits that are the same in every process and release: some are stored."""
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little")
