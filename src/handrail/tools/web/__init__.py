"""Tools that reach the web."""

from handrail.tools.web.download import download
from handrail.tools.web.fetch import fetch
from handrail.tools.web.sourcegraph import sourcegraph
from handrail.tools.web.web_search import web_search

TOOLS = (fetch, web_search, download, sourcegraph)
