"""Chooses the policy for a model and a question. Nothing else asks whether a model is guided."""

from evolve.environment import Environment
from evolve.knowledge.glossary import Glossary, environment
from evolve.matching.matcher import Matcher
from evolve.models.protocol import Model
from evolve.models.trained import trained
from evolve.notebook import Notebook, is_rule
from evolve.prompts.templates import SOLVER, STUDENT
from evolve.solver.overview import Overview
from evolve.solver.policies.browse import BrowsePolicy
from evolve.solver.policies.call import CallPolicy
from evolve.solver.policies.policy import Materials, Policy
from evolve.solver.policies.query import QueryPolicy
from evolve.solver.policies.read import ReadPolicy
from evolve.solver.policies.student import StudentPolicy, TableStudentPolicy
from evolve.solver.policies.template import TemplatePolicy
from evolve.solver.retrieval import Retrieval

_GUIDED: tuple[type[Policy], ...] = (ReadPolicy, CallPolicy, BrowsePolicy)


class Policies:
    """The policies of one source. They hold no state of a search, so all searches share them."""

    def __init__(self, env: Environment, matcher: Matcher) -> None:
        catalog, self._env = env.catalog, env
        self.notebook = Notebook(catalog, env.store)
        overview, retrieval = Overview(catalog, self.notebook), Retrieval(catalog, matcher, env.retriever)
        notes, tables = environment(env.store, env.record), {table.name for table in catalog.survey.tables}
        lent = (n for n in notes if n.source != env.name and getattr(n.form, "table", "") in tables)
        self._materials = Materials(
            catalog, env.settings.solver, self.notebook, overview, retrieval, env.record.advice,
            Glossary(catalog, notes), [*self.notebook.rules(), *filter(is_rule, lent)],
        )  # fmt: skip
        self._templates: dict[str, str | None] = {}
        self.free = Policy(self._materials)
        self.query = QueryPolicy(self._materials)
        guided: list[Policy] = [self.query, *(each(self._materials) for each in _GUIDED)]
        self._guided = {each.name: each for each in guided}

    def for_search(self, model: Model, question: str) -> Policy:
        if model.name not in self._templates:  # Finding it reads a file.
            self._templates[model.name] = _template_for(self._env, model)
        if (template := self._templates[model.name]) is None:
            return self._guided[self._env.catalog.kind.guidance(question)]
        return self.for_template(template)

    def for_template(self, name: str) -> Policy:
        if name == STUDENT:
            is_sql = self._env.catalog.kind.is_only_tables
            return TableStudentPolicy(self._materials) if is_sql else StudentPolicy(self._materials)
        template = self._env.template(name)
        return TemplatePolicy(self._materials, template) if template else self.free


def is_guided(env: Environment, model: Model) -> bool:
    return _template_for(env, model) is None


def _template_for(env: Environment, model: Model) -> str | None:
    """None if the model is guided, which must be both possible and needed. Training ends the need."""
    settings, note = env.settings.solver, trained(model.name)
    taught = note.template if note else ""
    template = settings.template or taught or SOLVER
    can = model.steerable and settings.format == "code" and template == SOLVER
    needs = model.needs_guidance and not taught if settings.guided is None else settings.guided
    return None if can and needs else template
