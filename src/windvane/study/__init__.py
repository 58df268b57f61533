"""Studies: a world, an agent and values to cross, written in a TOML file."""

from windvane.study.running import run, simulate

__all__ = ["run", "simulate"]
