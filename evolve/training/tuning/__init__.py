"""Fine-tunes a model on exported files, with TRL and PEFT."""
