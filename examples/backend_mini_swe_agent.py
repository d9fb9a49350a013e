"""Handrail as mini-swe-agent's environment. A scripted model stands in; put your own in its place."""

from minisweagent.agents.default import DefaultAgent
from minisweagent.models.test_models import DeterministicModel, make_output

from handrail import BlockingToolbox
from handrail.adapters.mini_swe_agent import HandrailEnvironment

commands = ["echo hello > hello.txt", "git push", "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; cat hello.txt"]
model = DeterministicModel(outputs=[make_output("", [{"command": each}], cost=0) for each in commands])

with BlockingToolbox(".", mode="accept_edits", deny=["bash(git push *)"]) as box:
    agent = DefaultAgent(
        model, HandrailEnvironment(box), system_template="You have a shell.", instance_template="{{task}}"
    )
    outcome = agent.run("Say hello in a file, and push it.")

print(*(message["content"] for message in agent.messages), sep="\n")
print(outcome["exit_status"], outcome["submission"])
