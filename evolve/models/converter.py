"""The child process that downloads a model and writes it in OpenVINO's format.

It runs apart so that torch, and the gigabytes that tracing takes, never enter a campaign's process.
"""

import json
import shutil
import sys
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path

from evolve.models.offline import silence_telemetry
from toolstore.embedding import hide_broken_torchvision

_OPTIONAL_FILES = ("generation_config.json", "special_tokens_map.json", "chat_template.jinja")


def download(repository: str, offline: bool = False) -> Path:
    """Fetch only what an engine reads: repositories often hold the same weights in several formats."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    def fetch(name: str) -> Path:
        return Path(hf_hub_download(repository, name, local_files_only=offline))

    folder = fetch("config.json").parent
    fetch("tokenizer.json")
    fetch("tokenizer_config.json")
    for name in _OPTIONAL_FILES:
        with suppress(EntryNotFoundError):
            fetch(name)
    try:
        fetch("model.safetensors")
    except EntryNotFoundError:
        shards = json.loads(fetch("model.safetensors.index.json").read_bytes())["weight_map"]
        for shard in sorted(set(shards.values())):
            fetch(shard)
    return folder


def convert(original: Path, target: Path, weights: str) -> None:
    hide_broken_torchvision()
    from optimum.commands.export.openvino import OVExportCommand, parse_args_openvino

    parser = ArgumentParser()
    parse_args_openvino(parser)
    arguments = ["--model", str(original), "--library", "transformers", "--task", "text-generation-with-past"]
    arguments += ["--weight-format", "fp32" if weights == "float32" else weights, str(target)]
    OVExportCommand(None, parser.parse_args(arguments), from_defaults_factory=True, parser=parser).run()
    # The exporter only warns when it leaves a tokenizer out.
    if not (target / "openvino_tokenizer.xml").exists():
        raise RuntimeError("its tokenizer cannot be converted")
    if not (target / "tokenizer.json").exists():
        shutil.copyfile(original / "tokenizer.json", target / "tokenizer.json")


def main(origin: str, target: str, weights: str) -> None:
    silence_telemetry()
    try:
        convert(Path(origin) if Path(origin).is_dir() else download(origin), Path(target), weights)
    except Exception as error:
        # The parent shows this file as the cause; the traceback goes to the log.
        Path(target).with_name("cause").write_text(f"{type(error).__name__}: {error}", encoding="utf-8")
        raise


if __name__ == "__main__":
    main(*sys.argv[1:])
