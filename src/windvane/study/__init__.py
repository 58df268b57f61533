"""Studies: a world, an agent and values to cross, written in a TOML file."""

from windvane.study.running import run

__all__ = ["run"]
