"""What the routes give, through the clients that people use."""

import io
import json
import wave

import httpx2
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from openai import NotFoundError, OpenAI
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from evolve.answering.answer import Answer, Citation
from evolve.server.routes.chat import in_markdown
from evolve.store.lock import sole_campaign
from tests.campaign.garden import NOVEL, PLANTS
from tests.server.running import MARKUP, TOKEN, Running, refused, until

PRICE = "What is the price of the plant Peony?"


def test_the_openai_client_gets_answers(server):
    with OpenAI(base_url=f"{server.url}/v1", api_key=TOKEN) as client:
        assert {"evolve", "evolve/garden"} <= {model.id for model in client.models.list()}
        earlier = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hello"}]
        chat = {"model": "evolve/garden", "messages": [*earlier, {"role": "user", "content": PRICE}]}
        reply = client.chat.completions.create(**chat, temperature=0.2)
        assert "18" in reply.choices[0].message.content and reply.answer["rows"] == [[18.0]]

        chat["messages"][-1]["content"] = [{"type": "text", "text": NOVEL}]
        with client.chat.completions.stream(**chat, stream_options={"include_usage": True}) as stream:
            streamed = stream.get_final_completion()
        assert "225" in streamed.choices[0].message.content
        assert streamed.choices[0].finish_reason == "stop" and streamed.usage.total_tokens > 0
        with pytest.raises(NotFoundError, match="evolve/SOURCE"):
            client.chat.completions.create(**chat | {"model": "another"})


def test_a_chat_reads_its_conversation_and_does_not_search_a_clients_own_tasks(server):
    def reply(*texts):
        messages = [{"role": "user", "content": text} for text in texts]
        return server.post("/v1/chat/completions", model="evolve/garden", messages=messages)

    assert reply(PRICE, "And Lupin?")["answer"]["rewritten"] == PRICE.replace("Peony", "Lupin")
    titled = reply(f'### Task:\nReply as {{"title": ""}}.\n<chat_history>\nUSER: {PRICE}\n</chat_history>')
    assert (titled["answer"], json.loads(titled["choices"][0]["message"]["content"])) == (
        None,
        {"title": PRICE},
    )


def test_a_question_whose_client_has_left_is_not_worked_on(server, gate):
    def give_up_on(question):
        with pytest.raises(httpx2.ReadTimeout):
            server.http.post(
                "/api/ask", json={"question": question, "source": "garden", "mode": "slow"}, timeout=0.3
            )

    gate.allow(0)
    try:
        while not gate.is_holding:
            give_up_on("Which plant smells best?")
        give_up_on("Which plant is abandoned?")
        until(lambda: not server.service.in_line)
    finally:
        gate.allow()
    server.post("/api/ask", question=PRICE, source="garden", mode="fast")
    assert "smells best" in str(gate.seen) and "abandoned" not in str(gate.seen)


def test_cells_stay_text_in_a_chat_client():
    cell = f"# ![x](https://other.example/x) {MARKUP} **b** _i_\n```\n[a](b)"
    cited = Citation(document=cell, passage=1, text=cell)
    answer = Answer(
        question="?", status="unsure", sentence=cell, doubts=[cell], columns=[cell], rows=[[cell], ["```"]],
        citations=[cited],
    )  # fmt: skip
    tokens = MarkdownIt().parse(in_markdown(answer))
    assert {token.tag for token in tokens} == {"", "p", "code", "blockquote"}
    assert {child.type for token in tokens for child in token.children or []} == {"text"}


def test_suggested_questions_have_answers(server):
    suggestions = server.post("/api/ask", question=PRICE, source="garden", suggest=3)["suggestions"]
    assert len(set(suggestions) - {PRICE}) == 3 and any("Peony" in each for each in suggestions)
    assert all(
        server.post("/api/ask", question=each, source="garden", mode="fast")["rows"] for each in suggestions
    )


def test_findings_are_what_their_tools_give(server):
    findings = server.get("/api/sources/garden/findings")
    assert {"totals", "questions"} <= {finding["topic"] for finding in findings}
    assert [[len(PLANTS)]] in [finding["rows"] for finding in findings]
    for finding in (each for each in findings if each["call"]):
        called = server.post(
            f"/api/tools/{finding['call']['tool']}/call", arguments=finding["call"]["arguments"]
        )
        assert sorted(map(repr, called["rows"])) == sorted(map(repr, finding["rows"]))


def test_tools_are_paged_and_faults_are_told_apart(server, tmp_path):
    first, second = (server.get("/api/tools", source="garden", limit=5, offset=at) for at in (0, 5))
    assert len({tool["name"] for tool in first["tools"] + second["tools"]}) == 10 < first["total"]
    (tmp_path / "own.py").write_text(
        'def share(data, among: int = 2):\n    """A share."""\n    return 12 / among\n'
    )
    server.service.workspace.tools.add(tmp_path / "own.py", "garden")
    assert server.post("/api/tools/share/call", arguments={"among": "4"})["rows"] == [[3]]
    refused(server.http.post("/api/tools/share/call", json={"arguments": {"among": 0}}), 422, "ZeroDivision")
    refused(server.http.post("/api/tools/share/call", json={"arguments": {"amog": 1}}), 400, "takes among")
    refused(server.http.post("/api/tools/shar/call", json={}), 404, "Did you mean share")


def test_downloads_are_whole_files(server):
    def download(kind, **query):
        reply = server.http.get(
            f"/api/exports/{kind}", params={"source": "garden", **query}
        ).raise_for_status()
        assert reply.headers["content-disposition"].startswith("attachment")
        return reply.text

    assert {json.loads(line)["outcome"] for line in download("trajectories", outcome="all").splitlines()} == {
        "success",
        "failure",
    }
    assert json.loads(download("tools"))[0]["type"] == "function"
    assert download("report").lower().startswith("<!doctype html>")
    refused(server.http.get("/api/exports/trajectories?format=dpo&outcome=all"), 400, "Only the format")


def silence(seconds, width=2):
    with wave.open(recording := io.BytesIO(), "wb") as file:
        file.setparams((2, width, 8_000, 0, "NONE", ""))
        file.writeframes(bytes(2 * width * 8_000 * seconds))
    return recording.getvalue()


def test_silence_has_no_words_and_a_bad_recording_is_refused(server):
    assert server.http.post("/api/transcripts", content=silence(1)).json() == {"text": ""}
    for recording, words in ((b"no sound", "WAV"), (silence(31), "30 seconds"), (silence(1, 1), "16-bit")):
        refused(server.http.post("/api/transcripts", content=recording), 400, words)


def test_schemathesis_finds_no_server_error(policy_for):
    with Running(policy_for(models=("none",))) as server:
        resources = server.service.resources
        schema = schemathesis.openapi.from_dict(server.get("/openapi.json"))
        # Without real names, nearly every request would end at a 404.
        real = {
            "source": "garden",
            "tool": server.get("/api/tools", query=PRICE)["tools"][0]["name"],
            "trajectory": server.get("/api/trajectories")["searches"][0]["id"],
            "id": server.get("/api/ratings/pending")[0]["id"],
        }
        checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
        statuses, token = set(), {"Authorization": f"Bearer {server.policy.owners_token}"}

        def fuzz(operation):
            cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode])

            @settings(
                max_examples=6, deadline=None, derandomize=True, database=None, phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            )  # fmt: skip
            @given(cases, st.booleans())
            def check(case, is_real):
                for part in (case.path_parameters, case.query, case.body):
                    if is_real and isinstance(part, dict):
                        part.update({name: real[name] for name in real if name in part})
                if case.query and case.path_parameters == {"source": "garden"}:
                    case.query.pop("confirm", None)  # The other routes still need the garden.
                if case.query and "demonstrations" in case.query:
                    case.query["demonstrations"] = 1  # Thousands would only be slow.
                reply = case.call_and_validate(server.url, headers=token, checks=checks, timeout=300)
                statuses.add(reply.status_code)

            check()

        # The store is held, so that the campaigns which it starts only wait.
        with sole_campaign(resources.location):
            for operation in schema.get_all_operations():
                fuzz(operation.ok())
            assert {200, 400, 404, 422} <= statuses
            for campaign in server.get("/api/campaigns"):
                server.post(f"/api/campaigns/{campaign['id']}/stop")
