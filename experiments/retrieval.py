"""Scores retrieval on ToolE. `tuning` compares weights by cross-validation on the train queries alone."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import bm25s
import numpy as np
import Stemmer

from experiments.common import parser_for, save
from toolstore import SentenceEmbedder, Tool, ToolStore, train_retriever
from toolstore.ranking import Ranking

_FOLDS = 5

Queries = list[tuple[str, str]]
Search = Callable[[str], Sequence[str]]


def lines(file: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


def taught(tools: list[Tool], queries: Queries) -> list[Tool]:
    return [t.model_copy(update={"phrasings": [q for q, name in queries if name == t.name]}) for t in tools]


def scores(search: Search, queries: Queries) -> dict[str, float]:
    found = [(list(search(query))[:5], name) for query, name in queries]
    ranks = np.array([names.index(name) + 1 if name in names else np.inf for names, name in found])
    shares = {"recall@1": ranks == 1, "recall@5": ranks <= 5, "ndcg@5": 1 / np.log2(ranks + 1)}
    return {measure: round(float(each.mean()), 4) for measure, each in shares.items()}


def bm25(tools: list[Tool]) -> Search:
    def words(texts: list[str]) -> Any:
        return bm25s.tokenize(
            texts, stemmer=Stemmer.Stemmer("english"), return_ids=False, show_progress=False
        )

    index = bm25s.BM25()
    index.index(words([" ".join([tool.name, *tool.texts()]) for tool in tools]), show_progress=False)
    return lambda query: [
        tools[at].name for at in index.retrieve(words([query]), k=5, show_progress=False)[0][0]
    ]


def mean_vector(tools: list[Tool], embedder: SentenceEmbedder) -> Search:
    means = np.stack([embedder.embed(tool.texts()).mean(axis=0) for tool in tools])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    return lambda query: [tools[at].name for at in np.argsort(-means @ embedder.embed([query])[0])[:5]]


def ours(tools: list[Tool], embedder: SentenceEmbedder, queries: Queries) -> dict[str, float]:
    with TemporaryDirectory() as folder, closing(ToolStore(Path(folder, "tools.db"), embedder)) as store:
        store.save(*tools)
        return scores(lambda query: [tool.name for tool, _ in store.search(query)], queries)


def report(tools: list[Tool], train: Queries, test: Queries) -> dict[str, Any]:
    embedder, known = SentenceEmbedder(), taught(tools, train)
    rows = {}
    for texts, each in (("descriptions", tools), ("with train queries", known)):
        rows[f"BM25, {texts}"] = scores(bm25(each), test)
        rows[f"plain embedder, {texts}"] = scores(mean_vector(each, embedder), test)
        rows[f"ours, {texts}"] = ours(each, embedder, test)
    with TemporaryDirectory() as folder:
        training = train_retriever(known, embedder.name, folder)
        rows["ours, trained"] = ours(known, SentenceEmbedder(folder) if training.adopted else embedder, test)
    return {"embedder": embedder.name, "queries": len(test), "training": training.model_dump(), "rows": rows}


def tuning(tools: list[Tool], train: Queries) -> dict[str, float]:
    texts = [text for tool in taught(tools, train) for text in tool.texts()] + [query for query, _ in train]
    vectors = dict(zip(texts, SentenceEmbedder().embed(texts), strict=True))
    recall = {}
    for nearest, words in product((0, 0.15, 0.3), (0, 0.15, 0.3, 0.45)):
        right = 0
        for fold in range(_FOLDS):
            known = taught(tools, [each for at, each in enumerate(train) if at % _FOLDS != fold])
            ranking = Ranking({"mean": 1 - nearest - words, "nearest": nearest, "words": words})
            ranking.put({t.name: (t.texts(), np.stack([vectors[text] for text in t.texts()])) for t in known})
            right += sum(ranking.rank(q, vectors[q], 1)[0][0] == name for q, name in train[fold::_FOLDS])
        recall[f"nearest {nearest}, words {words}"] = right / len(train)
    return recall


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("part", choices=["tuning", "test"], help="run `test` only to report")
    given = parser.parse_args()
    tools = [Tool(code="", **line) for line in lines(given.data / "toole" / "tools.jsonl")]
    queries = lines(given.data / "toole" / "queries.jsonl")
    train, test = ([(q["query"], q["tool"]) for q in queries if q["split"] == s] for s in ("train", "test"))
    result = tuning(tools, train) if given.part == "tuning" else report(tools, train, test)
    save(f"retrieval_{given.part}", result)
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
