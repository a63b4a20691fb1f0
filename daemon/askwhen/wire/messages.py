"""A message to publish."""

from typing import NamedTuple


class Message(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False
    expires: float = float("inf")  # not to be sent after this time
    request: str | None = None  # nor once this query has closed
