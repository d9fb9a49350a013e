import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail import Image
from handrail.agent.model import ContextFull, Reply, Request, ToolCall, ToolMessage, UserMessage
from handrail.agent.window import CLEARED, CUT, ContextWindow
from handrail.testing import ScriptedModel, call
from support import write_files


def conversation(sizes):
    """A turn for each pair of the lengths of a call's arguments and of its output."""
    messages = [UserMessage("The task")]
    for number, (arguments, output) in enumerate(sizes):
        messages += [
            Reply(calls=(ToolCall(str(number), "read", "a" * arguments),)),
            ToolMessage(str(number), "read", "ok", "o" * output),
        ]
    return Request("system", messages)


def test_the_oldest_output_goes_first_and_stays_gone():
    window, request = ContextWindow(lambda: 10_000), conversation([(10, 8000)] * 4)
    fitted, remark = window.fit(request)
    assert [message.text == CLEARED for message in fitted.messages[2::2]] == [True, True, False, False]
    assert fitted.messages[1::2] == request.messages[1::2] and "2 messages" in remark
    assert window.fit(request) == (fitted, "")


def test_then_old_turns_go_and_last_the_latest_output_is_cut():
    fitted, _ = ContextWindow(lambda: 3000).fit(conversation([(9000, 10), (10, 50_000)]))
    task, reply, output = fitted.messages
    assert (task.text, reply.calls[0].id) == ("The task", "1") and output.text.endswith(CUT)


def test_what_the_provider_counts_corrects_the_estimate():
    window, request = ContextWindow(lambda: 10_000), conversation([(10, 6000)] * 2)
    assert window.fit(request)[0] == request
    window.calibrate(request, 9500)
    assert window.fit(request)[0].messages[2].text == CLEARED


@given(
    st.lists(st.tuples(st.integers(0, 9000), st.integers(0, 30_000)), max_size=12), st.integers(500, 40_000)
)
def test_every_call_that_is_sent_has_its_result(sizes, tokens):
    window = ContextWindow(lambda: tokens)
    for turns in range(len(sizes) + 1):
        task, *rest = window.fit(conversation(sizes[:turns]))[0].messages
        assert task.text == "The task"
        assert [reply.calls[0].id for reply in rest[::2]] == [result.call_id for result in rest[1::2]]


async def test_a_model_that_refuses_the_length_gets_less_and_the_thread_stays_whole(ws, open_box):
    write_files(ws, {"big.txt": "a line of some length\n" * 1000})
    model = ScriptedModel(call("read", path="big.txt"), call("ls"), ContextFull("Too long."), "Done.")
    loop = (await open_box(model)).loop()
    assert (await loop.run("Go")).ok
    assert model.results[0].text == CLEARED and "a line of" in loop.thread.messages[2].text


async def test_a_request_that_cannot_be_shortened_stops_the_run(open_box):
    outcome = await (await open_box(ScriptedModel(ContextFull("Too long."), repeat=True))).loop().run("Go")
    assert outcome.stop == "error" and "start a new thread" in outcome.reason


def gif(side=1):
    return Image("image/gif", b"GIF89a\1\0" + side.to_bytes(2, "little"))


def with_images(*images):
    request = conversation([(10, 10)] * len(images))
    request.messages[2::2] = [
        m._replace(images=(i,)) for m, i in zip(request.messages[2::2], images, strict=True)
    ]
    return request


def shown(window, request):
    return [len(message.images) for message in window.fit(request)[0].messages[2::2]]


def test_an_image_with_too_long_a_side_gives_way_to_a_note():
    fitted, remark = ContextWindow(lambda: None).fit(
        Request("", [UserMessage("See", (gif(8001), gif(8000)))])
    )
    assert fitted.messages[0].images == (gif(8000),) and "1 by 8001" in fitted.messages[0].text and remark


@pytest.mark.parametrize(
    ("side", "number", "kept"), [(2000, 100, 100), (2000, 101, 50), (2001, 20, 20), (2001, 21, 10)]
)
def test_only_the_newest_of_too_many_images_are_sent(side, number, kept):
    request = with_images(*[gif(side)] * number)
    assert shown(ContextWindow(lambda: None), request) == [0] * (number - kept) + [1] * kept


def test_a_refused_image_is_sought_among_the_new_and_bytes_are_saved_among_the_old():
    window, request = ContextWindow(lambda: None), with_images(*[gif()] * 5)
    assert window.drop_images(request, "No.") and shown(window, request) == [1, 1, 1, 1, 0]
    assert window.lighten(request) and shown(window, request) == [0, 0, 1, 1, 0]
    assert window.drop_images(request, "No.") and not window.drop_images(request, "No.")


def test_a_request_of_too_many_bytes_leaves_the_window_as_wide_as_it_was():
    window = ContextWindow(lambda: 200_000)
    assert window.lighten(conversation([(10, 8000)] * 2))
    outputs = window.fit(conversation([(10, 8000)] * 9))[0].messages[2::2]
    assert [output.text == CLEARED for output in outputs] == [True] + [False] * 8
