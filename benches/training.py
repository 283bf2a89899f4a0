"""Times the training of models from their PyPI wheels. It is run as harness.c is."""

import ctypes
import importlib
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

# Each row's module and class, and its settings. Small trees make many short parallel regions.
ROWS: dict[str, tuple[str, str, dict[str, int]]] = {
    "xgboost": ("xgboost", "XGBRegressor", {"n_estimators": 50}),
    "lightgbm": ("lightgbm", "LGBMRegressor", {"n_estimators": 50, "verbose": -1}),
    "scikit-learn": ("sklearn.ensemble", "HistGradientBoostingRegressor", {"max_iter": 50}),
}

# The share of the target's variance that each of the models explains, and more.
LEAST_SCORE = 0.9


def main(row: str, seconds: float) -> None:
    """Warm up, print the runtime's file, and for each line of input the nanoseconds for a fit."""
    module, name, settings = ROWS[row]
    model: Any = getattr(importlib.import_module(module), name)(**settings)
    points = np.random.default_rng(0).normal(size=(10_000, 20))
    target = points[:, 0] * points[:, 1] + points[:, 2:6].sum(axis=1)
    model.fit(points, target)
    print(runtime_file(), flush=True)
    for _ in sys.stdin:
        fits, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            model.fit(points, target)
            fits += 1
        if (score := model.score(points, target)) < LEAST_SCORE:
            sys.exit(f"wrong result: a score of {score}")
        print(elapsed * 1e9 / fits, flush=True)


def runtime_file() -> Path:
    """Return the path by which the process's runtime was loaded."""
    info = (ctypes.c_char_p * 4)()  # Dl_info, which starts with the path.
    ctypes.CDLL(None).dladdr(ctypes.CDLL("libgomp.so.1").omp_get_thread_num, info)
    return Path(os.fsdecode(info[0] or b""))


if __name__ == "__main__":
    if len(sys.argv) == 3:
        main(sys.argv[1], float(sys.argv[2]))
    else:
        print(*ROWS, sep="\n")
