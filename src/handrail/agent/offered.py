"""The tools of one request, and those that join them while its calls run."""

from handrail.agent.model import ToolMessage
from handrail.agent.shared import Tools
from handrail.agent.threads import Thread
from handrail.core.errors import HandrailError


class OfferedTools:
    """A provider's cache and signed thinking hold only while each request extends the one before.

    So the thread notes the result with which a tool joined, and a provider can declare it at that point.
    """

    def __init__(self, tools: Tools, thread: Thread) -> None:
        self._tools = tools
        outputs = (message for message in thread.messages if isinstance(message, ToolMessage))
        loaded = dict.fromkeys(name for output in outputs for name in output.loaded)
        known = {schema["name"]: schema for schema in tools.schemas("anthropic")}
        self.schemas = [schema for name, schema in known.items() if name not in loaded]
        if loaded.keys() - known.keys():  # An earlier session has loaded them.
            known |= {schema["name"]: schema for schema in tools.schemas("anthropic", everything=True)}
        self.schemas += [known[name] for name in loaded if name in known]
        self._names = {schema["name"] for schema in self.schemas}

    def newcomers(self) -> tuple[str, ...]:
        """Gives each only once."""
        try:
            listed = [schema["name"] for schema in self._tools.schemas("anthropic")]
        except HandrailError:
            return ()  # The session has closed under the call, whose result is still to be saved.
        new = tuple(name for name in listed if name not in self._names)
        self._names.update(new)
        return new
