"""The tools that every source of text starts with. They run in the sandbox, like any other."""

import re
from typing import Any


def search(data: Any, query: str, limit: int = 2) -> list[tuple[str, str, int]]:
    """The sentences that best match the query, each with its document and passage."""

    def stems(text: str) -> set[str]:
        return {word[:5] for word in re.findall(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+", text.lower())}

    found = [
        (sentence, document, passage, rank)
        for rank, (text, document, passage) in enumerate(data.search(query, limit=3))
        for sentence in re.split(
            r"(?:(?<=[^A-Z][.!?])|(?<=[.!?][\"”\])]))\s+(?=[A-Z\"“])|(?<=[。！？])|\n\s*\n", text
        )
        if sentence.strip()
    ]
    held = [stems(sentence) & stems(query) for sentence, *_ in found]
    # A word that few sentences hold says more.
    scores = [sum(sum(stem in other for other in held) ** -0.5 for stem in own) for own in held]
    ranked = sorted(zip(scores, found, strict=True), key=lambda each: 0.2 * each[1][3] - each[0])
    return [(" ".join(text.split()), document, passage) for _, (text, document, passage, _) in ranked[:limit]]


def extract(data: Any, query: str, pattern: str) -> list[str]:
    """The group of a regular expression, in the first of the best matching sentences that has it."""
    for sentence, _, _ in search(data, query, 3):
        if match := re.search(pattern, sentence):
            return [match[match.lastindex or 0]]
    return []
