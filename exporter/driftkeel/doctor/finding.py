"""What was found of one link."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    BROKEN = "broken"
    UNCHECKED = "unchecked"


@dataclass(frozen=True)
class Finding:
    link: str
    status: Status
    text: str
    mend: str = ""


def ok(link: str, text: str) -> Finding:
    return Finding(link, Status.OK, text)


def broken(link: str, text: str, mend: str) -> Finding:
    return Finding(link, Status.BROKEN, text, mend)


def unchecked(link: str, text: str, mend: str) -> Finding:
    return Finding(link, Status.UNCHECKED, text, mend)


def or_else(faults: Iterable[Finding], sound: Finding) -> Iterator[Finding]:
    yield from list(dict.fromkeys(faults)) or [sound]
