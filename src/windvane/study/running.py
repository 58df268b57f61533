"""Running a study in chunks that outlive the process, and joining them into its tables."""

import contextlib
import itertools
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from windvane import report
from windvane._files import PathLike, atomically
from windvane._results import CHUNKS, REPORT, Results, claim
from windvane._running import Workers
from windvane._store import Format, Store
from windvane.errors import Error, ModelWarning, match, shown
from windvane.simulation import Run, Simulation, notices_of
from windvane.study.design import table
from windvane.study.reading import Study, read_study
from windvane.study.samples import save_samples
from windvane.study.summary import Tally, by_player, label_table, summarise

if TYPE_CHECKING:
    from distributed import Client

CHUNK_TRIALS = 50_000  # at most, unless one episode is longer
LEAST_CHUNKS = 48  # in a study, so that threads and workers all get some
_PARQUET: Format[pa.Table] = Format(
    "parquet",
    lambda table, path: pq.write_table(table, path, use_dictionary=False),
    lambda path: pq.ParquetFile(path).read(),
)


def run(
    path: PathLike,
    out: PathLike,
    *,
    threads: int | None = None,
    client: "Client | None" = None,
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


def simulate(
    path: PathLike,
    condition: Mapping[str, object] | None = None,
    *,
    threads: int | None = None,
    record: bool | Sequence[str] = False,
) -> Run:
    """One condition of a study as `windvane.simulate` returns it, to explain it or get its agents.

    Its episodes are those of the study's results. Nothing is written.

    Args:
        path: The study file.
        condition: A value for as many of the variants and swept settings as single it out.
        threads, record: As in `windvane.simulate`.
    """
    study = read_study(path)
    columns = study.conditions[0].labels
    wanted = {
        match("column", n, columns): v for n, v in table(condition or {}, "condition").items()
    }
    found = [n for n, each in enumerate(study.conditions) if wanted.items() <= each.labels.items()]
    if len(found) != 1:
        raise Error(
            f"{shown(wanted, 200)} fits {len(found):,} of the study's conditions. Name one, "
            f"such as {study.conditions[(found or [0])[0]].labels}."
        )
    return study.simulations[found[0]].run(0, study.episodes, threads=threads, record=record)


def run_study(study: Study, out: PathLike, workers: Workers, overwrite: bool) -> Results:
    """A user's study from start to report."""

    def work(results: Results) -> None:
        run_into(results, study, workers)
        workers.announce("Recording an episode")
        save_samples(results, study)

    return produce(out, "study", study.settings, work, workers, overwrite)


def produce(
    out: PathLike,
    kind: str,
    settings: Mapping[str, object],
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
    store = Store(workers, results.path / CHUNKS / (name or "main"))
    label = f"Simulating: {name.replace('_', ' ')}" if name else "Simulating"
    chunks = _chunks(study)
    jobs = {
        key: (study.simulations[number], episodes) for key, (number, episodes) in chunks.items()
    }
    finished = store.map(_simulate, jobs, label, _PARQUET)
    finished = itertools.chain([next(finished)], finished)  # the first comes once all are done
    workers.announce("Summarising")
    whole, study = study, by_player(study)
    tallies = [Tally(list(each.columns), each.trials, study.measure) for each in study.simulations]
    firsts = np.cumsum([0, *(len(each.players) for each in whole.simulations)])
    notices = set()
    with (
        contextlib.nullcontext()
        if name
        else _joining(whole, results.output_path("trials.parquet")) as add
    ):
        for key, chunk in finished:
            trials, number = chunk.to_pandas(), chunks[key][0]
            players = len(whole.simulations[number].players)
            for player in range(players):
                tallies[firsts[number] + player].add(trials[player::players])
            notices |= set(notices_of(trials))
            if add:
                add(chunk, number)
    for notice in notices:
        warnings.warn(notice, ModelWarning, stacklevel=2)
    tables = summarise(study, tallies)
    summary = tables.pop("summary")
    results.save_table(name or "summary", summary, csv=csv)
    for key, details in tables.items():
        results.save_table(f"{name}_{key}".lstrip("_"), details)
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


def _chunks(study: Study) -> dict[str, tuple[int, range]]:
    """By name, each one's condition and episodes.

    They depend on the study alone, so that a run can resume with other threads or workers.
    """
    chunks = {}
    share = -(-study.episodes // -(-LEAST_CHUNKS // len(study.conditions)))
    for condition, simulation in enumerate(study.simulations):
        size = max(1, min(share, CHUNK_TRIALS // (simulation.trials * len(simulation.players))))
        for first in range(0, study.episodes, size):
            episodes = range(first, min(first + size, study.episodes))
            chunks[f"{condition}-{first}"] = condition, episodes
    return chunks


def _simulate(job: tuple[Simulation, range]) -> pa.Table:
    simulation, episodes = job
    trials = simulation.run(episodes.start, len(episodes), threads=1).trials
    return pa.Table.from_pandas(trials, preserve_index=False).replace_schema_metadata()


@contextlib.contextmanager
def _joining(study: Study, destination: Path) -> Iterator[Callable[[pa.Table, int], None]]:
    """Write chunks as one table, led by their conditions' labels. A missing measure is null."""
    labels = pa.Table.from_pandas(label_table(study), preserve_index=False)
    types: dict[str, Any] = {field.name: field.type for field in labels.schema}
    for simulation in study.simulations:
        for field in pa.Schema.from_pandas(simulation.empty_table(), preserve_index=False):
            kind = pa.string() if pa.types.is_dictionary(field.type) else field.type
            types[field.name] = kind if types.get(field.name, kind) == kind else pa.float64()
    schema = pa.schema(types)

    def add(trials: pa.Table, condition: int) -> None:
        rows = np.full(len(trials), condition)
        columns = {name: labels[name].take(rows) for name in labels.column_names}
        columns |= dict(zip(trials.column_names, trials.columns, strict=True))
        blank = pa.nulls(len(trials))
        writer.write_table(
            pa.table([columns.get(n, blank).cast(t) for n, t in types.items()], schema=schema)
        )

    with atomically(destination) as temporary, pq.ParquetWriter(temporary, schema) as writer:
        yield add
