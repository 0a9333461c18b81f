"""The cost of the two inner loops, and whether they were compiled to vector instructions.

To check the AVX2 build, set NUMBA_CPU_NAME=haswell and NUMBA_CPU_FEATURES=+avx2,+fma.
"""

import os
import re
import tempfile

import numpy as np
from common import best_time, generated


def vector_width(function, instruction):
    assembly = function.inspect_asm(function.signatures[0])
    registers = set(re.findall(rf"\b{instruction}\w*\s.*%([xyz])mm", assembly))
    return {"x": 128, "y": 256, "z": 512}[max(registers)] if registers else 0


def main():
    from svrtune._utils.resources import working
    from svrtune.kernels import gram
    from svrtune.kernels import table as kernels
    from svrtune.kernels.points import Points
    from svrtune.solver import working_set

    X, y = generated(8192)
    points, kernel = Points.of(X), kernels.Kernel("rbf", 0.05)
    with working(1) as resources:
        for rows in (points, points.single):
            gram.weighted_sum(kernel, rows, rows, y, resources)
            seconds = best_time(gram.weighted_sum, kernel, rows, rows, y, resources, seconds=1)[1]
            print(f"one RBF value in {rows.X.dtype}: {seconds / len(y) ** 2 * 1e9:.2f} ns")
        for m in (128, 512, 1024):
            K, rows, done = (
                gram.block(kernel, points[:m], resources).values,
                np.arange(m, dtype=np.uint32),
                np.ones(m, bool),
            )

            def iterate(m=m, K=K, rows=rows, done=done):
                state, coef = np.zeros((5, m), np.float32), np.zeros((5, m))
                state[0], state[3], coef[1] = y[:m], K.diagonal(), 1e9
                return working_set._iterate((K, rows, K, done, state, coef), 0.0, 0.0, 20_000)

            iterate()
            steps, seconds = best_time(iterate)
            print(f"one SMO iteration on {m} rows: {seconds / steps * 1e9:.0f} ns")
    print(f"SMO's arg-max uses {vector_width(working_set._iterate, 'vpmaxsd')}-bit vectors")
    print(f"the kernel formula uses {vector_width(kernels.evaluate, 'vfmadd[0-9]+pd')}-bit vectors")


if __name__ == "__main__":
    # Cached code has no assembly.
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        main()
