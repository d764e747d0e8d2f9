"""What the benchmarks measured, and the targets that they hold it to."""

import math
import sys
from dataclasses import dataclass, field


@dataclass
class Results:
    rows: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    passed: bool = True

    def add(
        self, task: str, tool: str, seconds: float, peak_mib: float = math.nan, note: str = ""
    ) -> None:
        peak = "" if math.isnan(peak_mib) else f"{peak_mib:,.0f}"
        time = "" if math.isnan(seconds) else f"{seconds:.3g}"
        self.keep(self.rows, f"| {task} | {tool} | {time} | {peak} | {note} |")

    def at_least(self, name: str, value: float, target: float) -> None:
        self.check(name, value, f"at least {target:.4g}", value >= target)

    def at_most(self, name: str, value: float, target: float) -> None:
        self.check(name, value, f"at most {target:.4g}", value <= target)

    def check(self, name: str, value: float, target: str, is_met: bool) -> None:
        self.passed &= is_met
        verdict = "" if is_met else ": MISSED"
        self.keep(self.targets, f"| {name} | {value:.4g} | {target}{verdict} |")

    @staticmethod
    def keep(lines: list[str], line: str) -> None:
        lines.append(line)
        print(line, file=sys.stderr, flush=True)

    def tables(self) -> str:
        first = ["| Task | Tool | Seconds | Peak MiB | Result |", "|---|---|---|---|---|"]
        second = ["", "| Figure | Measured | Target |", "|---|---|---|"]
        return "\n".join(first + self.rows + second + self.targets)
