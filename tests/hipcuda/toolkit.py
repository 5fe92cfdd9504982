"""The kernel's PTX, and the public headers beside CUDA's.

Usage: toolkit.py HIP_INCLUDE_DIR NVCC CUDA_INCLUDE_DIR [unittest arguments]
"""

import hashlib
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HIP_INCLUDE, NVCC, CUDA_INCLUDE = map(Path, sys.argv[1:4])
PTX = ROOT / "hip/cuda/copy_kernel.ptx"
# What pkg-config gives.
FLAGS = [f"-I{ROOT}/include", "-D__HIP_PLATFORM_AMD__"]
FLAGS += [] if HIP_INCLUDE == Path("/usr/include") else [f"-I{HIP_INCLUDE}"]

CUDA = "#include <cuda.h>\n#include <cuda_runtime.h>\n"
USE = """
int use(hipFileHandle_t file, void *memory, size_t *size, hoff_t *at, ssize_t *result);
int use(hipFileHandle_t file, void *memory, size_t *size, hoff_t *at, ssize_t *result)
{
    cudaStream_t stream;
    dim3 grid;
    grid.x = (unsigned)make_int2(1, 2).y;
    if (cudaStreamCreate(&stream) != cudaSuccess || hipSetDevice(0) != hipSuccess)
        return (int)grid.x;
    return (int)hipFileReadAsync(file, memory, size, at, at, result, (hipStream_t)stream).err;
}
"""
KERNEL = """
__global__ void scale(float4 *data) { __shared__ float by; by = 2; data[threadIdx.x].x *= by; }
hipError_t launch(hipfile::Stream &stream, float4 *data)
{
    scale<<<dim3(1), dim3(32), 0, (cudaStream_t)stream.native()>>>(data);
    hipLaunchKernelGGL(scale, dim3(1), dim3(32), 0, stream.native(), data);
    return hipGetLastError();
}
"""


def includes(*patterns):
    names = [str(path.relative_to(ROOT / "include"))
             for pattern in patterns for path in sorted((ROOT / "include").glob(pattern))]
    return [f"#include <{name}>\n" for name in names if "mpi" not in name]


C_HEADERS = [line for line in includes("*.h", "sluice/*.h") if "kernel" not in line]
CPP_HEADERS = includes("*.hpp")
needs_toolkit = unittest.skipUnless(NVCC.exists() and CUDA_INCLUDE.exists(), "no CUDA toolkit")


class Toolkit(unittest.TestCase):
    def assert_quiet(self, command, source=""):
        done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
        self.assertEqual((done.returncode, done.stderr[:2000]), (0, ""), source)

    def test_the_ptx_was_made_from_todays_kernel(self):
        digest = hashlib.sha256((ROOT / "device/copy_kernel.hip").read_bytes()).hexdigest()
        self.assertTrue(digest in PTX.read_text(), "run scripts/update-ptx")

    @needs_toolkit
    def test_the_ptx_assembles(self):
        self.assert_quiet([NVCC.resolve().with_name("ptxas"), "-arch=sm_90", PTX, "-o", "/dev/null"])

    def host_compile(self, language, standard, source):
        self.assert_quiet(["gcc", "-x", language, f"-std={standard}", "-fsyntax-only", "-Wall",
                           "-Wextra", *FLAGS, "-isystem", CUDA_INCLUDE, "-"], source)

    @needs_toolkit
    def test_each_c_header_goes_before_or_after_cudas(self):
        for header in C_HEADERS:
            for start in (header + CUDA, CUDA + header):
                self.host_compile("c", "gnu11", start + "#include <hipfile.h>\n" + USE)

    @needs_toolkit
    def test_the_cpp_headers_go_before_or_after_cudas(self):
        ours = "".join(CPP_HEADERS + includes("*.h", "sluice/*.h"))
        for start in (ours + CUDA, CUDA + ours):
            self.host_compile("c++", "c++17", start + USE)

    @needs_toolkit
    def test_nvcc_takes_them_all_beside_a_kernel(self):
        with tempfile.NamedTemporaryFile("w", suffix=".cu") as source:
            source.write("".join(includes("*.h", "sluice/*.h") + CPP_HEADERS) + USE + KERNEL)
            source.flush()
            self.assert_quiet([NVCC, "-std=c++17", *FLAGS, "-c", source.name, "-o", "/dev/null"])


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], "-v", *sys.argv[4:]])
