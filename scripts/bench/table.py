"""A Markdown table whose rows are held to targets."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass
class Table:
    title: str
    caption: str
    columns: Sequence[str]
    rows: list[Sequence[str]] = field(default_factory=list)
    all_met: bool = True

    def add(self, cells: Sequence[str], target: str = "", met: bool = True) -> None:
        verdict = "yes" if met else "**no**"
        self.rows.append([*cells, target, verdict if target else ""])
        self.all_met &= met

    def markdown(self) -> str:
        header = [*self.columns, "target", "met"]
        lines = [f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *self.rows]]
        return "\n".join([f"## {self.title}", "", self.caption, "", *lines, ""])
