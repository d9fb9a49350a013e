"""For LangChain and LangGraph: Handrail's tools. A call that needs approval pauses the graph."""

from handrail.adapters.langchain.tools import handrail_tools

__all__ = ["handrail_tools"]
