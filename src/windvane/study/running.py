"""Running a study in chunks that outlive the process, and joining them into its tables."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from windvane import report
from windvane._files import PathLike, atomically
from windvane._results import CHUNKS, REPORT, Results, claim
from windvane._running import Workers
from windvane.errors import ModelWarning
from windvane.simulation import Simulation, notices_of
from windvane.study.glimpses import save_glimpses
from windvane.study.reading import Study, read_study
from windvane.study.summary import Tally, label_table, summarise

CHUNK_TRIALS = 50_000  # at most, unless one episode is longer
LEAST_CHUNKS = 48  # in a study, so that threads and workers all get some


def run(
    path: PathLike,
    out: PathLike,
    *,
    threads: int | None = None,
    client: Any = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Run or resume the study in a file, as `windvane run` does, and return its summary.

    Args:
        path: The study file.
        out: The folder for `report.html`, `summary.csv` and `trials.parquet`.
        threads: Local threads. By default one per processor.
        client: A `distributed.Client`, to run on its cluster instead.
        overwrite: Replace the results that are in the folder.
    """
    return run_study(read_study(path), out, Workers(threads, client), overwrite).table("summary")


def run_study(study: Study, out: PathLike, workers: Workers, overwrite: bool) -> Results:
    """A user's study from start to report."""

    def work(results: Results) -> None:
        run_into(results, study, workers)
        workers.announce("Recording an episode")
        save_glimpses(results, study)

    return produce(out, "study", study.settings, work, workers, overwrite)


def produce(
    out: PathLike,
    kind: str,
    settings: Mapping[str, Any],
    work: Callable[[Results], None],
    workers: Workers,
    overwrite: bool,
) -> Results:
    """Claim a folder, do the work unless it is done, and have `report/<kind>.py` report on it."""
    files = ["summary.csv", "trials.parquet"]
    with claim(out, kind, settings, overwrite=overwrite, files=files) as results:
        if results.finished:
            workers.announce("These results are already there, and stay as they are")
        else:
            work(results)
        results.finish()
        if not (results.path / REPORT).exists():
            workers.announce("Drawing the report")
            report.write(results.path)
    return results


def run_into(
    results: Results, study: Study, workers: Workers, name: str = "", *, csv: bool = True
) -> pd.DataFrame:
    """Run a study into a claimed folder, and return its summary.

    Without a `name` it writes `summary.csv` and `trials.parquet`, and keeps the tables `summary`,
    `episodes`, `curves` and `steps` and the note `study`. With one it keeps no trials, writes
    `<name>.csv`, and keeps `<name>`, `<name>_episodes` and so on. `csv` False writes no CSV.
    """
    chunks = _chunks(study, results.path / CHUNKS / (name or "main"))
    waiting = [chunk for chunk in chunks if not chunk[0].exists()]
    jobs = [(study.simulations[condition], episodes) for _, condition, episodes in waiting]
    label = f"Simulating: {name.replace('_', ' ')}" if name else "Simulating"
    for position, table in workers.map(_simulate, jobs, label, len(chunks) - len(waiting)):
        with atomically(waiting[position][0]) as temporary:
            pq.write_table(table, temporary, use_dictionary=False)
    workers.announce("Summarising")
    tallies = [Tally(list(each.columns), each.trials, study.measure) for each in study.simulations]
    notices = set()
    for path, condition, _ in chunks:
        trials = pq.ParquetFile(path).read().to_pandas()
        tallies[condition].add(trials)
        notices |= set(notices_of(trials))
    for notice in notices:
        warnings.warn(notice, ModelWarning, stacklevel=2)
    if not name:
        _join(chunks, study, results.own("trials.parquet"))
    tables = summarise(study, tallies)
    summary = tables.pop("summary")
    results.save_table(name or "summary", summary, csv=csv)
    for key, table in tables.items():
        results.save_table(f"{name}_{key}".lstrip("_"), table)
    about = {
        "title": study.title,
        "measure": study.measure,
        "columns": list(study.conditions[0].labels),
        "baseline": list(study.baselines),
        "episodes": study.episodes,
        "seed": study.seed,
    }
    results.save_note(f"{name}_study".lstrip("_"), about)
    return summary


Chunk = tuple[Path, int, range]  # its file, its condition and its episodes


def _chunks(study: Study, folder: Path) -> list[Chunk]:
    """They depend on the study alone, so that a run can resume with other threads or workers."""
    chunks = []
    share = -(-study.episodes // -(-LEAST_CHUNKS // len(study.conditions)))
    for condition, simulation in enumerate(study.simulations):
        size = max(1, min(share, CHUNK_TRIALS // simulation.trials))
        for first in range(0, study.episodes, size):
            episodes = range(first, min(first + size, study.episodes))
            chunks.append((folder / f"{condition}-{first}.parquet", condition, episodes))
    return chunks


def _simulate(job: tuple[Simulation, range]) -> pa.Table:
    simulation, episodes = job
    trials = simulation.run(episodes.start, len(episodes), threads=1).trials
    return pa.Table.from_pandas(trials, preserve_index=False).replace_schema_metadata()


def _join(chunks: list[Chunk], study: Study, destination: Path) -> None:
    """Write the chunks as one table, led by the conditions' labels. A missing measure is null."""
    labels = pa.Table.from_pandas(label_table(study), preserve_index=False)
    types: dict[str, Any] = {field.name: field.type for field in labels.schema}
    for path in {condition: path for path, condition, _ in chunks}.values():
        for field in pq.read_schema(path):
            kind = pa.string() if pa.types.is_dictionary(field.type) else field.type
            types[field.name] = kind if types.get(field.name, kind) == kind else pa.float64()
    schema = pa.schema(types)
    with atomically(destination) as temporary, pq.ParquetWriter(temporary, schema) as writer:
        for path, condition, _ in chunks:
            trials = pq.ParquetFile(path).read()
            rows = np.full(len(trials), condition)
            columns = {name: labels[name].take(rows) for name in labels.column_names}
            columns |= dict(zip(trials.column_names, trials.columns, strict=True))
            blank = pa.nulls(len(trials))
            writer.write_table(
                pa.table([columns.get(n, blank).cast(t) for n, t in types.items()], schema=schema)
            )
