"""A study's table."""

from collections.abc import Sequence
from statistics import fmean

from experiments.no_model import Outcomes, gain
from experiments.study.design import Arm

_HEADINGS = (
    "Arm", "Questions", "Right", "Accuracy", "Mean of the sets", "Precision", "Coverage", "With no tokens",
    "Tokens an answer", "Gain in points, with its 95% interval",
)  # fmt: skip


def table(arms: Sequence[Arm], outcomes: dict[str, Outcomes]) -> str:
    """Accuracy counts best guesses. Precision and coverage count only what was `answered`."""
    rows = [_HEADINGS, ["---"] * len(_HEADINGS)]
    rows += [_row(arm, outcomes) for arm in arms if outcomes.get(arm.name)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _row(arm: Arm, outcomes: dict[str, Outcomes]) -> list[str]:
    own, by_set = list(outcomes[arm.name].values()), dict[str, list[bool]]()
    for key, each in outcomes[arm.name].items():
        by_set.setdefault(key.partition("-")[0], []).append(each["right"])
    sure = [each["right"] for each in own if each["status"] == "answered"]
    gains = []
    for other in arm.against:
        if both := sorted(outcomes[arm.name].keys() & outcomes.get(other, {}).keys()):
            now, before = ([{key: outcomes[name][key] for key in both}] for name in (arm.name, other))
            gains.append(f"{gain(now, before)} over {other}, on {len(both)}")
    return [
        arm.name,
        str(len(own)),
        str(sum(each["right"] for each in own)),
        f"{fmean(each['right'] for each in own):.1%}",
        f"{fmean(map(fmean, by_set.values())):.1%}",
        f"{fmean(sure):.1%}" if sure else "",
        f"{len(sure) / len(own):.1%}",
        f"{fmean(not each['tokens'] for each in own):.1%}",
        f"{fmean(each['tokens'] for each in own):.0f}",
        "; ".join(gains),
    ]
