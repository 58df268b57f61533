"""Beside pymdp, with AVX2 alone on both sides"""

import os
from unittest import mock

from benchmarks import against_pymdp
from benchmarks.common import Row, on_one_processor

_AVX2 = {"NUMBA_CPU_NAME": "x86-64-v3", "XLA_FLAGS": "--xla_cpu_max_isa=AVX2"}


def _rows() -> list[Row]:
    return list(against_pymdp.simulations())


def measure() -> list[Row]:
    with mock.patch.dict(os.environ, _AVX2):
        return on_one_processor(_rows)
