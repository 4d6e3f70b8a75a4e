from datetime import date

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from evolve.analysis.labels import Label
from evolve.answering.answer import Answer
from evolve.server.errors import RefusedError
from evolve.server.routes.fields import RAW_BODY, Body, Models, Text
from evolve.server.service import Served, while_connected
from evolve.workspace.answering import Mode
from evolve.workspace.suggestions import next_questions

router = APIRouter(tags=["asking"])


class Asked(Body):
    question: Text
    source: str | None = None
    mode: Mode = "auto"
    model: Models = None
    history: list[Text] = Field(default=[], description="The earlier questions, oldest first.")
    today: date | None = Field(default=None, description="The day from which periods are counted.")
    suggest: int = Field(default=0, ge=0, le=10, description="How many next questions to suggest.")


class Reply(Answer):
    suggestions: list[str]
    labels: list[Label]


class Transcript(BaseModel):
    text: str


@router.post("/ask")
async def ask(asked: Asked, request: Request, service: Served) -> Reply:
    def reply() -> Reply:
        answer = service.ask(
            asked.question, asked.source, asked.mode, asked.model, asked.history, asked.today
        )
        tool, code = (answer.calls[-1].tool, answer.calls[-1].code) if answer.calls else ("", "")
        return Reply(
            **dict(answer),
            suggestions=next_questions(service.resources, answer, asked.suggest),
            labels=service.labels(answer.source, tool, answer.columns, answer.rows, code),
        )

    return await while_connected(request, service.in_turn(reply))


@router.post("/transcripts", openapi_extra=RAW_BODY)
async def transcribe(request: Request, service: Served) -> Transcript:
    """The words in a 16-bit WAV file of at most 30 seconds. It is not kept."""
    if (transcriber := service.transcriber) is None:
        raise RefusedError(403, "Speech is off. Start the server with `--speech openai/whisper-base`.")
    recording = await request.body()
    return Transcript(text=await service.in_turn(lambda: transcriber.text(recording)))
