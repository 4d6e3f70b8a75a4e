"""Times a search of 100,000 tools, and compares it with an exact one.

The tools are the built-in ones of GeoQuery and Spider's dev databases, each repeated under the names of
ToolE's plugins. So each has many close rivals. The queries are people's questions about those databases.
"""

import random
import statistics
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

import evolve
from experiments.common import builtin_store, databases, parser_for, save
from experiments.retrieval import lines
from toolstore import SentenceEmbedder, Tool, ToolStore
from toolstore.embedding import Vectors

_TOOLS, _QUERIES, _SAVED_TOGETHER = 100_000, 300, 5_000


class Remembering(SentenceEmbedder):
    """So that a search can be timed without embedding its query."""

    def __init__(self, queries: list[str]) -> None:
        super().__init__()
        self._known = dict(zip(queries, super().embed(queries), strict=True))

    def embed(self, texts: Sequence[str]) -> Vectors:
        known = len(texts) == 1 and texts[0] in self._known
        return np.stack([self._known[texts[0]]]) if known else super().embed(texts)


def fill(store: ToolStore, stores: list[Path], owners: list[str]) -> None:
    originals = []
    for path in stores:
        with evolve.open(path) as workspace:
            originals += workspace.tools.list()
    for start in range(len(store.names()), _TOOLS, _SAVED_TOGETHER):
        copies = []
        for number in range(start, start + _SAVED_TOGETHER):
            tool, owner = originals[number % len(originals)], random.Random(number).choice(owners)
            texts = {"description": f"{owner}: {tool.description}", "phrasings": []}
            copies.append(tool.model_copy(update={"name": f"{tool.name}_{number}", **texts}))
        store.save(*copies)


def main() -> None:
    given = parser_for(__doc__).parse_args()
    found = [*databases(given.data / "geoquery", ["train"]), *databases(given.data / "spider", ["dev"])]
    queries = random.Random(0).sample([q.question for each in found for q in each.questions], _QUERIES)
    owners = [line["name"] for line in lines(given.data / "toole" / "tools.jsonl")]
    with closing(ToolStore(given.runs / "scale.db", embedder := Remembering(queries))) as store:
        fill(store, [builtin_store(given.runs, each.path) for each in found], owners)

        def timed(query: str) -> tuple[float, set[str]]:
            start = time.perf_counter()
            names = {tool.name for tool, _ in store.search(query, 10)}
            return 1000 * (time.perf_counter() - start), names

        loading, _ = timed(queries[0])
        times, results = zip(*map(timed, queries), strict=True)
        ranking, names = store._index(None).ranking(), sorted(store.names())
        means = ranking.means(names)
        recalls = []
        for query, result in zip(queries, results, strict=True):
            # Every tool's cosine is exact, and the best 3,000 are scored in full.
            vector = embedder.embed([query])[0]
            near = [names[at] for at in np.argpartition(-(means @ vector), 3_000)[:3_000]]
            recalls.append(len(result & {name for name, _ in ranking.scored(query, vector, near)[:10]}) / 10)
        start = time.perf_counter()
        store.save(Tool(name="added", code="", description=queries[0]))
        is_found = "added" in timed(queries[0])[1]
        adding = 1000 * (time.perf_counter() - start)
        store.retire("added", "so that the next run adds it again")
    result = {
        "tools": len(names),
        "first_search_seconds": round(loading / 1000, 1),
        "median_ms": round(statistics.median(times), 2),
        "recall@10": round(statistics.mean(recalls), 3),
        "add_one_and_search_ms": round(adding, 1),
        "the_new_tool_is_found": is_found,
    }
    save("scale", result)
    print(result)


if __name__ == "__main__":
    main()
