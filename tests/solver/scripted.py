"""A model that replies from a script, and short ways to run the solver with it."""

from typing import get_args

from evolve.answering.asker import Asker, Poll
from evolve.answering.searching import Searcher
from evolve.campaign.batch import Worker
from evolve.campaign.loop import work
from evolve.explorer.builtin import BuiltinProbes
from evolve.explorer.learn import learn
from evolve.explorer.plan import Unit
from evolve.models.gateway import Gateway
from evolve.models.protocol import Model, Pending, Reply
from evolve.models.tasks import Role
from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import FINISH, GIVE_UP, WRITE, Step
from evolve.solver.keep import keep
from evolve.store.records import CampaignRecord, Question, Trajectory, key_of
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import read_program

# A request does not say its role, so each role is given a limit of its own.
ROLES = dict(enumerate(get_args(Role), 2_000))


class Scripted(Model):
    """`steps` is a list of replies, or a dictionary with a list for each question."""

    batch_size = 8

    def __init__(self, steps=(), name="scripted", form="code", steerable=False, **by_role):
        self.name, self.steerable, self._form = name, steerable, FORMATS[form]
        scripts = steps if isinstance(steps, dict) else {"": steps}
        self.left = {question: list(script) for question, script in scripts.items()}
        self._by_role = {"judge": "Yes.", **by_role}
        self.batches, self._queue = [], {}

    def submit(self, requests):
        self._queue |= (pending := {Pending(): request for request in requests})
        return list(pending)

    def wait(self, pending):
        batch, self._queue = self._queue, {}
        self.batches.append(list(batch.values()))
        for each, request in batch.items():
            assert all(message.content for message in request.messages), "endpoints refuse an empty turn"
            reply = self._by_role.get(ROLES[request.sampling.max_tokens])
            reply = reply(request.messages[-1].content) if callable(reply) else reply
            if reply is None:
                reply = next(s for question, s in self.left.items() if question in shown(request)).pop(0)
            reply = self._form.write(reply) if isinstance(reply, Step) else reply
            each.set_result(reply if isinstance(reply, Reply) else Reply(reply, "stop", 90, 0, 10))

    def most_tokens(self, requests):
        return [100] * len(requests)

    def requests(self, *roles):
        made = [request for batch in self.batches for request in batch]
        return [r for r in made if not roles or ROLES[r.sampling.max_tokens] in roles]

    def prompts(self, *roles):
        return [shown(request) for request in self.requests(*roles or ("solve", "retry"))]


def shown(request):
    return "\n".join([*(message.content for message in request.messages), request.functions])


def gateway(env, *models):
    return Gateway(models, env.store, {role: {"max_tokens": limit} for limit, role in ROLES.items()})


def write(code):
    return Step(action=WRITE, arguments={"code": code}, thought="I will write a tool for this.")


def sql(query):
    return write(f"def answer(data):\n    return data.sql({query!r})")


def call(tool, /, **arguments):
    return Step(action=tool, arguments=arguments, thought="A stored tool fits.")


def finish(answer):
    return Step(action=FINISH, arguments={"answer": answer})


def give_up():
    return Step(action=GIVE_UP, thought="The data does not hold this.")


def store_tool(env, name, question, query):
    maker = ToolMaker(env.runner)
    program = read_program(f"def {name}(data):\n    return data.sql({query!r})")
    return maker.admit(*maker.draft(program, "earlier", question), [question])


def question_of(env, text, witness=None, origin="user", **fields):
    key = key_of(env.name, text)
    return Question(id=key, source=env.name, text=text, origin=origin, witness=witness, **fields)


def solve_all(env, questions, *models):
    """The outcomes, by the campaign's own loop."""
    worker = Worker(env, gateway(env, *models))
    campaign = CampaignRecord(id="campaign", source=env.name, models=[], seed=0)
    outcomes = work(worker, campaign, map(Unit, questions), len(questions)).outcomes
    keep(env.store, worker.maker, worker.matcher, outcomes)
    return outcomes


def solve(env, text, witness, *models, **fields):
    """The question as it was stored, and its outcome."""
    question = question_of(env, text, witness, **fields)
    (outcome,) = solve_all(env, [question], *models)
    return env.store.get(Question, question.id), outcome


def search_for(env, fast, poll, *models, learn=False):
    """The answer after a search, given what `Asker.fast` gave. With no poll, only the search is heard."""
    calls, asker = gateway(env, *models), Asker(env)
    poll = poll or Poll(fast.question, env.catalog.prompts)
    return asker.answer(calls.run(Searcher(asker, calls).search(poll, learn)))


def learnt(env):
    """The environment, with its built-in tools."""
    list(learn(env, BuiltinProbes(env, ToolMaker(env.runner))))
    return env


def tree(env):
    """The one stored search, as each node's parent and verdict."""
    (trajectory,) = env.store.all(Trajectory)
    return [(node.parent, node.verdict) for node in trajectory.nodes]


def causes(env):
    return [node.cause for trajectory in env.store.all(Trajectory) for node in trajectory.nodes]
