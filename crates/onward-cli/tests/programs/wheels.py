"""Uses libraries that bring an OpenMP runtime. `fit` prints results, and `pools` tries threads."""

import hashlib
import multiprocessing
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads
from threadpoolctl import threadpool_limits

POINTS = np.random.default_rng(0).normal(size=(4000, 16))
TARGET = POINTS[:, 0] * POINTS[:, 1] + POINTS[:, 2]


def digest(values: object) -> str:
    """Return a hash of every bit of an array."""
    return hashlib.sha256(np.ascontiguousarray(values).tobytes()).hexdigest()


def clusters(_: object = None) -> str:
    """Return the hash of the labels. The centres depend on the order in which threads add up."""
    return digest(KMeans(8, n_init=1, max_iter=10, random_state=0).fit(POINTS).labels_)


def fit() -> None:
    """Print the hash of each library's result, then the runtimes that are mapped."""
    import faiss
    import lightgbm
    import xgboost

    print("KMeans", clusters())
    models: list[Any] = [
        HistGradientBoostingRegressor(max_iter=10, random_state=0),
        xgboost.XGBRegressor(n_estimators=10),
        lightgbm.LGBMRegressor(
            n_estimators=10, deterministic=True, force_col_wise=True, verbose=-1
        ),
    ]
    for model in models:
        print(type(model).__name__, digest(model.fit(POINTS, TARGET).predict(POINTS)))
    vectors = POINTS.astype("float32")
    index = faiss.IndexIVFFlat(faiss.IndexFlatL2(16), 16, 32)
    index.train(vectors)
    index.add(vectors)
    print("faiss", digest(index.search(vectors[:500], 5)[1]))

    maps = Path("/proc/self/maps").read_text()
    print("runtimes:", *sorted(set(re.findall(r"/(lib[gi]?omp[^/\n]*)$", maps, re.MULTILINE))))


def pools() -> None:
    """Limit the threads, then fork after a fit, which leaves libgomp's children hanging."""
    before = _openmp_effective_n_threads()
    with threadpool_limits(1, user_api="openmp"):
        limited = _openmp_effective_n_threads()
    print(f"threads: {before}, limited to {limited}, then {_openmp_effective_n_threads()}")

    expected = clusters()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print("children agree:", [labels == expected for labels in pool.map(clusters, range(2))])


if __name__ == "__main__":
    {"fit": fit, "pools": pools}[sys.argv[1]]()
