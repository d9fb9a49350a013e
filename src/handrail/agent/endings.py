"""Why a model stopped writing, and what becomes of the calls in a reply that is not whole."""

from handrail.agent.model import Ending
from handrail.core.result import Result, Status

_REASONS: dict[Ending, str] = {
    "complete": "stop end_turn stop_sequence tool_calls tool_call tool_use function_call completed complete "
    "eos eos_token",
    "length": "length model_length max_tokens max_output_tokens model_context_window_exceeded",
    "refusal": "refusal content_filter",
}
_WHY: dict[Ending | None, str] = {
    "length": "was cut off at the output limit, so its calls may be incomplete. Make them again, fewer at "
    "a time, and write a long file in parts.",
    "refusal": "was stopped as a refusal.",
    None: "broke off, so its calls may be incomplete. Make them again.",
}


def ending_of(reason: str) -> Ending | None:
    """From the word of any API or local server. None for an error, and for a word that is not known."""
    return next((ending for ending, words in _REASONS.items() if reason.lower() in words.split()), None)


def not_run(ending: Ending | None) -> Result:
    """For every call of such a reply. Arguments that parse may still lack their end, or a call after them."""
    return Result(f"Not run: the reply {_WHY[ending]}", status=Status.INVALID)
