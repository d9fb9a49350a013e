"""Tools that read and change files."""

from handrail.tools.files.apply_patch import apply_patch
from handrail.tools.files.edit import edit, multi_edit
from handrail.tools.files.entries import copy, delete, mkdir, move
from handrail.tools.files.read import read
from handrail.tools.files.write import write

TOOLS = (read, write, edit, multi_edit, apply_patch, mkdir, move, copy, delete)
