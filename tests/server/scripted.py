"""What the server's scripted model says beyond a campaign: it reads notes, and analyses the garden."""

import json
import re

MARKUP = "<img src=x onerror=alert()>"  # It holds no digit, which would count as a figure.

RULE = "Leave out the rows of the town Bath."
TERM = "The haul is the sum of all amounts."
ENTRIES = [
    {"sentence": RULE, "form": "filter", "table": "tours", "sql": "town <> 'Bath'"},
    {"sentence": TERM, "form": "definition", "term": "haul", "tool": "haul"},
]
HAUL = 'def haul(data):\n    """What is the haul?"""\n    return data.sql("SELECT SUM(amount) FROM tours")'

PLAN = {
    "question": "How does the height differ by colour?",
    "sql": "SELECT colour, AVG(height) AS mean_height FROM plant GROUP BY 1 ORDER BY 2 DESC",
}
FOLLOW_UP = {
    "question": "What share of the height of the pink plants does each have?",
    "sql": "SELECT name, 100.0 * height / SUM(height) OVER () AS share_percent "
    "FROM plant WHERE colour = 'pink'",
}
SOUND = [
    f"Pink plants are the tallest, at 116.7 on average. {MARKUP}",
    "Foxglove makes up 43% of their height.",
]
INVENTED = "Growers earn 9,999 a year."


def reply(messages):
    """None for any other prompt."""
    if "You are the analyst" in messages[0]["content"]:
        return json.dumps(_analyst([each["content"] for each in messages if each["role"] == "user"]))
    if messages[0]["content"].startswith("Rewrite the last question"):
        return messages[-1]["content"].rpartition("Last: ")[2]
    shown = "".join(each["content"].partition("The owner wrote:")[2] for each in messages[1:2])
    if entries := [entry for entry in ENTRIES if entry["sentence"] in shown]:
        return f"```json\n{json.dumps(entries)}\n```" + f"\n```python\n{HAUL}\n```" * (TERM in shown)
    return None


def _analyst(told):
    """It plans, follows up on the tallest colour, and then insists on one figure that no result holds."""
    numbers = [
        re.search(rf"\[(\d+)\] {re.escape(each['question'])}", "\n".join(told)) for each in (PLAN, FOLLOW_UP)
    ]
    if not all(numbers):
        return {"queries": [FOLLOW_UP if numbers[0] else PLAN]}
    plan, follow_up = (int(each[1]) for each in numbers)
    summary = zip([*SOUND, INVENTED], (plan, follow_up, plan), strict=True)
    shown = [
        {"result": plan, "title": "Mean height by colour"},
        {"result": follow_up, "title": "The pink plants"},
    ]
    return {
        "summary": [{"text": text, "results": [number]} for text, number in summary],
        "sections": [{"heading": "Height", "show": shown}],
    }
