"""Ask a model one question. Callers take the whole client from here."""

import functools
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mutationlab.llm.calls import Answer, CallFailed, Fatal, Question, combined, paragraphs
from mutationlab.llm.exchange import exchange
from mutationlab.llm.model import PROVIDERS, Model, credentials, open_model
from mutationlab.llm.request import merged, request_for
from mutationlab.llm.style import RequestStyle

__all__ = ["PROVIDERS", "Model", "ask", "credentials", "merged", "open_model"]


def ask(
    model: Model, system: str, user: str, schema: Mapping[str, Any] | None, timeout: float
) -> Answer:
    """`timeout` covers every try. Raises CallFailed for this call alone, and Fatal for all."""
    deadline = time.monotonic() + timeout
    question = Question(
        model.name, system, user, schema, model.max_tokens, model.cap_is_given, model.temperature
    )
    answers: list[Answer] = []
    try:
        last = _trusted_answer(model, question, deadline, answers)
    except (CallFailed, Fatal) as error:
        if not answers:
            raise
        # The earlier answers are paid for. If the fault is final, the next call meets it too.
        last = replace(answers[-1], error=str(error))
    usage = functools.reduce(combined, (answer.usage for answer in answers))
    return replace(last, usage=usage, reasoning=paragraphs(answer.reasoning for answer in answers))


def _trusted_answer(
    model: Model, question: Question, deadline: float, answers: list[Answer]
) -> Answer:
    """Ask again where an answer gives cause. Each one is added to `answers`, as each is paid."""

    def paid_answer(asked: Question) -> Answer:
        answers.append(exchange(model, asked, deadline))
        return answers[-1]

    learned = model.learned
    style = learned.style  # Read before the call, since other threads may change it.
    answer = paid_answer(question)
    if _is_only_reasoning(answer) and _sends_our_schema(model, question, style):
        # Under a schema, a model may be unable to end its reasoning, so the answer lands inside.
        learned.style = replace(learned.style, with_schema=False)
        question = replace(question, schema=None)
        answer = paid_answer(question)
    if _prompt_may_be_cut(question, answer):
        seen = answer.usage.input_tokens
        if seen != learned.cuts_prompts_at:
            # An honest count grows with the prompt.
            answer = paid_answer(replace(question, user=f"{question.user}\nThat is all."))
        if answer.usage.input_tokens == seen:
            learned.cuts_prompts_at = seen
            cure = "raise its context size, or use ollama:"
            return replace(answer, error=f"the server cut the prompt to {seen} tokens; {cure}")
    if _is_only_reasoning(answer):
        cure = "turn its reasoning down with --body, or check the server's reasoning parser"
        return replace(answer, error=f"the model gave reasoning but no answer; {cure}")
    return answer


def _is_only_reasoning(answer: Answer) -> bool:
    if answer.error or answer.truncated:
        return False
    return bool(answer.reasoning.strip()) and not answer.text.strip()


def _sends_our_schema(model: Model, question: Question, style: RequestStyle) -> bool:
    without = replace(style, with_schema=False)
    return request_for(model, question, style) != request_for(model, question, without)


def _prompt_may_be_cut(question: Question, answer: Answer) -> bool:
    """Ollama's compatible routes drop the head of a long prompt.

    All that shows is a count that equals the context size, which is a power of two.
    """
    seen = answer.usage.input_tokens or 0
    return 2048 <= seen < question.tokens and seen.bit_count() == 1
