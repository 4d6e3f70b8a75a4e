"""What DPO adds to a small model that was trained on demonstrations of GeoQuery's built-in tools."""

import json
from dataclasses import asdict

import evolve
from evolve.training.gate import compare
from experiments.common import save
from experiments.learning import FORMATS, chosen_by, prepared

_DEMONSTRATIONS, _PAIRS = 300, 64


def main() -> None:
    given, database, store = prepared(__doc__, "preferences.db")
    data, pairs = store.with_suffix(".messages.jsonl"), store.with_suffix(".pairs.jsonl")
    with evolve.open(store) as workspace:
        if not pairs.exists():
            workspace.export(data, format="messages", demonstrations=_DEMONSTRATIONS, agent_formats=FORMATS)
            workspace.export(pairs, format="dpo", demonstrations=2 * _PAIRS, seed=9)
        supervised = workspace.train(data=data, out=store.with_suffix(".supervised"), progress=print)
        preferred = workspace.train(
            base=supervised["model"], pairs=pairs, out=store.with_suffix(".dpo"),
            config={"training": {"pairs": _PAIRS}}, progress=print,
        )  # fmt: skip
    before, after = (chosen_by(store, database, each["model"]) for each in (supervised, preferred))
    result = {
        "training": supervised["stages"] | preferred["stages"],
        "questions": len(database.questions),
        "supervised": {"right": sum(before)},
        "with DPO": {"right": sum(after), **asdict(compare(after, before))},
    }
    save(f"preferences_{given.part}", result)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
