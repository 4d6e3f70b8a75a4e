"""Chooses the policy for a model and a question. Nothing else asks whether a model is guided."""

from evolve.environment import Environment
from evolve.knowledge.glossary import Glossary, environment
from evolve.matching.matcher import Matcher
from evolve.models.protocol import Model
from evolve.models.trained import trained
from evolve.notebook import Notebook
from evolve.prompts.templates import SOLVER
from evolve.solver.overview import Overview
from evolve.solver.policies.browse import BrowsePolicy
from evolve.solver.policies.call import CallPolicy
from evolve.solver.policies.policy import Materials, Policy
from evolve.solver.policies.query import QueryPolicy
from evolve.solver.policies.read import ReadPolicy
from evolve.solver.policies.template import TemplatePolicy
from evolve.solver.retrieval import Retrieval

_GUIDED = (QueryPolicy, ReadPolicy, CallPolicy, BrowsePolicy)


class Policies:
    """The policies of one source. They hold no state of a search, so all searches share them."""

    def __init__(self, env: Environment, matcher: Matcher) -> None:
        catalog, self._env = env.catalog, env
        self.notebook = Notebook(catalog, env.store)
        overview, retrieval = Overview(catalog, self.notebook), Retrieval(catalog, matcher, env.retriever)
        self._materials = Materials(
            catalog, env.settings.solver, self.notebook, overview, retrieval, env.record.advice,
            Glossary(catalog, environment(env.store, env.record)),
        )  # fmt: skip
        self.free = Policy(self._materials)
        self._guided = {policy.name: policy(self._materials) for policy in _GUIDED}

    def for_search(self, model: Model, question: str) -> Policy:
        taught = _taught_template(model)
        if self._is_guided(model, taught):
            return self._guided[self._env.catalog.kind.guidance(question)]
        return self.for_template(self._template(taught))

    def for_probes(self, model: Model) -> Policy | None:
        """None if the model cannot write probes here: it needs guidance, and only queries can be guided."""
        if self._is_guided(model, _taught_template(model)):
            return self._guided["query"] if self._env.catalog.kind.tables else None
        return self.free

    def for_template(self, name: str) -> Policy:
        template = self._env.template(name)
        return TemplatePolicy(self._materials, template) if template else self.free

    def _template(self, taught: str) -> str:
        return self._env.settings.solver.template or taught or SOLVER

    def _is_guided(self, model: Model, taught: str) -> bool:
        """It must both be possible and be needed. Training takes the need away."""
        settings = self._env.settings.solver
        can = model.steerable and settings.format == "code" and self._template(taught) == SOLVER
        needs = model.needs_guidance and not taught
        return can and (needs if settings.guided is None else settings.guided)


def _taught_template(model: Model) -> str:
    """The template that the model was trained with, if any. This reads a file in its folder."""
    note = trained(model.name)
    return note.template if note else ""
