"""What the policy is told about the machine."""

from support import need_backend, write_files


def test_patterns_and_links_are_spelled_as_commands_see_them(ws, outside, session):
    need_backend()
    (outside / "unvisited").symlink_to("private.txt")
    write_files(ws, {"a/b/file": ""})
    (ws / "a/b/link").symlink_to(outside)
    settle = session.runner.facts.settle
    write_files(session.folders.tmp, {"one.txt": "", "two.md": "", ".dot.txt": ""})
    assert settle(lambda facts: facts.expand("/tmp/*.txt")) == ("/tmp/one.txt",)
    assert settle(lambda facts: facts.expand(f"{ws}/*/b/[^l]*")) == (f"{ws}/a/b/file",)
    assert settle(lambda facts: facts.links_under(facts.resolve(str(ws)))) == [f"{ws}/a/b/link"]
