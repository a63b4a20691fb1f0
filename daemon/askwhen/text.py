"""Devices choose their own names, and those must not reach a terminal as control codes."""


def printable(text: object) -> str:
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(text))
