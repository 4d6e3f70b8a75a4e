import json
import os
import subprocess
import sys

import numpy as np
import pytest

from toolstore.bert import Bert, UnsupportedModel
from toolstore.embedding import SentenceEmbedder

EMBED = """
from toolstore.embedding import SentenceEmbedder

print(SentenceEmbedder().embed(["rain"]).shape)
"""


def test_a_torchvision_built_for_another_torch_does_no_harm(tmp_path):
    (tmp_path / "torchvision").mkdir()
    (tmp_path / "torchvision/__init__.py").write_text("raise RuntimeError('torchvision::nms does not exist')")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    program = EMBED.replace("().embed(", "().model.encode(")
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.stdout == "(1, 384)\n", done.stderr


def test_an_embedder_that_is_here_asks_nothing_of_the_hub(request):
    SentenceEmbedder().embed(["downloaded by now"])
    hub = request.getfixturevalue("hub")
    by_short_name = "print(SentenceEmbedder('all-MiniLM-L6-v2').embed(['rain']).shape)"
    done = subprocess.run([sys.executable, "-c", EMBED + by_short_name], capture_output=True, text=True)
    assert (done.stdout, done.stderr, hub) == ("(1, 384)\n" * 2, "", [])


TEXTS = [
    "",
    "  Which Café sold the most in 2024?\n",
    "哪个站点的骑行次数最多？",
    "naïve İstanbul \x00 🚲 [SEP] [MASK]",
    "x" * 300,
    "rain and then more of it " * 100,
    *(f"How many trips ended at station {'very ' * (n % 7)}number {n}?" for n in range(120)),
]


@pytest.fixture(scope="module")
def library():
    return SentenceEmbedder().model


def test_the_default_embedder_imports_no_torch():
    program = EMBED + "import sys; print({'torch', 'transformers', 'openvino'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "(1, 384)\nset()\n", done.stderr


def test_the_vectors_and_pieces_are_those_of_sentence_transformers(library):
    embedder, expected = SentenceEmbedder(), library.encode(TEXTS, normalize_embeddings=True)
    assert np.abs(embedder.embed(TEXTS) - expected).max() < 1e-6
    assert np.abs(SentenceEmbedder().embed(TEXTS[1:2]) - expected[1]).max() < 1e-6
    assert embedder.pieces(TEXTS[3]) == library.tokenizer.tokenize(TEXTS[3])


def test_a_saved_model_runs_without_torch_unless_it_pools_in_another_way(library, tmp_path):
    library.save(str(tmp_path), create_model_card=False)
    texts, plain = TEXTS[:6], SentenceEmbedder().embed(TEXTS[:6])
    assert np.abs(Bert(tmp_path).encode(texts) - plain).max() < 1e-6

    pooling = tmp_path / "1_Pooling/config.json"
    pooling.write_text(json.dumps(json.loads(pooling.read_text()) | {"pooling_mode": "cls"}))
    with pytest.raises(UnsupportedModel):
        Bert(tmp_path)
    assert np.abs(SentenceEmbedder(str(tmp_path)).embed(texts) - plain).max() > 0.01
