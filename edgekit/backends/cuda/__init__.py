"""The GPU backend: CUDA kernels around a network executor. docs/cuda.md describes it."""
