"""Python values as the text of a workload's keys and of options."""

import os
from collections.abc import Iterable


def each(value: object) -> Iterable[object]:
    """The items of a list, or else the one value."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return value
    return [value]


def key_text(value: object) -> str:
    return ",".join(map(_item_text, each(value)))


def _item_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # which a key that takes whole numbers accepts too
    return os.fsdecode(value) if isinstance(value, bytes | os.PathLike) else str(value)
