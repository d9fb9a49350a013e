"""Tools that ask language servers."""

from handrail.tools.code.asking import code_actions, definition, diagnostics, lsp_restart, references
from handrail.tools.code.refactoring import apply_code_action, rename_symbol

TOOLS = (diagnostics, definition, references, rename_symbol, code_actions, apply_code_action, lsp_restart)
