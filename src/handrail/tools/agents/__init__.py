"""Tools that start other agents. A session has them only if it has a model."""

from handrail.tools.agents.agent import agent, create_thread
from handrail.tools.agents.list_agents import list_agents

TOOLS = (agent, create_thread, list_agents)
