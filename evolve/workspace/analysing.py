"""Has a campaign's model analyse the source, for auto-plan."""

import math
from collections.abc import Callable

from evolve import clock
from evolve.analysis.analyst import Analyst
from evolve.analysis.findings import Findings
from evolve.models.dispatch import Budget
from evolve.models.tasks import BudgetSpentError
from evolve.settings import Config
from evolve.solver.policies.choice import is_guided
from evolve.store.lock import sole_campaign
from evolve.store.records import CampaignRecord
from evolve.workspace.resources import Resources, own_errors


@own_errors()
def analyse(
    resources: Resources, campaign: str, config: Config, tokens: int | None, tell: Callable[[str], None]
) -> str:
    """The campaign pays, within its budget of tokens. Gives why there is no analysis, if one was due."""
    store = resources.store
    with sole_campaign(resources.location):
        if (record := store.get(CampaignRecord, campaign)) is None:
            return ""
        env = resources.environment(resources.record(record.source), config)
        gateway = resources.gateway(record.models, env.settings, record.seed)
        if not gateway.models or is_guided(env, gateway.model(0)):
            return ""  # A small model cannot plan, and its prose cannot be trusted.
        gateway.payer, gateway.resumes = campaign, True
        gateway.budget = Budget(
            math.inf if tokens is None else tokens, spent=sum(store.tokens(campaign).values())
        )
        try:
            with clock.on(record.today):
                analysis = gateway.run(
                    Analyst(Findings(env), record.models[0], tell).analyse(record.goal, record.plan)
                )
        except BudgetSpentError:
            return "The tokens were spent before the model could write its analysis."
        if analysis is None:
            return "The model gave no usable analysis."
        store.save(record.model_copy(update={"analysis": analysis}))
    return ""
