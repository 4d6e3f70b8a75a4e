"""A spoken question as text, by a Whisper model on this machine."""

import io
import wave
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolve.errors import EvolveError, InputError
from toolstore.embedding import hide_broken_torchvision

LONGEST_SECONDS = 30
_RATE = 16_000
# Whisper makes up words for silence.
_QUIETEST_PEAK = 0.003


class Transcriber:
    def __init__(self, name: str) -> None:
        self._name = name

    def text(self, recording: bytes) -> str:
        samples = _samples(recording)
        if np.abs(samples).max() < _QUIETEST_PEAK:
            return ""
        processor, model = self._loaded
        heard = processor(samples, sampling_rate=_RATE, return_tensors="pt", return_attention_mask=True)
        tokens = model.generate(**heard, max_new_tokens=128)
        return str(processor.batch_decode(tokens, skip_special_tokens=True)[0]).strip()

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        hide_broken_torchvision()
        from transformers import WhisperForConditionalGeneration, WhisperProcessor
        from transformers.utils import logging

        logging.disable_progress_bar()
        logging.set_verbosity_error()
        for local in (True, False):
            with suppress(OSError, ValueError, TypeError):
                model = WhisperForConditionalGeneration.from_pretrained(self._name, local_files_only=local)
                return WhisperProcessor.from_pretrained(self._name, local_files_only=local), model.float()
        raise EvolveError(f"The Whisper model {self._name} is not here, and could not be downloaded.")


def _samples(recording: bytes) -> NDArray[np.float32]:
    """One channel, at Whisper's rate."""
    try:
        with wave.open(io.BytesIO(recording)) as file:
            channels, width, rate, frames = file.getparams()[:4]
            sound = file.readframes(frames)
    except (wave.Error, EOFError, RuntimeError):
        raise InputError("Send the recording as a WAV file.") from None
    if width != 2 or rate < 8_000:
        raise InputError("The recording must have 16-bit samples, and 8,000 or more a second.")
    frames = len(sound) // (width * channels)
    if not 0.1 <= frames / rate <= LONGEST_SECONDS:
        raise InputError(f"A recording must last from 0.1 to {LONGEST_SECONDS} seconds.")
    mono = np.frombuffer(sound, "<i2", frames * channels).reshape(-1, channels).mean(axis=1) / 2**15
    wanted = frames * _RATE // rate
    return np.asarray(np.fft.irfft(np.fft.rfft(mono), wanted) * wanted / frames, dtype=np.float32)
