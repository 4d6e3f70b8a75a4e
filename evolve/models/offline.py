"""Keeps libraries from reporting their use."""

import os
import sys


def silence_telemetry() -> None:
    """Call before importing OpenVINO, NNCF, transformers or sentence-transformers."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # The hub's client reads that variable once, on import.
    if hub_constants := sys.modules.get("huggingface_hub.constants"):
        vars(hub_constants)["HF_HUB_DISABLE_TELEMETRY"] = True
    # Left on by another program's settings, this would send Mistral a trace of each call.
    os.environ["MISTRAL_SDK_TELEMETRY"] = "false"
    # Importing openvino sends an event. When this package cannot be imported, OpenVINO and NNCF use a stub.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
