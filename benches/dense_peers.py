"""One peer on a run's embeddings, in a process of its own. Prints its seconds.

usage: python benches/dense_peers.py product|numpy|faiss RUN
"""

import sys
import timeit
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

SIDE = 4096
TOP = 10
BLOCK = 512


def embeddings(path: Path) -> Any:
    column = pq.read_table(path, columns=["embedding"])["embedding"].combine_chunks()
    return column.flatten().to_numpy().reshape(len(column), -1)


def by_numpy(students: Any, colleges: Any) -> None:
    for start in range(0, len(students), BLOCK):
        scores = students[start : start + BLOCK] @ colleges.T
        best = np.argpartition(scores, -TOP)[:, -TOP:]
        np.take_along_axis(best, np.take_along_axis(-scores, best, 1).argsort(), 1)


def by_faiss(students: Any, colleges: Any) -> None:
    import faiss  # It brings a BLAS of its own, which the others should not load.

    index = faiss.IndexFlatIP(colleges.shape[1])
    index.add(colleges)
    index.search(students, TOP)


def main(peer: str, run: Path) -> float:
    if peer == "product":
        square = np.ones((SIDE, SIDE), np.float32)
        return min(timeit.repeat(lambda: square @ square, number=1, repeat=3))
    sides = [embeddings(run / "embeddings" / name) for name in ("students", "colleges.parquet")]
    search = {"numpy": by_numpy, "faiss": by_faiss}[peer]
    return min(timeit.repeat(lambda: search(*sides), number=1, repeat=3 if peer == "faiss" else 1))


if __name__ == "__main__":
    print(main(sys.argv[1], Path(sys.argv[2])))
