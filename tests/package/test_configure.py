"""Configuring goes on without CUDA where nvcc cannot compile, and says why."""

import subprocess

from conftest import ROOT

REFUSAL = "unsupported GNU version! gcc versions later than 13 are not supported!"


def make_toolkit(folder, nvcc):
    for name in "bin", "include":
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "include/cuda.h").write_text("#define CUDA_VERSION 12040\n")
    (folder / "include/cupti.h").touch()
    (folder / "bin/nvcc").write_text(f"#!/bin/sh\n{nvcc}\n")
    (folder / "bin/nvcc").chmod(0o755)


def test_an_nvcc_that_refuses_the_compiler_leaves_out_the_gpu_until_it_is_repaired(tmp_path):
    toolkit, build = tmp_path / "cuda", tmp_path / "build"

    def configure():
        options = [f"-DCUDAToolkit_ROOT={toolkit}", "-DSOFRITO_TESTS=OFF"]
        done = subprocess.run(
            ["cmake", "-S", ROOT, "-B", build, *options], capture_output=True, text=True, check=True
        )
        return " ".join(done.stderr.split()), (build / "compile_commands.json").read_text()

    make_toolkit(toolkit, f"echo '{REFUSAL}' >&2; exit 1")
    warnings, sources = configure()
    assert "building without the GPU backend" in warnings and REFUSAL in warnings
    assert "without_cuda.c" in sources and "cuda/driver.c" not in sources

    make_toolkit(toolkit, "exit 0")
    warnings, sources = configure()
    assert not warnings
    assert "without_cuda.c" not in sources and "cuda/driver.c" in sources
