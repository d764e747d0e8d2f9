"""Decides whether today's build has regressed, and lays out the tables that say so."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from results import Check, Results

# Noise seldom strikes one figure three times running, and a regression always does.
ROUNDS = 3


@dataclass
class Verdict:
    rows: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def judge(self, part: str, measure: Callable[[Results], None]) -> None:
        """Measures a part with both builds, and again while any figure has failed every round.

        Each round is judged by itself, because the machine's speed drifts between rounds.
        """
        suspects: frozenset[str] | None = None
        latest: dict[str, tuple[Check, int]] = {}
        for attempt in range(1, ROUNDS + 1):
            today = Results(suspects=suspects)
            measure(today)
            if today.is_first:
                self.rows += today.rows
                self.targets += today.targets
            self.failures += [f"{part}: {error}" for error in today.errors]
            checks = checks_of(today, measure)
            latest |= {name: (check, attempt) for name, check in checks.items()}
            suspects = frozenset(name for name, (check, _) in latest.items() if not check.holds)
            if not suspects:
                break
            for name in sorted(suspects):
                print(f"suspect: {line(part, name, *latest[name])}", file=sys.stderr, flush=True)
        self.checks += [line(part, name, *found) for name, found in latest.items()]
        self.failures += [f"{part}: {name}" for name in sorted(suspects or ())]

    def report(self) -> str:
        tables = {
            "| Task | Tool | Seconds | Peak MiB | Result |": self.rows,
            "| Figure | Measured | Target | Verdict |": self.targets,
            "| Part | Check | Measured | Held to | Limit | Rounds | Verdict |": self.checks,
        }
        lines = []
        for header, rows in tables.items():
            lines += [header, "|---" * (header.count("|") - 1) + "|", *rows, ""]
        return "\n".join(lines + ([f"FAILED {x}" for x in self.failures] or ["No regression."]))


def checks_of(today: Results, measure: Callable[[Results], None]) -> dict[str, Check]:
    """The checks that are still open. The last release runs only if a cost is among them."""

    def is_open(name: str) -> bool:
        return today.suspects is None or name in today.suspects

    checks = {name: check for name, check in today.checks.items() if is_open(name)}
    if costs := list(filter(is_open, today.costs)):
        last = Results(is_baseline=True, suspects=today.suspects)
        measure(last)
        checks |= {name: today.costs[name].against(last.costs[name]) for name in costs}
    return checks


def line(part: str, name: str, check: Check, rounds: int) -> str:
    limit = f"{'at least' if check.is_floor else 'at most'} {check.limit:.4g}"
    cells = (part, name, f"{check.value:.4g}", check.reference, limit, str(rounds))
    return f"| {' | '.join(cells)} | {'holds' if check.holds else 'WORSE'} |"
