"""A study's figures, as JSON, a table and a plot."""

import json
import re
from pathlib import Path
from statistics import fmean
from typing import Any

from scipy.stats import binomtest

from evolve.training.gate import compare

Result = dict[str, Any]


def figures(answers: dict[str, Any], first: dict[str, Any]) -> Result:
    """Shares have 95% Wilson intervals. The first arm's lead has a paired bootstrap, on shared questions."""
    sure = [answer["right"] for answer in answers.values() if answer["status"] == "answered"]
    ranked = sorted(answers.values(), key=lambda answer: -answer["confidence"])
    surest = [answer["right"] for answer in ranked[: (len(ranked) + 1) // 2]]
    shared = [key for key in answers if key in first]
    lead = compare(*([each[key]["right"] for key in shared] for each in (first, answers)))
    return {
        "questions": len(answers),
        "accuracy": _share([answer["right"] for answer in answers.values()]),
        "precision": _share(sure) if sure else None,
        "coverage": round(len(sure) / len(answers), 4),
        "surest_half": _share(surest) if ranked[0]["confidence"] > ranked[-1]["confidence"] else None,
        "tokens_an_answer": round(fmean(answer["tokens"] for answer in answers.values()), 1),
        "first_arm_leads_by": [round(each, 4) for each in (lead.difference, *lead.interval)],
    }


def write(result: Result, stem: Path) -> str:
    stem.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(result, indent=1, ensure_ascii=False)
    # One line for each question.
    text = re.sub(r'\{\s+("right".*?)\s+\}', lambda m: f"{{{' '.join(m[1].split())}}}", text, flags=re.DOTALL)
    stem.with_suffix(".json").write_text(text + "\n", encoding="utf-8")
    stem.with_suffix(".md").write_text(table := _table(result), encoding="utf-8")
    _plot(result, stem.with_suffix(".svg"))
    return table


def _share(outcomes: list[bool]) -> list[float]:
    interval = binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    return [round(float(each), 4) for each in (fmean(outcomes), *interval)]


def _spelt(estimate: list[float] | None, unit: str = "%") -> str:
    return (
        "{0:.1f}{unit} ({1:.0f} to {2:.0f})".format(*(100 * x for x in estimate), unit=unit)
        if estimate
        else ""
    )


def _table(result: Result) -> str:
    study, arms = result["study"], result["arms"]
    lines = [
        f"{study['data_set']}, {' and '.join(study['splits'])}; {result['model']}; seed {study['seed']}; "
        f"{' and '.join(sorted({arm['processor'] for arm in arms.values()}))}. Brackets hold 95% intervals.",
        "",
        "| | Questions | Campaigns' tokens | Accuracy | Precision | Coverage | Right, of the surest half | "
        "Tokens an answer | The first leads by |",
        "|---" * 9 + "|",
    ]
    for place, (name, arm) in enumerate(arms.items()):
        found = arm["figures"]
        cells = (
            name, found["questions"], f"{arm['campaigns']['tokens']:,}", _spelt(found["accuracy"]),
            _spelt(found["precision"]), f"{found['coverage']:.1%}", _spelt(found["surest_half"]),
            f"{found['tokens_an_answer']:.0f}", _spelt(found["first_arm_leads_by"], "") if place else "",
        )  # fmt: skip
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(lines) + "\n"


def _plot(result: Result, file: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    arms = result["arms"]
    curve = [arm for arm in arms.values() if arm["settings"].get("curve")]
    curve.sort(key=lambda arm: arm["campaigns"]["tokens"])
    figure = Figure(figsize=(11 if len(curve) > 1 else 7, 1.5 + 0.35 * len(arms)), layout="constrained")
    bars, *line = figure.subplots(1, 1 + (len(curve) > 1), squeeze=False)[0]

    def with_errors(chosen: list[Any]) -> tuple[list[float], list[list[float]]]:
        shares = [[100 * x for x in arm["figures"]["accuracy"]] for arm in chosen]
        errors = [
            [max(0, share - low) for share, low, _ in shares],
            [max(0, high - s) for s, _, high in shares],
        ]
        return [share for share, _, _ in shares], errors

    shares, errors = with_errors(list(arms.values()))
    names = [f"{name} (n = {arm['figures']['questions']})" for name, arm in arms.items()]
    colours = ["#9aa5b1" if "baseline" in arm["settings"] else "#2b6cb0" for arm in arms.values()]
    bars.barh(names, shares, xerr=errors, color=colours)
    bars.set(xlabel="Accuracy, %", xlim=(0, 100), ylim=(len(arms) - 0.5, -0.5))
    for axes in line:
        shares, errors = with_errors(curve)
        axes.errorbar([arm["campaigns"]["tokens"] for arm in curve], shares, errors, marker="o", capsize=3)
        axes.set(xlabel="Campaigns' tokens", ylabel="Accuracy, %", ylim=(0, 100))
    figure.suptitle(f"{result['study']['data_set']}: {result['model']}", fontsize=10)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "study"}):
        figure.savefig(file, metadata={"Date": None, "Creator": None})
