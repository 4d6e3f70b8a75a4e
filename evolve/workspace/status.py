"""What campaigns have made and spent."""

from collections import Counter
from typing import Any, get_args

from evolve.knowledge.proposals import open_proposals
from evolve.store.records import CampaignRecord, Finding, Note, Operation, Question, Stage
from evolve.training.verdicts import Verdicts
from evolve.workspace.resources import Resources


def status_of(resources: Resources, source: str | None) -> dict[str, Any]:
    store, records = resources.store, resources.records(source)
    questions = list(map(_without_bulk, store.each(Question, source)))
    campaigns = store.all(CampaignRecord, source)
    kept = [question for question in questions if question.status == "kept"]
    origins = Counter(tool.counted_as for each in records for tool in resources.tools(each).all(each.id))
    searches = (trees for r in records for trees in Verdicts(store, resources.tools(r), r).searches())
    verdicts = Counter(node.verdict for trees in searches for tree in trees for node in tree.trajectory.nodes)
    tokens = sum((Counter(store.tokens(campaign.id)) for campaign in campaigns), Counter[str]())
    stages = Counter(question.stage for question in questions if question.status == "rejected")
    return {
        "questions": sum(question.attempt is not None for question in questions),
        "tools": origins.total(),
        "trajectories": {"success": verdicts["success"], "failure": verdicts["failure"]},
        "tokens": tokens.total(),
        "seconds": round(sum(campaign.seconds for campaign in campaigns), 1),
        "format": store.format,
        "sources": [record.id for record in records],
        "hidden_by_default": {record.id: record.sensitive for record in records if record.sensitive},
        "open_proposals": len(open_proposals(store.each(Note, source))),
        "tools_by_origin": dict(origins),
        "tokens_by_role": dict(tokens),
        "funnel": {
            "made": len(questions),
            "rejected": {stage: stages[stage] for stage in get_args(Stage)},
            "other_wordings": sum(question.status == "wording" for question in questions),
            "open": sum(question.status == "open" for question in questions),
            "kept": len(kept),
            "solved": sum(question.solved for question in kept),
        },
        "kept_by_origin": dict(Counter(question.origin for question in kept)),
        "evolution": {
            operation: {
                "made": len({(q.finding.key, q.parent) for q in questions if q.operation == operation}),
                "kept": sum(question.operation == operation for question in kept),
            }
            for operation in get_args(Operation)
        },
        "updates": [update.model_dump() for record in records for update in record.updates],
        "depths": [
            {
                "depth": depth,
                "kept": sum(question.depth == depth for question in kept),
                "first_try": sum(q.attempt.first_try for q in kept if q.attempt and q.depth == depth),
            }
            for depth in sorted({question.depth for question in kept})
        ],
    }


def _without_bulk(question: Question) -> Question:
    return question.model_copy(
        update={"finding": Finding(key=question.finding.key), "witness": None, "rows": []}
    )
