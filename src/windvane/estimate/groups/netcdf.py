"""A group model's draws, as a file that ArviZ opens."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from windvane._files import atomically
from windvane.estimate.groups.population import Batch

# Each variable's group and name in ArviZ's schema, and its axes after the chain and the draw.
_VARIABLES = {
    "effect": ("posterior", "effect", ("parameter", "term")),
    "spread": ("posterior", "spread", ("parameter", "source")),
    "correlation": ("posterior", "correlation", ("pair",)),
    "share_guessing": ("posterior", "share_guessing", ()),
    "person": ("posterior", "person", ("participant", "parameter")),
    "log_likelihood": ("log_likelihood", "responses", ("participant",)),
}


def write_posterior(
    path: Path, model: str, draws: Mapping[str, Batch], labels: Mapping[str, Sequence[str]]
) -> None:
    """`labels` has the names along each axis."""
    import h5netcdf
    import h5py

    # HDF5 crashes if a write to disk fails, so the file is made in memory.
    with h5netcdf.File(image := io.BytesIO(), "w") as file:
        for key in (key for key in _VARIABLES if key in draws and draws[key].size):
            place, name, named = _VARIABLES[key]
            group = file[place] if place in file.groups else file.create_group(place)
            group.attrs.update(inference_library="windvane", model=model)
            for axis, size in zip(axes := ("chain", "draw", *named), draws[key].shape, strict=True):
                if axis not in group.dimensions:
                    group.dimensions[axis] = size
                    marks = np.array(labels[axis], object) if axis in named else np.arange(size)
                    kind = h5py.string_dtype() if axis in named else int
                    group.create_variable(axis, (axis,), kind)[:] = marks
            group.create_variable(name, axes, data=draws[key])
    with atomically(path) as temporary:
        temporary.write_bytes(image.getbuffer())


def read_posterior(path: Path) -> dict[str, Batch]:
    """The draws that `write_posterior` was given."""
    import h5netcdf

    with h5netcdf.File(path, "r") as file:
        return {
            key: file[place][name][:]
            for key, (place, name, _) in _VARIABLES.items()
            if place in file.groups and name in file[place].variables
        }
