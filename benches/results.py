"""What one build measured in one pass over a part of the benchmarks."""

import math
import sys
from dataclasses import dataclass, field

from stated import Stated, number


@dataclass(frozen=True)
class Check:
    """A figure that can fail the suite, beside what it is held to."""

    value: float
    reference: str
    limit: float
    is_floor: bool

    @property
    def holds(self) -> bool:
        """A value that is not a number never holds."""
        return self.value >= self.limit if self.is_floor else self.value <= self.limit


@dataclass(frozen=True)
class Cost:
    """A time or a peak. Its kind is a row of the table of margins in benches/README.md."""

    value: float
    kind: str

    def against(self, last: "Cost") -> Check:
        limit = last.value * (1 + number(self.kind, "Margin")) + number(self.kind, "Plus")
        return Check(self.value, f"last release {last.value:.4g}", limit, is_floor=False)


@dataclass
class Results:
    is_baseline: bool = False
    # A pass that measures again knows the figures for which it does so.
    suspects: frozenset[str] | None = None
    rows: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    costs: dict[str, Cost] = field(default_factory=dict)
    checks: dict[str, Check] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)

    @property
    def is_first(self) -> bool:
        """Only the first pass has its rows and targets printed, so only it needs the peers."""
        return not self.is_baseline and self.suspects is None

    def wants(self, task: str) -> bool:
        """Lets a long run be left out where only other tasks are measured again."""
        return self.suspects is None or any(x.startswith(f"{task}, ") for x in self.suspects)

    def add(
        self, task: str, tool: str, seconds: float, peak_mib: float = math.nan, note: str = ""
    ) -> None:
        """A run of matchrank, whose time and peak are held to the last release's."""
        self.show(task, tool, seconds, peak_mib, note)
        for kind, value in (("Seconds", seconds), ("Peak MiB", peak_mib)):
            name = f"{task}, {tool}: {kind}"
            assert name not in self.costs, f"two figures are named {name}"
            if not math.isnan(value):
                self.costs[name] = Cost(value, kind)

    def show(
        self, task: str, tool: str, seconds: float, peak_mib: float = math.nan, note: str = ""
    ) -> None:
        """A row that is only printed, such as a peer's."""
        peak = "" if math.isnan(peak_mib) else f"{peak_mib:,.0f}"
        time = "" if math.isnan(seconds) else f"{seconds:.3g}"
        self.keep(self.rows, f"| {task} | {tool} | {time} | {peak} | {note} |")

    def hold(self, stated: Stated, value: float) -> None:
        """A figure that is held to the one in the docs."""
        assert stated.name not in self.checks, f"two figures are named {stated.name}"
        reference = f"stated {stated.figure:.4g}"
        self.checks[stated.name] = Check(value, reference, stated.limit, stated.is_floor)

    def hold_to_target(self, stated: Stated, value: float) -> None:
        """A target that is printed like any other, and whose miss fails the suite."""
        self.hold(stated, value)
        (self.at_least if stated.is_floor else self.at_most)(stated.name, value, stated.limit)

    def require(self, is_right: bool, error: str) -> None:
        """A check of correctness. It fails the suite with no second chance."""
        if not is_right:
            self.errors.append(error)

    def at_least(self, name: str, value: float, target: float) -> None:
        self.target(name, value, f"at least {target:.4g}", value >= target)

    def at_most(self, name: str, value: float, target: float) -> None:
        self.target(name, value, f"at most {target:.4g}", value <= target)

    def target(self, name: str, value: float, target: str, is_met: bool) -> None:
        """A target is printed as met or missed, and never fails the suite."""
        verdict = "met" if is_met else "missed"
        self.keep(self.targets, f"| {name} | {value:.4g} | {target} | {verdict} |")

    def keep(self, lines: list[str], line: str) -> None:
        lines.append(line)
        if self.is_first:
            print(line, file=sys.stderr, flush=True)
