"""The update that follows each round of `explore --train`."""

from contextlib import suppress
from pathlib import Path

from evolve.campaign.batch import set_up
from evolve.environment import Environment
from evolve.models.gateway import Gateway
from evolve.models.trained import trained
from evolve.prompts.templates import SOLVER
from evolve.store.records import CampaignRecord, Update
from evolve.training.export import NothingToExportError
from evolve.workspace import retriever
from evolve.workspace.resources import Resources
from evolve.workspace.training import Tell, Trainer, with_base
from toolstore import StoreError


class Rounds:
    """Trains between a campaign's rounds, and puts what wins to use."""

    def __init__(
        self, resources: Resources, env: Environment, gateway: Gateway, campaign: CampaignRecord
    ) -> None:
        self._resources, self._env, self._gateway = resources, env, gateway
        self._campaign = campaign
        self._folder = resources.folder(None, "models")
        self._let_it_solve()

    def update(self, round: int, tell: Tell) -> None:
        env, campaign = self._env, self._campaign
        trainer, updates = Trainer(self._resources, env, tell), []
        for part in env.settings.training.parts:
            # A round may give too little to learn from.
            with suppress(NothingToExportError):
                if part == "model":
                    updates.append(self._model(trainer, round))
                elif part == "retriever":
                    updates += self._retriever(tell)
                elif self._gateway.models:
                    updates.append(trainer.prompt([model.name for model in self._gateway.models], round))
        for update in updates:
            update.campaign, update.round = campaign.id, round
            verdict = "adopted" if update.adopted else "not adopted"
            tell(f"round {round}: {update.part} {update.before:.0%} -> {update.after:.0%}, {verdict}")
        env.record.updates += updates
        self._let_it_solve()
        set_up(env, self._gateway)

    def _model(self, trainer: Trainer, round: int) -> Update:
        """It goes on from the last round's model, whether or not that was adopted."""
        campaign, settings = self._campaign, with_base(self._env.settings, None)
        earlier = [u for u in self._env.record.updates if (u.part, u.campaign) == ("model", campaign.id)]
        first = 1
        if earlier and trained(earlier[-1].made):
            settings = settings.model_copy(update={"base": earlier[-1].made.removeprefix("local/")})
            first = min(round, earlier[-1].round + 1)
        out = Path(self._folder, f"{campaign.id}-{len(earlier) + 1}")
        return trainer.model(out, settings, campaign.seed + len(earlier), range(first, round + 1))[1]

    def _retriever(self, tell: Tell) -> list[Update]:
        record = self._env.record
        try:
            result = retriever.train(self._resources, record, None, self._campaign.seed, tell)
        except StoreError as error:
            tell(f"no retriever was trained. {error}")
            return []
        record.retriever = result["out"] or record.retriever
        self._env.retriever = self._resources.retriever(record)
        return [Update.model_validate({**result, "part": "retriever", "made": result["out"] or ""})]

    def _let_it_solve(self) -> None:
        """A campaign hides each question's tool, so a model that only calls tools could solve nothing."""
        name = self._env.record.trained
        if self._gateway.models and (note := trained(name)) and note.template == SOLVER:
            self._gateway.models = [
                *self._resources.models([name], self._env.settings),
                *self._gateway.models[1:],
            ]
