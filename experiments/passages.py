"""Compares weights of meaning against words, by how often the best passage holds a dev question's answer."""

from contextlib import closing

from evolve.prompts import Prompts
from evolve.sources.opening import open_source
from evolve.sources.text import search
from evolve.sources.text.source import TextSource
from experiments.common import databases, parser_for, save
from toolstore.embedding import SentenceEmbedder

_LANGUAGES = {"squad": "en", "cmrc": "zh"}


def main() -> None:
    data, result = parser_for(__doc__).parse_args().data, {}
    for name, language in _LANGUAGES.items():
        questions = [known for each in databases(data / name, ["dev"]) for known in each.questions]
        with closing(open_source(str(data / name / "docs"))) as source:
            assert isinstance(source, TextSource)
            source.embedder = SentenceEmbedder(Prompts(language)["words.embedder"])
            found = {}
            for search.MEANING_WEIGHT in (0, 0.5, 1, 2, 4, 1_000):
                best = [source.answer("search", [known.question, 1], {}).value for known in questions]
                found[search.MEANING_WEIGHT] = sum(
                    any(str(known.answer[0][0]) in row[0] for row in rows)
                    for known, rows in zip(questions, best, strict=True)
                    if known.answer
                )
        result[name] = {"questions": len(questions), "found_by_weight": found}
    save("passages", result)
    print(result)


if __name__ == "__main__":
    main()
