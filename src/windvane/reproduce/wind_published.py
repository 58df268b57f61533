"""What Pancham (2021) reports in chapter 5. Arrivals are in 8 episodes of 128 trials."""

import pandas as pd

RULES = ("standard", "constant", "lstm", "rolling")
BUMPS = (1.0957, 1.0537, 1.1689, 0.8525)  # per trial, on map1 in wind, by rule
BEST_FIRST_ACTION = (0.5349, 0.5863, 0.5430, 0.6647)

# By (map, horizon, wind): arrivals, then the median and quartiles of steps, for each rule.
_MAIN: dict[tuple[str, int, str], list[tuple[float, ...]]] = {
    ("map1", 4, "calm"): [(1024, 4, 4, 4), (1024, 4, 4, 4), (1024, 4, 4, 4), (1024, 4, 4, 4)],
    ("map1", 4, "cyclic"): [(383, 6, 4, 11.75), (376, 5, 4, 11), (329, 5, 4, 14), (475, 5, 4, 9)],
    ("map2", 4, "calm"): [(512, 6, 6, 6), (500, 6, 6, 8), (452, 7, 6, 8), (512, 6, 6, 6)],
    ("map2", 4, "cyclic"): [(293, 9, 6, 16), (226, 11, 8, 19), (190, 11, 8, 21), (306, 9.5, 7, 13)],
    ("map1", 3, "calm"): [(512, 6, 4, 6), (508, 6, 4, 6), (509, 6, 4, 6), (512, 4, 4, 6)],
    ("map1", 3, "cyclic"): [(328, 6, 4, 10), (270, 8, 4, 11), (261, 7, 5, 13), (350, 6, 5, 9)],
    ("map2", 3, "calm"): [(500, 6, 6, 6), (361, 6, 6, 8), (351, 6, 6, 9), (502, 6, 6, 6)],
    ("map2", 3, "cyclic"): [
        (242, 9, 7, 13), (172, 10, 7, 18), (149, 11, 7, 19.25), (255, 9, 6.25, 13),
    ],
}  # fmt: skip
# The same for windows of 4 and 16.
_WINDOWS = {
    ("map1", 4, "calm"): [(1024, 4, 4, 4), (1024, 4, 4, 4)],
    ("map1", 4, "cyclic"): [(479, 5, 4, 9), (434, 6, 4, 10)],
    ("map2", 4, "calm"): [(512, 6, 6, 8), (512, 6, 6, 6)],
    ("map2", 4, "cyclic"): [(317, 10, 7, 14), (300, 9, 7, 14)],
}


def published() -> pd.DataFrame:
    """A row per published cell, labelled as the summary's are."""
    rows = [
        (*setting, rule, 8 if rule == "rolling" else None, *cell)
        for setting, cells in _MAIN.items()
        for rule, cell in zip(RULES, cells, strict=True)
    ]
    rows += [
        (*setting, "rolling", size, *cell)
        for setting, cells in _WINDOWS.items()
        for size, cell in zip((4, 16), cells, strict=True)
    ]
    labels = ["map", "horizon", "wind", "memory", "window"]
    figures = ["thesis_arrivals", "thesis_median", "thesis_q1", "thesis_q3"]
    return pd.DataFrame(rows, columns=[*labels, *figures]).astype({"window": "Int64"})
