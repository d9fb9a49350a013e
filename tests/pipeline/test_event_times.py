import time


async def test_each_event_says_when_it_happened(box):
    events, before = [], time.time()
    await box.call("bash", {"command": "echo hi"}, on_event=events.append)
    times = [before, *(event.time for event in events), time.time()]
    assert len(events) == 4 and times == sorted(times)
