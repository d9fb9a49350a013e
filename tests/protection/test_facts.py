"""What the policy is told about the machine."""

from support import write_files


async def test_patterns_and_links_are_spelled_as_commands_see_them(ws, outside, session):
    (outside / "unvisited").symlink_to("private.txt")
    write_files(ws, {"a/b/file": ""})
    (ws / "a/b/link").symlink_to(outside)
    async with session() as opened:
        await opened.ok("touch /tmp/one.txt /tmp/two.md /tmp/.dot.txt")
        settle = opened.box._session.policy.facts.settle
        assert settle(lambda facts: facts.expand("/tmp/*.txt")) == ("/tmp/one.txt",)
        assert settle(lambda facts: facts.expand(f"{ws}/*/b/[^l]*")) == (f"{ws}/a/b/file",)
        assert settle(lambda facts: facts.links_under(facts.resolve(str(ws)))) == [f"{ws}/a/b/link"]
