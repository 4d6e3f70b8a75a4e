import os
import subprocess
import sys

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
