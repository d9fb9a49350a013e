"""Handrail as the backend of a deep agent. A scripted model stands in; put your own in its place."""

from pathlib import Path

from deepagents import create_deep_agent
from deepagents.backends import CompositeBackend
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from handrail import BlockingToolbox
from handrail.adapters.deepagents import HandrailSandbox


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


calls = [
    {"id": "1", "name": "write_file", "args": {"file_path": f"{Path.cwd()}/hello.txt", "content": "hello\n"}},
    {"id": "2", "name": "execute", "args": {"command": "git push"}},
]
model = Scripted(messages=iter([AIMessage("", tool_calls=calls), AIMessage("Done.")]))

with BlockingToolbox(".", mode="accept_edits", deny=["bash(git push *)"]) as box:
    # deepagents keeps long results in files, by default in /, where nothing may be written.
    backend = CompositeBackend(HandrailSandbox(box), routes={}, artifacts_root="/tmp")
    agent = create_deep_agent(model, backend=backend, system_prompt=f"Work in {Path.cwd()}.")
    for message in agent.invoke({"messages": "Say hello in a file, and push it."})["messages"]:
        print(message.text)
