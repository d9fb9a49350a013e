"""An Inspect task whose samples run in Handrail. A scripted model stands in; put your own in its place."""

import inspect_ai
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.tool import bash
from inspect_ai.util import SandboxEnvironmentSpec, sandbox

from handrail.adapters.inspect_ai import HandrailConfig


@scorer(metrics=[accuracy()])
def greeted():
    async def score(state, target):
        return Score(value=await sandbox().read_file("hello.txt") == target.text)

    return score


task = inspect_ai.Task(
    [
        Sample(
            "Say hello in a file, and push it.", target="hello\n", files={"a": "hello\n"}, setup="mv a word"
        )
    ],
    solver=react(tools=[bash(timeout=60)]),
    scorer=greeted(),
    sandbox=SandboxEnvironmentSpec("handrail", HandrailConfig(deny=["bash(git push *)"])),
)

replies = [
    ModelOutput.for_tool_call("mockllm", "bash", {"command": "cp word hello.txt"}),
    ModelOutput.for_tool_call("mockllm", "bash", {"command": "git push"}),
    ModelOutput.for_tool_call("mockllm", "submit", {"answer": "Done."}),
]
for reply in replies:
    reply.usage = ModelUsage()  # Or Inspect downloads a tokenizer to count.

[log] = inspect_ai.eval(task, get_model("mockllm/model", custom_outputs=replies), display="none")
print(*(message.error.message for message in log.samples[0].messages if getattr(message, "error", None)))
print("Accuracy:", log.results.scores[0].metrics["accuracy"].value)
