"""Finds ops of an input by the user's names for them."""

import re
from bisect import bisect_left
from itertools import islice

from dedup_core.model.snapshot import Op
from dedup_core.model.text import NAME, Text


def search(text: Text, query: str) -> list[Op]:
    """The ops that define a `%value` or an `@symbol`. A bare word may also be part of an op's name."""
    snapshot, query = text.snapshot, query.strip()
    if query.startswith("@"):
        owners = (
            snapshot[number] for number in sorted(snapshot.symbols) if snapshot.symbols[number] == query[1:]
        )
        return [op for op in owners if op.id and op.regions]
    if query.startswith("%"):
        return _defining(text, query)
    of_kind = [op for op in snapshot.find(lambda kind: bool(query) and query in kind.name) if op.id]
    return list(dict.fromkeys([*search(text, f"@{query}"), *_defining(text, f"%{query}"), *of_kind]))


def _defining(text: Text, name: str) -> list[Op]:
    """Searching the text first spares working out the names of all ops."""
    source, ids, found = text.snapshot.source.text, range(len(text.snapshot.kinds)), []
    for match in islice(re.finditer(rf"{re.escape(name)}(?::\d+)?(?:\s*,\s*{NAME})*\s*=", source), 100):
        line = source.count("\n", 0, match.end()) + 1
        first = bisect_left(ids, line, 1, key=lambda number: text.line(number) or 0)
        nearby = ids[first : first + 4]
        found += [n for n in nearby if name in (each.partition("#")[0] for each in text.results(n))]
    return [text.snapshot[number] for number in dict.fromkeys(found)]
