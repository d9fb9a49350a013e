"""Puts questions to people: one at a time, and the first answer wins."""

import asyncio
import logging
from collections.abc import Sequence

from handrail.core.approval import Answer, ApprovalRequest, Approver, Choice, Classifier
from handrail.core.offload import call_users_function

log = logging.getLogger(__name__)

CLASSIFIER_SECONDS = 60


class Approvals:
    def __init__(self, classifier: Classifier | None = None) -> None:
        self.approvers: list[Approver] = []
        self.classifier = classifier
        self.one_at_a_time = asyncio.Lock()

    async def classify(self, request: ApprovalRequest, user_request: str) -> bool | None:
        """None for doubt, for an error, and where there is no classifier."""
        if not self.classifier:
            return None
        try:
            async with asyncio.timeout(CLASSIFIER_SECONDS):
                opinion = await call_users_function(self.classifier, request, user_request)
        except Exception as error:
            log.warning("The classifier failed on %s: %r", request.tool, error)
            return None
        return opinion if isinstance(opinion, bool) else None


async def first_answer(approvers: Sequence[Approver], request: ApprovalRequest) -> Answer:
    """Ask them all, and withdraw the question from the rest. If every one fails, the answer is no."""
    answers: asyncio.Queue[Answer | str] = asyncio.Queue()

    async def ask(approver: Approver) -> None:
        try:
            answers.put_nowait(as_answer(await call_users_function(approver, request)))
        except asyncio.CancelledError:
            answers.put_nowait("The prompt was dismissed.")
            raise
        except Exception as error:
            log.warning("An approver failed on %s: %r", request.tool, error)
            answers.put_nowait(f"The approver failed: {error}")

    asking = [asyncio.create_task(ask(approver)) for approver in approvers]
    try:
        failure = ""
        for _ in asking:
            answer = await answers.get()
            if isinstance(answer, Answer):
                return answer
            failure = answer
        return Answer(Choice.DENY, failure)
    finally:
        for task in asking:
            task.cancel()
        await asyncio.wait(asking, timeout=5)


def as_answer(given: object) -> Answer:
    choice, message = given if isinstance(given, tuple) else (given, "")
    if choice not in tuple(Choice):
        raise ValueError(f"{choice!r} is not an answer. Give one of: {', '.join(Choice)}.")
    return Answer(Choice(choice), str(message))
