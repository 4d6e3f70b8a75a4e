"""The one place where candidates are weighed, and where an answer gets its confidence.

Candidates that give the same rows form a group. A group's odds are those of its candidates together, and
higher where makers that worked apart agree. Its confidence is its share of all the odds, in which "none of
them is right" has odds of 1. `experiments/no_model.py` shows how well the constants are calibrated.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from evolve.answering.candidates import Candidate, Rank
from evolve.answers import Rows

SURE = 0.6
"""The confidence from which an answer is `answered`."""
_IN_DOUBT = 0.55
"""The most that an answer in doubt gets. It is below SURE."""

_FAULT, _MISSHAPEN, _RATED_WRONG = 0.25, 0.2, 0.001
_AGREEMENT, _COPIED = 4.0, 0.5
_IDLE_GUESS = 0.25
"""A maker whose first choice has lower odds than this has understood little, so it counts for less."""
# Two answers of yes or no agree by chance half of the time.
_AGREEMENT_ON_YES_OR_NO = 2.0
# Another reading is a rival if it has this share of the best one's odds: in all, or with one maker of both.
_PLAUSIBLE, _AS_LIKELY = 0.3, 0.6


@dataclass(eq=False)
class Group:
    """The candidates that give one result. The first speaks for them all."""

    members: list[Candidate]
    odds: float = 0.0

    @property
    def first(self) -> Candidate:
        return self.members[0]

    @property
    def rank(self) -> Rank:
        return Rank.GUESS if self.first.is_rated_wrong else self.first.rank


@dataclass
class Verdict:
    """What the candidates for one question come to."""

    best: Candidate | None = None
    agreeing: list[Candidate] = field(default_factory=list)
    """All those that give the same rows as the best."""
    chance: float = 0.0
    rivals: list[Candidate] = field(default_factory=list)
    """The other plausible readings, each of which gives other rows."""
    doubts: list[str] = field(default_factory=list)

    @property
    def rows(self) -> Rows:
        """Those that the answer gives."""
        return self.best.rows if self.best and self.best.result.found and not self.best.is_withheld else []

    @property
    def is_final(self) -> bool:
        return self.best is not None and self.best.rank == Rank.FINAL

    @property
    def confidence(self) -> float:
        return min(self.chance, _IN_DOUBT) if self.doubts or self.rivals else self.chance

    @property
    def is_sure(self) -> bool:
        return bool(self.rows) and self.confidence >= SURE


def weigh(candidates: Sequence[Candidate], agree: Callable[[Rows, Rows], bool]) -> Verdict:
    if not (groups := _grouped(candidates, agree)):
        return Verdict()
    for group in groups:
        group.odds = _pooled([each for each in group.members if each.rank == Rank.GUESS], candidates)
    _share_with_rivals(groups)
    # Those of a lower rank may support the others, but have no say against them.
    rank = max(group.rank for group in groups)
    groups = [group for group in groups if group.rank == rank]
    for group in groups:
        group.odds = _pooled(
            [each for each in group.members if each.rank > Rank.GUESS], candidates, group.odds
        )
        group.odds *= _RATED_WRONG if group.first.is_rated_wrong else 1
    groups.sort(key=lambda group: -group.odds)
    if rank == Rank.GUESS:
        _let_the_model_decide(groups)
    best, *others = groups
    rivals = [each for group in others if (each := _rival_in(group, best))]
    chance = best.odds / (1 + sum(group.odds for group in groups))
    # Among guesses, one that has no doubt clears the others. What any trusted search says still stands.
    speakers = [each for each in best.members if each.origin == "search" and each.rank == rank > Rank.GUESS]
    doubts = [doubt for each in (best.first, *speakers) for doubt in (*each.faults, *each.doubts)]
    return Verdict(best.first, best.members, chance, rivals, list(dict.fromkeys(doubts)))


def _grouped(candidates: Sequence[Candidate], agree: Callable[[Rows, Rows], bool]) -> list[Group]:
    def is_same(one: Candidate, other: Candidate) -> bool:
        if not any(each.result.found or each.result.error for each in (one, other)):
            return one.origin == other.origin
        # The owner may have corrected an answer by only removing its repeated rows.
        return one.is_rated_wrong == other.is_rated_wrong and agree(one.rows, other.rows)

    groups: list[Group] = []
    for candidate in sorted(candidates, key=_precedence):
        if same := next((group for group in groups if is_same(group.first, candidate)), None):
            same.members.append(candidate)
        else:
            groups.append(Group([candidate]))
    for group in groups:
        # A stored tool has a record that people can rate, so it speaks where it is as good as the first.
        first = group.first
        equals = (each for each in group.members if _precedence(each)[:2] == _precedence(first)[:2])
        stored = next(
            (e for e in equals if e.origin in ("builtin", "checked") and e.rows == first.rows), first
        )
        group.members.sort(key=lambda each: each is not stored)
    return groups


def _precedence(candidate: Candidate) -> tuple[object, ...]:
    flaws = candidate.is_withheld, len(candidate.faults), len(candidate.doubts)
    return -candidate.rank, flaws, -candidate.odds


def _strength(candidate: Candidate) -> float:
    return candidate.odds * _FAULT ** len(candidate.faults) * _MISSHAPEN**candidate.is_misshapen


def _pooled(agreeing: Sequence[Candidate], everyone: Sequence[Candidate], so_far: float = 0.0) -> float:
    """The odds of candidates that give the same rows, with those that others have given them so far.

    A maker's agreement counts in full if this is its first choice, and was not shown to it as an example.
    """
    tools = {each.match.tool.name for each in agreeing if each.match}
    support: dict[object, float] = {"so far": 1.0} if so_far else {}
    for each in agreeing:
        first_choice = max(
            _IDLE_GUESS, *(_strength(other) for other in everyone if other.maker == each.maker)
        )
        own = _strength(each.rival_of or each) / first_choice * (_COPIED if each.examples & tools else 1)
        support[each.maker] = max(own, support.get(each.maker, 0.0))
    agreement = _AGREEMENT_ON_YES_OR_NO if agreeing and agreeing[0].is_yes_or_no else _AGREEMENT
    further = sum(sorted(support.values())[:-1])
    return float((so_far + sum(map(_strength, agreeing))) * agreement**further)


def _share_with_rivals(groups: list[Group]) -> None:
    """Whoever gave an answer that has a rival reading made the same choice, so they all share with it."""
    before = {group: group.odds for group in groups}
    for giver in groups:
        takers = {
            taker: max(shares)
            for taker in groups
            if taker is not giver and not taker.first.is_rated_wrong
            if (shares := [each.share for each in taker.members if each.rival_of in giver.members])
        }
        for taker, share in takers.items():
            given = before[giver] * share / max(1, sum(takers.values()))
            giver.odds, taker.odds = giver.odds - given, taker.odds + given


def _let_the_model_decide(groups: list[Group]) -> None:
    """A model is asked where the rules are not sure, and there it is right more often than they are.

    So its answer goes first, with the same odds as theirs. Not if they only waver between two readings.
    """
    leader = groups[0]
    own = next((group for group in groups if any(map(_is_a_models_answer, group.members))), leader)
    has_rival = any(each.rival_of in leader.members for group in groups for each in group.members)
    has_rival |= any(each.rival_of for each in leader.members)
    if own is not leader and (leader.first.faults or leader.first.doubts or not has_rival):
        own.odds = leader.odds
        groups.sort(key=lambda group: group is not own)


def _is_a_models_answer(candidate: Candidate) -> bool:
    is_unfit = candidate.is_misshapen or candidate.is_withheld or candidate.is_rated_wrong
    return candidate.origin == "search" and candidate.result.found and not is_unfit


def _rival_in(group: Group, best: Group) -> Candidate | None:
    """The reading by which the group stands against the best, if it has a plausible one."""
    for each in group.members:
        if each.is_rated_wrong or each.rank < best.rank:
            continue
        if each.rival_of in best.members:
            return each
        if shares := [member.share for member in best.members if member.rival_of is each]:
            return each if max(shares) < 1 else None
        if best.rank > Rank.GUESS:
            return each if each.origin == "search" or group.odds >= _PLAUSIBLE * best.odds else None
        if each.faults or each.doubts or each.rival_of or _only_adds_columns(each.rows, best.first.rows):
            continue
        own = [other.odds for other in best.members if other.voice == each.voice and not other.rival_of]
        if group.odds >= _PLAUSIBLE * best.odds or (own and each.odds >= _AS_LIKELY * max(own)):
            return each
    return None


def _only_adds_columns(rows: Rows, others: Rows) -> bool:
    """Whether one result is the other with more said of each row, which is no other reading."""
    narrow, wide = sorted(
        ([set(column) for column in zip(*each, strict=False)] for each in (rows, others)), key=len
    )
    return 0 < len(narrow) < len(wide) and all(column in wide for column in narrow)
