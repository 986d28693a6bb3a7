from pathlib import Path

from spack.package import conflicts, depends_on, license, variant, version, when
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage


class Umnest(CMakePackage, CudaPackage):
    """Gives nested arrays and linked structures pointers that work on both the host and the GPU."""

    # The checkout that holds this recipe. A copy that is kept elsewhere must name a URL.
    git = Path(__file__).resolve().parents[5].as_uri()

    license("MIT")

    version("main", branch="main")

    variant("shared", default=True, description="Build shared libraries")
    variant("cuda", default=True, description="Use GPUs, and not host memory alone")
    variant("managed", default=True, when="+cuda", description="Build the managed memory kind")
    variant("kernels", default=True, description="Build the kernels library")
    variant("programs", default=True, description="Install the programs")
    variant("shapes", default=False, description="Install the generator, which needs LLVM")

    requires_linux = "umnest needs Linux"
    conflicts("platform=darwin", msg=requires_linux)
    conflicts("platform=windows", msg=requires_linux)

    depends_on("c", type="build")
    depends_on("cxx", type="build", when="+cuda")
    depends_on("cmake@3.25:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("hwloc@2.4:")
    depends_on("xxhash@0.8:")
    depends_on("cuda@12:", when="+cuda")
    depends_on("llvm@14: +clang", when="+shapes")
    with when("+programs"):
        depends_on("python@3.9: +sqlite3", type="run")
        depends_on("py-matplotlib@3.6:", type="run")
        depends_on("libarchive", when="+kernels")
        depends_on("zlib-api", when="+kernels")

    def cmake_args(self) -> list[str]:
        arguments = [
            self.define_from_variant("BUILD_SHARED_LIBS", "shared"),
            self.define_from_variant("UMNEST_CUDA", "cuda"),
            self.define_from_variant("UMNEST_KERNELS", "kernels"),
            self.define_from_variant("UMNEST_PROGRAMS", "programs"),
            self.define_from_variant("UMNEST_SHAPES", "shapes"),
            self.define("UMNEST_MANAGED", self.spec.satisfies("+managed")),
            self.define("UMNEST_TESTS", False),
        ]
        if self.spec.satisfies("+cuda"):
            arguments.append(self.define("CUDAToolkit_ROOT", self.spec["cuda"].prefix))
            if not self.spec.satisfies("cuda_arch=none"):
                architectures = self.spec.variants["cuda_arch"].value
                arguments.append(self.define("CMAKE_CUDA_ARCHITECTURES", architectures))
        return arguments
