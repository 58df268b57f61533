"""How often a fit's verdict names the wrong model: `python -m benchmarks.verdicts [STUDIES]`.

People are simulated from each model of a design in turn, with parameters from its priors, and all
of the design's models are fitted to them.
"""

import sys
from collections import Counter
from dataclasses import dataclass

import windvane as wv
from windvane.report.verdict import best_model


@dataclass(frozen=True)
class Design:
    """A task, the models to tell apart, and the size of a study."""

    task: str
    models: tuple[str, ...]
    participants: int
    trials: int


DESIGNS = (
    Design("reversal", ("dual-rw-trace", "rw-sticky"), 120, 100),
    Design("bandit", ("fading-trace", "rw-sticky"), 20, 100),
    Design("gambling", ("orl", "pvl-delta", "vse"), 10, 100),
)


def verdicts(design: Design, studies: int, first_seed: int = 0) -> Counter[str]:
    """How many verdicts were "right", "wrong" or "open"."""
    counts = Counter[str]()
    for study in range(studies):
        true = design.models[study % len(design.models)]
        data = wv.fit.simulate(
            design.task, true, design.participants, design.trials, seed=first_seed + study
        )
        fits = wv.fit.estimate(data, design.models)
        named, _ = best_model(fits.comparison, fits.table)
        counts["open" if named is None else "right" if named == true else "wrong"] += 1
    return counts


if __name__ == "__main__":
    print("| Task | Models | People | Trials | Right | Cannot tell | Wrong |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for each in DESIGNS[::-1]:
        found = verdicts(each, int(sys.argv[1]) if sys.argv[1:] else 60)
        cells = [f"`{each.task}`", ", ".join(f"`{name}`" for name in each.models)]
        cells += [each.participants, each.trials, found["right"], found["open"], found["wrong"]]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
