"""Three published findings, asked again of the same people.

    python -m benchmarks.findings FOLDER_OF_DATA_SETS [DRAWS [SET ...]]

Each set is a folder with trials.csv and participants.csv. Reports go to results/findings.
"""

import sys
import warnings
from pathlib import Path

import windvane as wv

# The task, where learning restarts, the model, and the formula.
QUESTIONS = {
    "igt_ahn2014": ("gambling", "never", "pvl-delta", "group"),
    "twostep_nussenbaum2020": ("two-step", "never", "hybrid7", "age"),
    "gonogo_raab2024": ("go-no-go", "block", "pavlovian", "controllable * (age + I(age**2))"),
}
QUANTITIES = {"hybrid7": {"model_based": "beta_1 * weight", "stickiness": "beta_1 * perseveration"}}


def main(folder: str, draws: str = "10000", *sets: str) -> None:
    warnings.simplefilter("ignore")  # the notes are printed
    for name in sets or QUESTIONS:
        task, restart, model, formula = QUESTIONS[name]
        data = wv.fit.read(Path(folder, name, "trials.csv"), task, restart=restart)
        people, out = Path(folder, name, "participants.csv"), Path("results", "findings", name)
        options = {"covariates": people, "formula": formula, "draws": int(draws), "holdout": 0}
        options["quantities"] = QUANTITIES.get(model)
        fits = wv.fit.estimate(data, model, method="hierarchical", starts=4, out=out, **options)
        wv.report.write(out)
        shown = ["parameter", "term", "mean", "low", "high", "credible_jointly", "converged"]
        print(name, fits.effects[shown].round(3).to_string(), *fits.notes, sep="\n", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
