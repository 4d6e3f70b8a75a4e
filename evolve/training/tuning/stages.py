"""The child process that fits one stage, or merges its adapter.

Each runs apart, so that torch stays out of a campaign's process, and a fit can be spread over GPUs.
"""

import json
import shutil
import sys
import time
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any, cast

from evolve.errors import EvolveError
from evolve.models.offline import silence_telemetry
from evolve.models.weights import original_folder
from evolve.settings import TrainingSettings
from evolve.training.tuning.masking import Masker
from evolve.training.tuning.plan import CAUSE, REPORT, Plan, Stage
from toolstore.embedding import hide_broken_torchvision

_ZERO3 = {
    "bf16": {"enabled": "auto"},
    "zero_optimization": {
        "stage": 3,
        "overlap_comm": True,
        "stage3_gather_16bit_weights_on_model_save": True,
    },
    "gradient_accumulation_steps": "auto",
    "gradient_clipping": "auto",
    "train_batch_size": "auto",
    "train_micro_batch_size_per_gpu": "auto",
}
_EXPERTS = ["experts.gate_up_proj", "experts.down_proj"]
# The trainer writes it last, so a checkpoint that has it is whole.
_STATE = "trainer_state.json"


def fit(plan: Plan, stage: Stage) -> None:
    import torch
    import transformers
    from datasets import Dataset
    from trl import DPOConfig, SFTConfig, SFTTrainer

    settings, start, began = plan.settings, original_folder(plan.start(stage)), time.monotonic()
    tokenizer = transformers.AutoTokenizer.from_pretrained(start)
    if not tokenizer.chat_template:
        raise EvolveError(f"{settings.base} has no chat template. Use an instruct model")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    masker = Masker(tokenizer, settings.max_tokens)
    with plan.files[stage].open(encoding="utf-8-sig") as file:
        rows = map(json.loads, filter(str.strip, file))
        found = list(
            islice(masker.pairs(rows), settings.pairs) if stage == "dpo" else masker.supervised(rows)
        )
    if not found:
        raise EvolveError(f"no row of {plan.files[stage]} is a success that fits training.max_tokens")
    on_gpu = torch.cuda.is_available()
    config, kind = (DPOConfig, _dpo_trainer()) if stage == "dpo" else (SFTConfig, SFTTrainer)
    # ZeRO-3 shards the weights as they load, so its arguments must exist before the model.
    arguments = config(**_arguments(plan, stage, on_gpu))
    # Mixed precision needs float32 weights to update, which ZeRO keeps for itself.
    half = on_gpu and (settings.zero3 or not settings.full)
    model = transformers.AutoModelForCausalLM.from_pretrained(start, dtype="bfloat16" if half else "float32")
    if settings.zero3:
        _gather_experts_together(model)
    transformers.set_seed(plan.seed)
    trainer = kind(
        model=model,
        args=arguments,
        train_dataset=Dataset.from_list(found),
        processing_class=tokenizer,
        peft_config=None if settings.full else lora_for(model, settings),
        callbacks=[_progress(stage)],
    )
    trainer.remove_callback(transformers.PrinterCallback)
    saved = [state.parent for state in plan.checkpoints(stage).glob(f"checkpoint-*/{_STATE}")]
    latest = max(saved, key=lambda folder: int(folder.name.rpartition("-")[2]), default=None)
    trainer.train(resume_from_checkpoint=str(latest) if latest else None)
    trainer.save_model(str(plan.weights(stage)))
    if trainer.is_world_process_zero():
        losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
        tenth = max(1, len(losses) // 10)
        report = {
            **{name: masker.counts[name] for name in ("rows", "tokens", "too_long", "control_text")},
            "steps": trainer.state.global_step,
            "resumed_at": int(latest.name.rpartition("-")[2]) if latest else 0,
            "first_loss": round(fmean(losses[:tenth]), 4),
            "last_loss": round(fmean(losses[-tenth:]), 4),
            "seconds": round(time.monotonic() - began),
            **({"gpu_gb": round(torch.cuda.max_memory_allocated() / 1e9, 1)} if on_gpu else {}),
        }
        (plan.weights(stage) / REPORT).write_text(json.dumps(report), encoding="utf-8")


def merge(plan: Plan, stage: Stage) -> None:
    import transformers
    from peft import PeftModel

    weights, partial, start = plan.weights(stage), plan.work / "merging", original_folder(plan.start(stage))
    shutil.rmtree(partial, ignore_errors=True)
    model = transformers.AutoModelForCausalLM.from_pretrained(weights if plan.settings.full else start)
    if not plan.settings.full:
        model = PeftModel.from_pretrained(model, weights, torch_device="cpu").merge_and_unload()
    model.config.use_cache = True
    model.save_pretrained(partial)
    transformers.AutoTokenizer.from_pretrained(start).save_pretrained(partial)
    partial.rename(plan.model(stage))


def _dpo_trainer() -> Any:
    from trl import DPOTrainer

    class TokenizedDPOTrainer(DPOTrainer):  # type: ignore[misc]
        """Takes pairs as token ids. TRL would apply the chat template itself, with thinking on."""

        def _prepare_dataset(self, dataset: Any, *_: Any, **__: Any) -> Any:
            return dataset

    return TokenizedDPOTrainer


def _arguments(plan: Plan, stage: Stage, on_gpu: bool) -> dict[str, Any]:
    settings = plan.settings
    return {
        "output_dir": str(plan.checkpoints(stage)),
        "num_train_epochs": settings.epochs,
        "learning_rate": settings.dpo_rate if stage == "dpo" else settings.rate,
        "warmup_steps": 0.05,
        "per_device_train_batch_size": settings.batch,
        "gradient_accumulation_steps": settings.accumulate,
        "max_length": None,  # Else TRL cuts each row at 1,024 tokens.
        "use_cpu": not on_gpu,
        "bf16": on_gpu,
        "gradient_checkpointing": on_gpu,
        "dataloader_pin_memory": on_gpu,
        "deepspeed": _ZERO3 if settings.zero3 else None,
        "save_steps": settings.checkpoint_steps,
        "save_total_limit": 2,
        "logging_steps": 1,
        "disable_tqdm": True,
        "report_to": "none",
        "seed": plan.seed,
    }


def lora_for(model: Any, settings: TrainingSettings) -> Any:
    from peft import LoraConfig
    from torch.nn import Linear

    # PEFT's "all-linear" would also take in a mixture's router and experts.
    head = model.get_output_embeddings()
    layers = [name for name, part in model.named_modules() if isinstance(part, Linear) and part is not head]
    return LoraConfig(
        r=settings.rank,
        lora_alpha=2 * settings.rank,
        target_modules=sorted({name.rpartition(".")[2] for name in layers}),
        target_parameters=_EXPERTS if settings.experts else None,
        task_type="CAUSAL_LM",
    )


def _gather_experts_together(model: Any) -> None:
    """GPUs that route to different experts would otherwise wait for each other without end."""
    from deepspeed.utils import set_z3_leaf_modules

    if blocks := {type(module) for module in model.modules() if hasattr(module, "experts")}:
        set_z3_leaf_modules(model, list(blocks))


def _progress(stage: Stage) -> Any:
    from transformers import TrainerCallback

    class Progress(TrainerCallback):  # type: ignore[misc]
        def on_log(self, _: Any, state: Any, __: Any, logs: dict[str, float], **___: Any) -> None:
            tenth = max(1, state.max_steps // 10)
            if "loss" in logs and state.is_world_process_zero and state.global_step % tenth == 0:
                step = f"step {state.global_step:,} of {state.max_steps:,}"
                print(f"evolve: {stage}, {step}, loss {logs['loss']:.3f}", flush=True)

    return Progress()


def main(job: str, stage: str, plan_file: str) -> None:
    silence_telemetry()
    hide_broken_torchvision()
    plan = Plan.model_validate_json(Path(plan_file).read_bytes())
    try:
        (fit if job == "fit" else merge)(plan, cast(Stage, stage))
    except Exception as error:
        cause = str(error) if isinstance(error, EvolveError) else f"{type(error).__name__}: {error}"
        (plan.work / CAUSE).write_text(cause, encoding="utf-8")
        raise


if __name__ == "__main__":
    main(*sys.argv[1:])
