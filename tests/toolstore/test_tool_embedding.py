import os
import subprocess
import sys

from toolstore.embedding import SentenceEmbedder

EMBED = """
from toolstore.embedding import SentenceEmbedder

print(SentenceEmbedder().embed(["rain"]).shape)
"""


def test_a_torchvision_built_for_another_torch_does_no_harm(tmp_path):
    (tmp_path / "torchvision").mkdir()
    (tmp_path / "torchvision/__init__.py").write_text("raise RuntimeError('torchvision::nms does not exist')")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", EMBED], env=environment, capture_output=True, text=True)
    assert done.stdout == "(1, 384)\n", done.stderr


def test_an_embedder_that_is_here_asks_nothing_of_the_hub(request):
    SentenceEmbedder().embed(["downloaded by now"])
    hub = request.getfixturevalue("hub")
    by_short_name = "print(SentenceEmbedder('all-MiniLM-L6-v2').embed(['rain']).shape)"
    done = subprocess.run([sys.executable, "-c", EMBED + by_short_name], capture_output=True, text=True)
    assert (done.stdout, done.stderr, hub) == ("(1, 384)\n" * 2, "", [])
