"""Keeps a request inside the model's window. The saved thread stays whole."""

import json
from collections.abc import Callable, Iterator

from handrail.agent import omissions
from handrail.agent.model import Message, Reply, Request, ToolMessage
from handrail.core.wording import count

CLEARED = "[This output was cleared to make room. Call the tool again if you need it.]"
CUT = "\n[The rest was cut to make room. Ask for less at a time.]"
NEAR, ROOMY = 0.85, 0.6
"""Clearing starts at one share of the window and goes down to the other, so that it seldom spoils a cache."""
CHARACTERS_PER_TOKEN = 3.5
IMAGE_CHARACTERS = 5000
SHORTEST_CUT = 2000

Shorter = tuple[int, Message | None]
"""A message's place in the thread, and what to send instead, if anything."""


class ContextWindow:
    def __init__(self, size: Callable[[], int | None]) -> None:
        self._size = size
        self._learned_size: float | None = None
        self._characters_per_token = CHARACTERS_PER_TOKEN
        self._instead: dict[int, Message | None] = {}

    def fit(self, request: Request) -> tuple[Request, str]:
        """The request to send, and a remark if more had to be left out than before."""
        size = self._learned_size or self._size()
        self._instead |= omissions.refused_turns(request.messages)
        remarks = []
        if self._omit(omissions.oversize_images(self._sent(request))):
            remarks.append("Left out an image that is too large for a model.")
        if self._omit(omissions.surplus_images(self._sent(request))):
            remarks.append("Left out the oldest images, since a request may hold only so many.")
        before = dict(self._instead)
        if size and _length(self._shortened(request)) > NEAR * size * self._characters_per_token:
            self._make_room(request, size * self._characters_per_token)
        if changed := sum(before.get(at, request.messages[at]) != new for at, new in self._instead.items()):
            remarks.append(
                f"Shortened or left out {count(changed, 'message')} to stay within the model's context."
            )
        return self._shortened(request), " ".join(remarks)

    def shrink(self, request: Request) -> bool:
        """The model has refused this request as too long. Gives whether a shorter one can be made."""
        length = _length(self._shortened(request))
        self._learned_size = length / self._characters_per_token
        trial = ContextWindow(lambda: None)
        trial._instead = dict(self._instead)
        trial._make_room(request, length)
        return _length(trial._shortened(request)) < length

    def lighten(self, request: Request) -> bool:
        """The server has refused this request for its bytes. Gives whether it is lighter now."""
        if self._omit(omissions.older_images(self._sent(request))):
            return True
        length = _length(self._shortened(request))
        self._make_room(request, length)
        return _length(self._shortened(request)) < length

    def drop_images(self, request: Request, why: str) -> bool:
        """The server has refused an image of this request. Gives whether there was one to leave out."""
        return self._omit(omissions.refused_images(self._sent(request), why))

    def calibrate(self, sent: Request, input_tokens: int) -> None:
        if input_tokens:
            # A server that truncates silently reports too few tokens, so the ratio has a ceiling.
            self._characters_per_token = min(_length(sent) / input_tokens, 5)

    def estimate(self, request: Request) -> int:
        """Its size in tokens."""
        return round(_length(request) / self._characters_per_token)

    def _shortened(self, request: Request) -> Request:
        return request._replace(messages=[message for message in self._sent(request) if message is not None])

    def _sent(self, request: Request) -> omissions.Sent:
        return [self._instead.get(place, message) for place, message in enumerate(request.messages)]

    def _omit(self, changes: omissions.Changes) -> bool:
        self._instead |= changes
        return bool(changes)

    def _make_room(self, request: Request, room: float) -> None:
        messages, length = self._sent(request), _length(self._shortened(request))
        latest = max((place for place, each in enumerate(messages) if isinstance(each, Reply)), default=0)
        stages = (
            (_old_outputs(messages, latest), ROOMY),
            (_old_turns(messages, latest), NEAR),
            (_latest_outputs(messages, latest), NEAR),
        )
        for steps, share in stages:
            for step in steps:
                if length <= share * room:
                    break
                for place, shorter in step:
                    saved = _weight(self._instead.get(place, messages[place])) - _weight(shorter)
                    if saved > 0:
                        self._instead[place] = shorter
                        length -= saved


def _old_outputs(messages: omissions.Sent, latest: int) -> Iterator[list[Shorter]]:
    for place, message in enumerate(messages[:latest]):
        if isinstance(message, ToolMessage):
            yield [(place, message._replace(text=CLEARED, images=()))]


def _old_turns(messages: omissions.Sent, latest: int) -> Iterator[list[Shorter]]:
    """A reply goes together with its results. What the user has said stays."""
    for place, message in enumerate(messages[:latest]):
        if isinstance(message, Reply):
            yield [(place + offset, None) for offset in range(1 + len(message.calls))]


def _latest_outputs(messages: omissions.Sent, latest: int) -> Iterator[list[Shorter]]:
    outputs = {p: each for p, each in enumerate(messages) if p > latest and isinstance(each, ToolMessage)}
    most = max((len(output.text) for output in outputs.values()), default=0)
    while (most := most * 3 // 4) >= SHORTEST_CUT:
        yield [(place, output._replace(text=output.text[:most] + CUT)) for place, output in outputs.items()]


def _length(request: Request) -> int:
    return len(request.system) + len(json.dumps(request.tools)) + sum(map(_weight, request.messages))


def _weight(message: Message | None) -> int:
    if message is None:
        return 0
    if not isinstance(message, Reply):
        return 20 + len(message.text) + IMAGE_CHARACTERS * len(message.images)
    return 20 + len(message.text) + sum(len(call.name) + len(call.arguments) for call in message.calls)
