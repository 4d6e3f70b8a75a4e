"""Seeds a store on Chinook with 50 tools, a rewrite of each and a near miss of each, and curates it.

A model wrote duplicates.toml. A near miss differs from its tool on today's data, or would on other data.
"""

import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent

import evolve
from experiments.common import CAMPAIGNS, parser_for, save

_ROLES = ("tool", "rewrite", "miss")


def function(name: str, takes: dict[str, object], question: str, body: str) -> str:
    """A body is a query, or else Python."""
    if body.startswith(("SELECT", "WITH")):
        body = f"return data.sql({', '.join([repr(body), *(f'{each}={each}' for each in takes)])})"
    head = ", ".join(["data", *(f"{each}={value!r}" for each, value in takes.items())])
    return f'def {name}({head}):\n    """{question}"""\n{indent(body.strip(), "    ")}\n'


def main() -> None:
    given = parser_for(__doc__).parse_args()
    cases = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    code = [
        function(f"{name}_{role}", case.get("takes", {}), case["asks"][role == "rewrite"], case[role])
        for name, case in cases.items()
        for role in _ROLES
    ]
    with TemporaryDirectory() as folder, evolve.open(Path(folder, "store.db")) as workspace:
        workspace.explore(
            given.data / CAMPAIGNS["chinook"][0], model="none", config={"explorer": {"probes": 0}}
        )
        (file := Path(folder, "seeded.py")).write_text("\n".join(code), encoding="utf-8")
        workspace.tools.add(file)
        workspace.tools.curate()
        retired = {tool.name: tool.retired for tool in workspace.tools.list(retired=True)}
    merges = [{name, each.forward.to} for name, each in retired.items() if each and each.forward]
    rightful = [{f"{name}_tool", f"{name}_rewrite"} for name in cases]
    result = {
        "cases": len(cases),
        "duplicates_merged": sum(pair in merges for pair in rightful),
        "not_merged": [name for name, pair in zip(cases, rightful, strict=True) if pair not in merges],
        "wrongly_merged": [sorted(pair) for pair in merges if pair not in rightful],
        "retired_otherwise": [name for name, each in retired.items() if each and not each.forward],
    }
    save("duplicates", result)
    print(result)


if __name__ == "__main__":
    main()
