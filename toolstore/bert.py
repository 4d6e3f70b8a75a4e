"""Runs a BERT sentence embedder in NumPy, as importing torch costs many times what a question does."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

_FEW_TOKENS, _TOKENS_AT_ONCE = 64, 1024
# So many rows of activations stay in the processor's cache through all the steps of GELU.
_ROWS_IN_CACHE = 32
# The normal distribution's tail to within 7.5e-8, from Abramowitz and Stegun, formula 26.2.17.
_TAIL_SCALE = 0.2316419
_TAIL_TERMS = [
    term / (2 * np.pi) ** 0.5 for term in (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530)
]


class UnsupportedModel(Exception):
    """The folder holds something else than a plain BERT in float32 with mean pooling."""


class Bert:
    """A folder that sentence-transformers saved. It gives that library's vectors, to float32's precision."""

    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        try:
            self._config = _json(folder / "config.json")
            longest = _longest_text(folder, self._config)
            self._weights = _mapped(folder / "model.safetensors")
            tokenizer = (folder / "tokenizer.json").read_text(encoding="utf-8")
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UnsupportedModel(str(error)) from error
        if "embeddings.LayerNorm.weight" not in self._weights:
            raise UnsupportedModel("The weights have other names or types.")
        self._tokenizer = Tokenizer.from_str(tokenizer)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(longest)

    def pieces(self, text: str) -> list[str]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).tokens)

    def encode(self, texts: Sequence[str]) -> Vectors:
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        vectors = np.empty((len(texts), self._config["hidden_size"]), np.float32)
        for batch in _batches([len(ids) for ids in tokens]):
            vectors[batch] = self._pooled([tokens[at] for at in batch])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

    def _pooled(self, texts: list[list[int]]) -> Vectors:
        """The texts' tokens are the rows of one matrix, so nothing is spent on padding."""
        lengths = [len(ids) for ids in texts]
        positions = np.concatenate([np.arange(length) for length in lengths])
        x = self._weights["embeddings.word_embeddings.weight"][np.concatenate(texts)]
        x += self._weights["embeddings.token_type_embeddings.weight"][0]
        x += self._weights["embeddings.position_embeddings.weight"][positions]
        x = self._norm("embeddings", x)
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            x += self._dense(f"{layer}.attention.output.dense", self._attend(layer, x, lengths))
            x = self._norm(f"{layer}.attention.output", x)
            x += self._dense(f"{layer}.output.dense", _gelu(self._dense(f"{layer}.intermediate.dense", x)))
            x = self._norm(f"{layer}.output", x)
        return np.add.reduceat(x, np.flatnonzero(positions == 0))

    def _attend(self, layer: str, x: Vectors, lengths: list[int]) -> Vectors:
        projected = [self._dense(f"{layer}.attention.self.{part}", x) for part in ("query", "key", "value")]
        heads, attended, start = self._config["num_attention_heads"], np.empty_like(x), 0
        width = x.shape[1] // heads
        for length, alike in groupby(lengths):
            rows = slice(start, start := start + length * len(list(alike)))
            query, key, value, out = (
                each[rows].reshape(-1, length, heads, width).swapaxes(1, 2) for each in (*projected, attended)
            )
            scores = query @ key.swapaxes(2, 3) * width**-0.5
            scores = np.exp(scores - scores.max(axis=3, keepdims=True))
            out[:] = scores @ value / scores.sum(axis=3, keepdims=True)
        return attended

    def _dense(self, name: str, x: Vectors) -> Vectors:
        weight = self._weights[f"{name}.weight"]
        # For one question, OpenBLAS takes a third less time with the weights on the left.
        product = (weight @ x.T).T if len(x) < _FEW_TOKENS else x @ weight.T
        y: Vectors = np.add(product, self._weights[f"{name}.bias"], order="C")
        return y

    def _norm(self, name: str, x: Vectors) -> Vectors:
        x -= x.mean(axis=1, keepdims=True)
        x /= np.sqrt(np.square(x).mean(axis=1, keepdims=True) + self._config["layer_norm_eps"])
        x *= self._weights[f"{name}.LayerNorm.weight"]
        x += self._weights[f"{name}.LayerNorm.bias"]
        return x


def _gelu(activations: Vectors) -> Vectors:
    """GELU in place, as max(x, 0) less |x| times the normal tail beyond |x|. NumPy has no erf."""
    for start in range(0, len(activations), _ROWS_IN_CACHE):
        x = activations[start : start + _ROWS_IN_CACHE]
        size = np.abs(x)
        t = 1 / (1 + _TAIL_SCALE * size)
        tail = _TAIL_TERMS[0] * t
        for term in _TAIL_TERMS[1:]:
            tail += term
            tail *= t
        tail *= np.exp(-0.5 * x * x)
        tail *= size
        x += size
        x *= 0.5
        x -= tail
    return activations


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """The places of texts, shortest first, so that those of one length attend in one product."""
    batch: list[int] = []
    for at in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[at] > _TOKENS_AT_ONCE:
            yield batch
            batch = []
        batch.append(at)
    if batch:
        yield batch


def _longest_text(folder: Path, config: dict[str, Any]) -> int:
    """How many tokens of a text are read. A model that differs in anything from this code is refused."""
    modules = [module["type"].rpartition(".")[2] for module in _json(folder / "modules.json")]
    pooling = _json(folder / "1_Pooling/config.json")
    modes = [mode for key, mode in pooling.items() if key == "pooling_mode"] or [
        key.removeprefix("pooling_mode_") for key, on in pooling.items() if "_mode_" in key and on
    ]
    text, tokenizer = _json(folder / "sentence_bert_config.json"), _json(folder / "tokenizer_config.json")
    if not (
        (config["model_type"], config["hidden_act"]) == ("bert", "gelu")
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
        and modules in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"])
        and modes in (["mean"], ["mean_tokens"])
        and tokenizer["tokenizer_class"] in ("BertTokenizer", "BertTokenizerFast")
        and tokenizer["do_lower_case"]
        and not text.get("do_lower_case")
        and not text.get("processing_kwargs")
        and not _json(folder / "config_sentence_transformers.json").get("default_prompt_name")
        and not _json(folder / "config_sentence_transformers.json").get("truncate_dim")
    ):
        raise UnsupportedModel(f"{folder} is not a plain BERT with mean pooling.")
    return int(
        min(text.get("max_seq_length") or tokenizer["model_max_length"], config["max_position_embeddings"])
    )


def _mapped(path: Path) -> dict[str, Vectors]:
    """A safetensors file's float32 tensors. Its own library copies them; these are read only as needed."""
    data = np.asarray(np.memmap(path, mode="r"))
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    return {
        _usual_name(name): data[start:][slice(*tensor["data_offsets"])].view("<f4").reshape(tensor["shape"])
        for name, tensor in json.loads(data[8:start].tobytes()).items()
        if tensor.get("dtype") == "F32"
    }


def _usual_name(name: str) -> str:
    """Some releases of transformers save a layer norm's weights under their TensorFlow names."""
    return name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())
