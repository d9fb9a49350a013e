"""What is kept from a model because its provider would refuse the request, whatever the window's size."""

from collections.abc import Iterator, Mapping, Sequence

from handrail.agent.model import Message, Reply, ToolMessage, UserMessage
from handrail.core.images import SMALLER, dimensions, left_out, oversize
from handrail.core.result import Image

MOST_IMAGES = 100
MOST_WITH_LARGE, LARGE_SIDE = 20, 2000
"""Anthropic takes fewer images in a request once one of them has a longer side than this."""
WITHHELD = "[This output was left out, since the reply to it was refused.]"
_FOR_ROOM = left_out("it was cleared to make room. Read it again if you need it.")

Sent = Sequence[Message | None]
"""For each message of the thread, what is sent of it."""
Changes = dict[int, Message | None]
Spot = tuple[int, int]
"""A message's place in the thread, and an image's place in that message."""


def refused_turns(messages: Sequence[Message]) -> Changes:
    """A conversation is refused again and again while it holds a refusal, or what led to one."""
    changes: Changes = {}
    since = 0
    for place, message in enumerate(messages):
        if not isinstance(message, Reply):
            continue
        if message.ending == "refusal" and not message.calls:
            for earlier, cause in enumerate(messages[since:place], since):
                changes[earlier] = _withheld(cause)
            changes[place] = None
        since = place + 1
    return changes


def oversize_images(sent: Sent) -> Changes:
    return _without(sent, {spot: note for spot, image in _images(sent) if (note := oversize(image))})


def surplus_images(sent: Sent) -> Changes:
    """Half of the allowance goes at once, so that this seldom spoils a cache."""
    images = dict(_images(sent))
    has_large = any(max(dimensions(image.content)) > LARGE_SIDE for image in images.values())
    most = MOST_WITH_LARGE if has_large else MOST_IMAGES
    if len(images) <= most:
        return {}
    unseen = sum(place > _latest_reply(sent) for place, _ in images)
    kept = min(max(most // 2, unseen), most)
    return _without(sent, dict.fromkeys(list(images)[:-kept], _FOR_ROOM))


def refused_images(sent: Sent, why: str) -> Changes:
    """The provider does not say which it was. Those that it has not answered yet are the likeliest."""
    spots = [spot for spot, _ in _images(sent)]
    suspects = [spot for spot in spots if spot[0] > _latest_reply(sent)] or spots
    return _without(sent, dict.fromkeys(suspects, left_out(why)))


def older_images(sent: Sent) -> Changes:
    """For a request of too many bytes: the older half of its images."""
    spots = [spot for spot, _ in _images(sent)]
    if len(spots) == 1 and spots[0][0] > _latest_reply(sent):
        return _without(sent, {spots[0]: left_out(f"the request was too large with it. {SMALLER}")})
    return _without(sent, dict.fromkeys(spots[: max(len(spots) // 2, 1)], _FOR_ROOM))


def _withheld(message: Message) -> Message | None:
    """A call keeps a result, as every API demands."""
    return message._replace(text=WITHHELD, images=()) if isinstance(message, ToolMessage) else None


def _latest_reply(sent: Sent) -> int:
    return next((place for place in reversed(range(len(sent))) if isinstance(sent[place], Reply)), -1)


def _images(sent: Sent) -> Iterator[tuple[Spot, Image]]:
    for place, message in enumerate(sent):
        if isinstance(message, UserMessage | ToolMessage):
            yield from (((place, number), image) for number, image in enumerate(message.images))


def _without(sent: Sent, notes: Mapping[Spot, str]) -> Changes:
    changes: Changes = {}
    for place in {place for place, _ in notes}:
        message = sent[place]
        assert isinstance(message, UserMessage | ToolMessage)
        kept = tuple(image for number, image in enumerate(message.images) if (place, number) not in notes)
        said = (note for spot, note in notes.items() if spot[0] == place)
        changes[place] = message._replace(text="\n\n".join(filter(None, (message.text, *said))), images=kept)
    return changes
