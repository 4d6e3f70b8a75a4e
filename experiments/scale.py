"""Times a search of 100,000 tools, and compares it with an exact one.

There is a tool for each wording of each built-in tool of GeoQuery and Spider's dev databases, and copies
under the names of ToolE's plugins make up the number. So each has many close rivals. The queries are
people's questions about those databases.
"""

import random
import statistics
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from experiments.common import builtin_store, databases, parser_for, save
from experiments.retrieval import lines
from toolstore import SentenceEmbedder, Tool, ToolStore
from toolstore.embedding import Vectors

_TOOLS, _QUERIES, _SAVED_TOGETHER = 100_000, 300, 5_000


class Remembering(SentenceEmbedder):
    """Embeds no text twice, so that a search can be timed without embedding its query."""

    def __init__(self) -> None:
        super().__init__()
        self.known: dict[str, Vectors] = {}

    def embed(self, texts: Sequence[str]) -> Vectors:
        if new := [text for text in texts if text not in self.known]:
            self.known |= zip(new, super().embed(new), strict=True)
        return np.stack([self.known[text] for text in texts])


def fill(store: ToolStore, embedder: Remembering, stores: list[Path], owners: list[str]) -> None:
    by_text = {}
    for path in stores:
        with closing(ToolStore(path, embedder)) as other:
            worded = [
                tool.model_copy(update={"description": text, "phrasings": []})
                for tool in other.all()
                for text in tool.texts()
            ]
            texts = [tool.description for tool in worded]
            embedder.known |= zip(texts, other.description_vectors(worded), strict=True)
            by_text |= zip(texts, worded, strict=True)
    originals = list(by_text.values())
    random.Random(0).shuffle(originals)
    for start in range(len(store.names()), _TOOLS, _SAVED_TOGETHER):
        copies = []
        for number in range(start, start + _SAVED_TOGETHER):
            tool = originals[number % len(originals)]
            owner = f"{random.Random(number).choice(owners)}: " if number >= len(originals) else ""
            named = {"name": f"{tool.name}_{number}", "description": owner + tool.description}
            copies.append(tool.model_copy(update=named))
        store.save(*copies)


def main() -> None:
    given = parser_for(__doc__).parse_args()
    found = [*databases(given.data / "geoquery", ["train"]), *databases(given.data / "spider", ["dev"])]
    queries = random.Random(0).sample([q.question for each in found for q in each.questions], _QUERIES)
    owners = [line["name"] for line in lines(given.data / "toole" / "tools.jsonl")]
    with closing(ToolStore(given.runs / "scale.db", embedder := Remembering())) as store:
        embedder.embed(queries)
        fill(store, embedder, [builtin_store(given.runs, each.path) for each in found], owners)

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
