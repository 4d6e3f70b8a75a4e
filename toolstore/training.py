"""Fine-tunes the embedder on a store's own pairs of question and tool, with hard negatives."""

import random
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from toolstore.database import StoreError
from toolstore.embedding import Embedder, SentenceEmbedder
from toolstore.private import make_private, private_folder
from toolstore.ranking import Ranking
from toolstore.records import Tool, masked

_HELD_OUT_SHARE = 0.15
_FEWEST_PAIRS, _MOST_HELD_OUT = 40, 1_000
_BATCH, _EPOCHS, _MOST_STEPS = 32, 3, 300
_RATE, _SCALE = 3e-5, 20.0
_RIVALS = 5
_STEPS_A_LINE = 10

Tell = Callable[[str], None]
Pair = tuple[str, str]
"""A question, and the name of its tool."""


class Training(BaseModel):
    pairs: int
    held_out: int
    before: float
    after: float
    """Mean reciprocal ranks of the held-out questions."""
    adopted: bool


def train_retriever(
    tools: Sequence[Tool], embedder: str, out: str | Path, seed: int = 0, progress: Tell = lambda _: None
) -> Training:
    """`out` is written only if the held-out questions find their tools better than before."""
    pairs = [(text, tool.name) for tool in tools for text in tool.texts() if text != masked(tool.description)]
    if len(pairs) < _FEWEST_PAIRS or len(tools) < 2:
        raise StoreError(
            f"Training needs {_FEWEST_PAIRS} questions of two or more tools, and there are {len(pairs)}."
        )
    chance = random.Random(seed)
    chance.shuffle(pairs)
    count = min(_MOST_HELD_OUT, round(_HELD_OUT_SHARE * len(pairs)))
    held_out, taught = pairs[:count], pairs[count:]
    texts = {tool.name: [masked(tool.description)] for tool in tools}
    for question, name in taught:
        texts[name].append(question)
    progress(f"ranking {len(tools):,} tools for {count:,} held-out questions")
    model = SentenceEmbedder(embedder)
    ranking = ranking_of(texts, model)
    before = _reciprocal_rank(ranking, model, held_out)
    taught = (taught * _EPOCHS)[: _BATCH * _MOST_STEPS]
    progress(f"finding the tools that {len(set(taught)):,} questions are confused with")
    _fit(model.model, _triples(taught, texts, _found(ranking, model, taught), chance), seed, progress)
    model.forget()
    progress("ranking the held-out questions again")
    after = _reciprocal_rank(ranking_of(texts, model), model, held_out)
    if after > before:
        model.model.save(str(private_folder(Path(out))), create_model_card=False)
        make_private(Path(out))
    return Training(
        pairs=len(pairs) - count, held_out=count, before=before, after=after, adopted=after > before
    )


def ranking_of(texts: Mapping[str, Sequence[str]], embedder: Embedder) -> Ranking:
    vectors = embedder.embed([text for each in texts.values() for text in each])
    parts = np.split(vectors, np.cumsum([len(each) for each in texts.values()])[:-1])
    ranking = Ranking()
    ranking.put({name: (each, part) for (name, each), part in zip(texts.items(), parts, strict=True)})
    return ranking


def _found(ranking: Ranking, embedder: Embedder, pairs: Sequence[Pair]) -> dict[str, list[str]]:
    questions = list(dict.fromkeys(question for question, _ in pairs))
    return {
        question: [name for name, _ in ranking.rank(question, vector, 2 * _RIVALS)]
        for question, vector in zip(questions, embedder.embed(questions), strict=True)
    }


def _reciprocal_rank(ranking: Ranking, embedder: Embedder, pairs: Sequence[Pair]) -> float:
    found = _found(ranking, embedder, pairs)
    return sum(1 / (found[q].index(name) + 1) for q, name in pairs if name in found[q]) / len(pairs)


def _triples(
    pairs: Sequence[Pair],
    texts: Mapping[str, list[str]],
    found: Mapping[str, list[str]],
    chance: random.Random,
) -> list[tuple[Pair, Pair, Pair]]:
    """Each question, another text of its tool, and a text of a tool that it is confused with."""
    triples = []
    for question, name in pairs:
        rival = chance.choice([other for other in found[question] if other != name][:_RIVALS])
        positive = chance.choice([text for text in texts[name] if text != question])
        triples.append(((question, name), (positive, name), (chance.choice(texts[rival]), rival)))
    chance.shuffle(triples)
    return triples


def _fit(model: Any, triples: Sequence[tuple[Pair, Pair, Pair]], seed: int, progress: Tell) -> None:
    """The library's ranking loss would count another text of the same tool in the batch as a negative."""
    import torch
    from sentence_transformers.util import batch_to_device
    from transformers import get_linear_schedule_with_warmup

    def embedded(pairs: Sequence[Pair]) -> Any:
        features = batch_to_device(model.preprocess([text for text, _ in pairs]), model.device)
        return torch.nn.functional.normalize(model(features)["sentence_embedding"])

    torch.manual_seed(seed)
    starts = range(0, len(triples), _BATCH)
    optimiser = torch.optim.AdamW(model.parameters(), lr=_RATE)
    schedule = get_linear_schedule_with_warmup(optimiser, len(starts) // 10, len(starts))
    model.train()
    for step, start in enumerate(starts, 1):
        questions, positives, negatives = zip(*triples[start : start + _BATCH], strict=True)
        scores = _SCALE * embedded(questions) @ torch.cat([embedded(positives), embedded(negatives)]).T
        own = [
            [tool == other and at != place for place, (_, other) in enumerate(positives + negatives)]
            for at, (_, tool) in enumerate(questions)
        ]
        scores = scores.masked_fill(torch.tensor(own, device=model.device), -torch.inf)
        loss = torch.nn.functional.cross_entropy(scores, torch.arange(len(questions), device=model.device))
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        if step % _STEPS_A_LINE == 0 or step in (1, len(starts)):
            progress(f"step {step} of {len(starts)}, loss {loss.item():.3f}")
    model.eval()
