"""How the code tools name a place."""

from pydantic import Field

from handrail.core.errors import Invalid
from handrail.core.ports.code import LineRange, Spot
from handrail.core.tool import ToolInput
from handrail.core.view import WorkspaceView


class SymbolInput(ToolInput):
    path: str
    line: int = Field(ge=1)
    symbol: str = Field(min_length=1, max_length=500, description="The name, as written on that line.")
    occurrence: int = Field(1, ge=1, description="Which one, if the line has it more than once.")

    def spot(self, view: WorkspaceView) -> Spot:
        return Spot(view.resolve(self.path), self.line, self.symbol, self.occurrence)


class LinesInput(ToolInput):
    path: str
    line: int = Field(ge=1)
    end_line: int | None = Field(None, ge=1)

    def lines(self, view: WorkspaceView) -> LineRange:
        if self.end_line and self.end_line < self.line:
            raise Invalid(f"end_line is before line. Give {self.line} or more, or leave it out.")
        return LineRange(view.resolve(self.path), self.line, self.end_line or self.line)
