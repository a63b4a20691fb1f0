"""The daemon's own topics."""

import re
from urllib.parse import unquote

# Brokers drop a client that publishes to a topic with a control character or a non-character in it.
_NON_CHARACTERS = "".join(chr(plane << 16 | low) for plane in range(17) for low in (0xFFFE, 0xFFFF))
_UNSAFE = re.compile(f"[%/+#\x00-\x1f\x7f-\x9f\ufdd0-\ufdef{_NON_CHARACTERS}]")


def escape(name: str) -> str:
    """One topic level for any name, and a different one for each."""
    return _UNSAFE.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), name)


def unescape(level: str) -> str:
    """Only what `escape` writes is undone: were %61da read as ada, it would get round a broker's ACL."""
    return name if "%" in level and escape(name := unquote(level)) == level else level


class Topics:
    def __init__(self, prefix: str, instance: str | None = None, shadow: bool = False) -> None:
        self.prefix = prefix
        self.observations = f"{prefix}/obs/"
        self.answers = f"{prefix}/answer"
        self.labels = f"{prefix}/label/"
        self._out = f"{prefix}/shadow" if shadow else prefix
        self.status = f"{self._out}/status" + (f"/{instance}" if instance else "")

    def about(self, kind: str, model: str, entity: str) -> str:
        """`kind` is query, cancel, state, verdict, outcome or timeline."""
        return f"{self._out}/{kind}/{model}/{escape(entity)}"
