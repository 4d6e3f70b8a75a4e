"""The child process that writes a model in OpenVINO's format, or lists the architectures that it can write.

It runs apart so that torch, and the gigabytes that tracing takes, never enter a campaign's process.
"""

import json
import shutil
import sys
from argparse import ArgumentParser
from pathlib import Path

from evolve.models.offline import silence_telemetry
from toolstore.embedding import hide_broken_torchvision

_TASK = "text-generation-with-past"


def convert(target: Path, original: str, weights: str, revision: str) -> None:
    from optimum.commands.export.openvino import OVExportCommand, parse_args_openvino

    parser = ArgumentParser()
    parse_args_openvino(parser)
    arguments = ["--model", original, "--library", "transformers", "--task", _TASK]
    arguments += ["--weight-format", "fp32" if weights == "float32" else weights, str(target)]
    OVExportCommand(None, parser.parse_args(arguments), from_defaults_factory=True, parser=parser).run()
    # The exporter only warns when it leaves a tokenizer out.
    if not (target / "openvino_tokenizer.xml").exists():
        raise RuntimeError("its tokenizer cannot be converted")
    if not (target / "tokenizer.json").exists():
        shutil.copyfile(Path(original, "tokenizer.json"), target / "tokenizer.json")
    (target / "revision").write_text(revision, encoding="utf-8")


def list_architectures(target: Path) -> None:
    """Write the `model_type` of each language model that converts with the installed transformers."""
    import optimum.exporters.openvino.model_configs  # noqa: F401 (it registers the exporters)
    from optimum.exporters.tasks import TasksManager
    from optimum.intel.utils.import_utils import is_transformers_version
    from transformers import CONFIG_MAPPING

    def converts(kind: str) -> bool:
        try:
            exporter = TasksManager.get_supported_tasks_for_model_type(
                kind, "openvino", library_name="transformers"
            )[_TASK].func
        except KeyError:
            return False
        bounds = {"<": "MIN_TRANSFORMERS_VERSION", ">": "MAX_TRANSFORMERS_VERSION"}
        versions = {beyond: getattr(exporter, bound, None) for beyond, bound in bounds.items()}
        return not any(is_transformers_version(beyond, str(v)) for beyond, v in versions.items() if v)

    target.write_text(json.dumps(sorted(filter(converts, CONFIG_MAPPING.keys()))), encoding="utf-8")


def main(target: str, job: str, *arguments: str) -> None:
    silence_telemetry()
    hide_broken_torchvision()
    try:
        if job == "convert":
            convert(Path(target), *arguments)
        else:
            list_architectures(Path(target))
    except Exception as error:
        # The parent shows this file as the cause; the traceback goes to the log.
        Path(target).with_name("cause").write_text(f"{type(error).__name__}: {error}", encoding="utf-8")
        raise


if __name__ == "__main__":
    main(*sys.argv[1:])
