"""Buys in the example shop what WebShop's people asked for, after a campaign and with no store."""

import json
import statistics
import threading
from pathlib import Path
from typing import Any

import evolve
from examples.shop import Shop
from experiments.common import continued, parser_for, save

_TOKENS = 6_000
# A store knows its site by address.
_PORT = 8701
_ACCESS = {"side_effects": ["/buy"], "requests_a_second": 200}


def rewards(store: Path, shop: Shop, requests: list[dict[str, Any]], model: str) -> dict[str, Any]:
    scores, tokens, bought = [], 0, len(shop.orders)
    with evolve.open(store) as workspace:
        for request in requests:
            before = len(shop.orders)
            tokens += workspace.ask(request["instruction"], mode="slow", model=model).tokens
            scores.append(shop.score(before + 1, request) if len(shop.orders) > before else 0.0)
    return {
        "requests": len(requests),
        "orders": len(shop.orders) - bought,
        "reward": round(statistics.mean(scores), 3),
        "fully_met": scores.count(1.0),
        "tokens": tokens,
    }


def main() -> None:
    given = parser_for(__doc__).parse_args()
    lines = (given.data / "shop" / "instructions.jsonl").read_text(encoding="utf-8").splitlines()
    requests = [request for request in map(json.loads, lines) if request["origin"] == "human"]
    given.runs.mkdir(exist_ok=True)
    result: dict[str, Any] = {"model": given.model}
    with Shop(given.data / "shop" / "products.jsonl", _PORT) as shop:
        threading.Thread(target=shop.serve_forever, daemon=True).start()
        with evolve.open(empty := given.runs / "shop.empty") as workspace:
            workspace.explore(shop.url, model="none", config={"access": _ACCESS, "explorer": {"probes": 0}})
        result["no store"] = rewards(empty, shop, requests, given.model)
        with evolve.open(store := continued(empty)) as workspace:
            status = workspace.explore(shop.url, model=given.model, tokens=_TOKENS, config={"explorer": {}})
        result["store"] = {key: status[key] for key in ("tokens", "questions", "tools", "trajectories")}
        result["campaign"] = rewards(store, shop, requests, given.model)
        shop.shutdown()
    save("shop", result)
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main()
