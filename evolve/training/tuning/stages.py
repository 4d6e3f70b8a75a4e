"""The child process that fits one stage, or merges its adapter.

Each runs apart, so that torch stays out of a campaign's process, and a fit can be spread over GPUs.
"""

import json
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any, cast

from evolve.errors import EvolveError
from evolve.files import write_lines
from evolve.models.offline import silence_telemetry
from evolve.models.weights import original_folder
from evolve.settings import TrainingSettings
from evolve.training.tuning.masking import Masker, Row
from evolve.training.tuning.plan import CAUSE, HELD_OUT, REPORT, Plan, Stage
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
_LONGEST_REPLY = 256
_WARM_UP = 10

Reward = Callable[..., list[float]]


def fit(plan: Plan, stage: Stage, reward: Reward | None = None) -> None:
    import torch
    import transformers
    from datasets import Dataset
    from trl import DPOConfig, GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

    settings, start, began = plan.settings, original_folder(plan.start(stage)), time.monotonic()
    tokenizer = transformers.AutoTokenizer.from_pretrained(start)
    if not tokenizer.chat_template:
        raise EvolveError(f"{settings.base} has no chat template. Use an instruct model")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    masker = Masker(tokenizer, settings.max_tokens)
    prepare = {"supervised": masker.supervised, "dpo": masker.pairs, "grpo": masker.tasks}[stage]
    found = list(islice(prepare(_rows(plan.files[stage])), settings.pairs if stage == "dpo" else None))
    if not found:
        raise EvolveError(f"no row of {plan.files[stage]} is a success that fits training.max_tokens")
    on_gpu = torch.cuda.is_available()
    # Without matrix units for it, a processor is slower in bfloat16 than in float32.
    bf16 = on_gpu or bool(torch.cpu.get_capabilities().get("amx_bf16"))
    config, kind = {
        "supervised": (SFTConfig, SFTTrainer),
        "dpo": (DPOConfig, _dpo_trainer()),
        "grpo": (GRPOConfig, GRPOTrainer),
    }[stage]
    unseen, more = list[Row](), {}
    if stage == "grpo":
        rows = Masker(tokenizer, settings.max_tokens).tasks(_rows(plan.work / HELD_OUT))
        unseen = list(islice(rows, settings.held_out))
        more = {"reward_funcs": reward, "eval_dataset": Dataset.from_list(unseen) if unseen else None}
    # ZeRO-3 shards the weights as they load, so its arguments must exist before the model.
    arguments = config(**_arguments(plan, stage, on_gpu, bf16))
    # Mixed precision needs float32 weights to update, which ZeRO keeps for itself.
    half = bf16 and (settings.zero3 or not settings.full)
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
        callbacks=[_progress(plan, stage)],
        **more,
    )
    trainer.remove_callback(transformers.PrinterCallback)
    saved = [state.parent for state in plan.checkpoints(stage).glob(f"checkpoint-*/{_STATE}")]
    latest = max(saved, key=lambda folder: int(folder.name.rpartition("-")[2]), default=None)
    before = plan.work / "reward-before"
    if unseen and not latest:
        before.write_text(str(_held_out_reward(trainer)), encoding="utf-8")
    trainer.train(resume_from_checkpoint=str(latest) if latest else None)
    rewards = {}
    if unseen:
        rewards = {"held_out": len(unseen), "reward_before": float(before.read_text(encoding="utf-8"))}
        rewards["reward_after"] = _held_out_reward(trainer)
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
            **rewards,
            "seconds": round(time.monotonic() - began),
            **({"gpu_gb": round(torch.cuda.max_memory_allocated() / 1e9, 1)} if on_gpu else {}),
        }
        (plan.weights(stage) / REPORT).write_text(json.dumps(report), encoding="utf-8")


def _rows(file: Path) -> Iterator[Row]:
    with file.open(encoding="utf-8-sig") as lines:
        yield from map(json.loads, filter(str.strip, lines))


def _held_out_reward(trainer: Any) -> float:
    """The mean reward of one drawn reply to each question. TRL logs it, and does not return it."""
    trainer.evaluate()
    return round(float(trainer.state.log_history[-1]["eval_reward"]), 4)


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


def _arguments(plan: Plan, stage: Stage, on_gpu: bool, bf16: bool) -> dict[str, Any]:
    settings = plan.settings
    rates = {"supervised": settings.rate, "dpo": settings.dpo_rate, "grpo": settings.grpo_rate}
    own: dict[str, Any] = {"max_length": None}  # Else TRL cuts each row at 1,024 tokens.
    if stage == "grpo":
        own = {
            "max_steps": settings.grpo_steps,
            "num_generations": settings.rollouts,
            "num_generations_eval": 1,
            "per_device_train_batch_size": settings.batch * settings.rollouts,
            "max_completion_length": _LONGEST_REPLY,
        }
    return {
        "output_dir": str(plan.checkpoints(stage)),
        "num_train_epochs": settings.epochs,
        "learning_rate": rates[stage],
        "lr_scheduler_type": "linear",
        "warmup_steps": _WARM_UP if settings.minutes else 0.05,
        "per_device_train_batch_size": settings.batch,
        "gradient_accumulation_steps": settings.accumulate,
        "use_cpu": not on_gpu,
        "bf16": bf16,
        "gradient_checkpointing": on_gpu,
        "dataloader_pin_memory": on_gpu,
        "deepspeed": _ZERO3 if settings.zero3 else None,
        "save_steps": settings.checkpoint_steps,
        "save_total_limit": 2,
        "logging_steps": 1,
        "disable_tqdm": True,
        "report_to": "none",
        "seed": plan.seed,
        **own,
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


def _progress(plan: Plan, stage: Stage) -> Any:
    """A callback that tells of the steps, and stops the stage when its time is spent."""
    from transformers import TrainerCallback

    file, minutes = plan.work / f"{stage}-seconds", plan.settings.minutes

    class Progress(TrainerCallback):  # type: ignore[misc]
        def on_train_begin(self, _: Any, state: Any, __: Any, lr_scheduler: Any, **___: Any) -> None:
            spent = float(file.read_text(encoding="utf-8")) if state.global_step and file.exists() else 0.0
            self.began = time.monotonic() - spent
            if minutes:
                # The rate falls to nothing by the last step or the last minute, whichever comes first.
                lr_scheduler.lr_lambdas = [
                    lambda step, planned=planned: min(planned(step), self.time_left())
                    for planned in lr_scheduler.lr_lambdas
                ]

        def time_left(self) -> float:
            return max(0.0, 1 - (time.monotonic() - self.began) / (60 * minutes)) if minutes else 1.0

        def on_save(self, *_: Any, **__: Any) -> None:
            if minutes:
                write_lines(file, [str(time.monotonic() - self.began)])

        def on_step_end(self, _: Any, __: Any, control: Any, **___: Any) -> None:
            control.should_training_stop |= not self.time_left()

        def on_log(self, _: Any, state: Any, __: Any, logs: dict[str, float], **___: Any) -> None:
            tenth = max(1, state.max_steps // 10)
            if "loss" in logs and state.is_world_process_zero and state.global_step % tenth == 0:
                step = f"step {state.global_step:,} of {state.max_steps:,}"
                name = "reward" if "reward" in logs else "loss"
                print(f"evolve: {stage}, {step}, {name} {logs[name]:.3f}", flush=True)

    return Progress()


def main(
    job: str,
    stage: str,
    plan_file: str,
    rewards: Callable[[], AbstractContextManager[Reward | None]] = nullcontext,
) -> None:
    silence_telemetry()
    hide_broken_torchvision()
    plan = Plan.model_validate_json(Path(plan_file).read_bytes())
    try:
        if job == "merge":
            return merge(plan, cast(Stage, stage))
        with rewards() as reward:
            return fit(plan, cast(Stage, stage), reward)
    except Exception as error:
        cause = str(error) if isinstance(error, EvolveError) else f"{type(error).__name__}: {error}"
        (plan.work / CAUSE).write_text(cause, encoding="utf-8")
        raise


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3])
