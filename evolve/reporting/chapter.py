"""All that a report says of one source."""

from collections import Counter

from evolve.reporting.coverage import coverage
from evolve.reporting.documents import Documents
from evolve.reporting.funnel import funnel
from evolve.reporting.growth import growth
from evolve.reporting.question_map import question_map
from evolve.reporting.tallies import QuestionTally, SearchTally
from evolve.sources.protocol import Source
from evolve.store.ratings import Rating
from evolve.store.records import CampaignRecord, ProbeRecord, Question, SourceRecord
from evolve.store.store import Store
from evolve.training.verdicts import Verdicts
from toolstore import ToolStore


class Chapter:
    def __init__(self, store: Store, tools: ToolStore, record: SourceRecord, source: Source | None) -> None:
        """`source` is None where it was not read again."""
        survey = source.survey() if source else None
        self.record, self.survey, name = record, survey, record.id
        everything = tools.all(name, retired=True)
        active = [tool for tool in everything if not tool.retired]
        self.origins = Counter(tool.counted_as for tool in active)
        self.retired = Counter(tool.retired.cause for tool in everything if tool.retired)

        heirs = {tool.name: tools.resolve(tool, {})[0].name for tool in everything}
        documents = Documents(source, {tool.name: tool for tool in everything})
        self.questions = QuestionTally(store.each(Question, name), heirs, documents)
        self.searches = SearchTally(Verdicts(store, tools, record).searches(), documents)
        self.questions.documents += self.searches.documents
        self.ratings = Counter(rating.usable for rating in store.each(Rating, name))
        self.funnel = funnel(self.questions)
        self.areas = coverage(survey, active, self.questions)
        self.dots, self.regions = question_map(self.questions.sample, tools.embedder)
        probes = {probe.id for probe in store.each(ProbeRecord, name)}
        self.growth = growth(self.questions.tools_used, active, probes)

        self.campaigns = store.all(CampaignRecord, name)
        self.numbers = {campaign.id: number for number, campaign in enumerate(self.campaigns, 1)}
        self.tokens = {campaign.id: Counter(store.tokens(campaign.id)) for campaign in self.campaigns}
        self.roles = sum(self.tokens.values(), Counter[str]())
        self.seconds = sum(campaign.seconds for campaign in self.campaigns)
        self.rounds = sorted(
            ((self.numbers.get(key, 0), round, each) for (key, round), each in self.questions.rounds.items()),
            key=lambda each: each[:2],
        )
