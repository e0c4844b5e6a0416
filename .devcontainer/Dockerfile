# Debian with one CUDA toolkit from conda-forge. ci/test installs everything else into the checkout.
FROM mambaorg/micromamba:2.3.2-debian12-slim

USER root
RUN apt-get update \
 && apt-get install --yes --no-install-recommends \
      ca-certificates ccache cmake g++ gdb git graphviz make ninja-build pkg-config python3 python3-venv \
 && rm -rf /var/lib/apt/lists/*

ARG CUDA_RELEASE
# clang-tidy reads a cuRAND header whenever it parses a .cu file.
RUN micromamba create --yes --prefix /opt/cuda --override-channels --channel conda-forge \
      "cuda-version=${CUDA_RELEASE}" cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static libcurand-dev \
 && micromamba clean --all --yes

ENV CUDACXX=/opt/cuda/bin/nvcc \
    CUDA_EVENTS_BUILD=build/cuda-${CUDA_RELEASE} \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER $MAMBA_USER
