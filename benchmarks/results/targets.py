"""The project's targets, and the page's sections, which each measure some of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from benchmarks.results.text import listed, table


@dataclass(frozen=True)
class Target:
    aim: str
    missed: list[str]  # the names of the figures that fall outside it

    @classmethod
    def of(
        cls,
        aim: str,
        figures: Mapping[str, float],
        least: float = -math.inf,
        most: float | Mapping[str, float] = math.inf,
    ) -> "Target":
        """`most` may differ from figure to figure. An undefined figure is a miss."""
        limits = most if isinstance(most, Mapping) else dict.fromkeys(figures, most)
        return cls(aim, [name for name, figure in figures.items() if not least <= figure <= limits[name]])


@dataclass(frozen=True)
class Section:
    blocks: list[str]  # of Markdown
    targets: list[Target] = field(default_factory=list)


def each(limits: Mapping[str, float]) -> str:
    return listed(f"{limit:g} ({name})" for name, limit in limits.items())


def targets_table(targets: Sequence[Target]) -> str:
    rows = [[target.aim, f"**no**: {listed(target.missed)}" if target.missed else "yes"] for target in targets]
    return table(["Target", "Met"], rows, labels=2)
