"""Gives a session its loop, its sub-agents and the classifier of the `auto` mode."""

from collections.abc import Callable

from handrail.agent.classifier import ModelClassifier
from handrail.agent.model import Model
from handrail.agent.shared import SharedByAgents
from handrail.agent.subagents import SubAgents
from handrail.agent.tools import Tools
from handrail.core.errors import ConfigError
from handrail.core.ports.agents import Agents
from handrail.pipeline.parts import Agent
from handrail.session.assembly import Assembly
from handrail.tools import agents


def add_agents(assembly: Assembly, model: Model | str | None, toolbox_of: Callable[[Agent], Tools]) -> None:
    settings, approvals = assembly.boundary.settings, assembly.session.approvals
    model = model or settings.agent.model
    if not (model is None or isinstance(model, str) or hasattr(model, "reply")):
        raise ConfigError(f"{model!r} is not a model. Give a name such as openai:NAME, or a handrail.Model.")
    shared = SharedByAgents(assembly.boundary.workspace, settings, model, toolbox_of, assembly.child)
    assembly.closing.push_async_callback(shared.close)

    def equip(agent: Agent) -> None:
        agent.ports.provide(SubAgents, lambda: SubAgents(shared, agent))
        agent.ports.provide(Agents, lambda: agent.ports.get(SubAgents))

    assembly.equip.append(equip)
    if model:
        taken = {tool.name for tool in assembly.tools}
        assembly.tools += [tool for tool in agents.TOOLS if tool.name not in taken]
    if not approvals.classifier and (model or settings.agent.classifier_model):
        approvals.classifier = ModelClassifier(lambda: shared.model(settings.agent.classifier_model))
