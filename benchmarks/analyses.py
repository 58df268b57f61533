"""The task files in examples/ against reference fits of the same public data by plain loops.

    python -m benchmarks.analyses FOLDER [NAME ...] [--fit]

FOLDER holds a folder for each data set, with `trials.csv` and `reference_fits.csv`. Each person's
likelihood is compared at the reference's parameters. With --fit, so is the total of our own fit.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import windvane as wv
from windvane.fit.tasks import chosen_models

EXAMPLES = Path(__file__).parents[1] / "examples"


@dataclass(frozen=True)
class Reference:
    """A data set, and the reference's name for each of our parameters, in each condition."""

    folder: str
    names: tuple[str, ...]
    condition: str = ""  # a column with two values


REFERENCES = {
    "volatility": Reference(
        "volatility_gagne2020", ("a_s beta mix r bk ak", "a_v beta mix r bk ak"), "volatile"
    ),
    "horizon": Reference("horizon_goldman", ("a1 ainf b1 n1", "a1 ainf b6 n6"), "horizon"),
    "working_memory": Reference("rlwm_collins2014", ("alpha stick rho decay eps bias K",)),
    "conflict": Reference("conflict_pedersen2021", ("wr wa bias",)),
    "range": Reference("range_bavard2021", ("beta af ac av",)),
    "helicopter": Reference("helicopter_bruckner2020", ("h s u o0 o1 p0 p1",)),
    "three_arms": Reference("bandit3_smith2020", ()),
}
THREE_ARMS_NLL = 234.88  # its reference kept no parameters


def at_reference(name: str, root: Path) -> pd.DataFrame:
    """A row for each person: the reference's `nll` and `n`, and `ours` and `n_choices`."""
    reference = REFERENCES[name]
    data = wv.fit.read(root / reference.folder / "trials.csv", EXAMPLES / f"{name}.toml")
    model = next(iter(chosen_models(None, data).values()))
    table = pd.read_csv(root / reference.folder / "reference_fits.csv", index_col="participant")
    for person, row in table.iterrows():
        trials = data[str(person)]
        levels = trials.columns.get(reference.condition, np.zeros(len(trials)))
        score = model.likelihood(trials, np.unique(levels, return_inverse=True)[1])
        x = [row[names.split()].to_numpy(float) for names in reference.names]
        table.loc[person, ["ours", "n_choices"]] = -score([x]).sum(), trials.choices
    # Six significant digits were kept.
    table["rounding"] = 10 ** (np.floor(np.log10(table["nll"])) - 5) / 2
    table["gap"] = ((table["ours"] - table["nll"]).abs() - table["rounding"]).clip(0)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(REFERENCES))
    parser.add_argument("--fit", action="store_true")
    given = parser.parse_args()
    for name in given.names:
        reference, total, line = REFERENCES[name], THREE_ARMS_NLL, f"{name:15}"
        if reference.names:
            table = at_reference(name, given.folder)
            total = table["nll"].sum()
            line += f" largest gap {table['gap'].max():.1e} in {len(table)} people;"
        if given.fit:
            path, began = given.folder / reference.folder / "trials.csv", time.process_time()
            data = wv.fit.read(path, EXAMPLES / f"{name}.toml")
            first = next(iter(chosen_models(None, data)))
            ours = (
                wv.fit.estimate(data, first, method="ml", holdout=0, threads=1).table["nll"].sum()
            )
            line += f" NLL {ours:.2f} against {total:.2f} ({ours / total - 1:+.3%})"
            line += f" in {time.process_time() - began:.0f} s"
        print(line, flush=True)


if __name__ == "__main__":
    main()
