"""Lets pip build the Python package's extension module with CMake.

TMD_BUILD_DIR may name a finished CMake build of this checkout, to take the module from there.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).absolute().parent
WORK = ROOT / "build/pip"
MODULE = "python/tmd/_native.abi3.so"


class BuildWithCMake(build_ext):
    def build_extension(self, extension: Extension) -> None:
        finished = os.environ.get("TMD_BUILD_DIR")
        module = (Path(finished) if finished else self.compile()) / MODULE
        place = Path(self.get_ext_fullpath(extension.name))
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(module, place)

    def compile(self) -> Path:
        folder = Path(self.build_temp)
        settings = [
            "-DCMAKE_BUILD_TYPE=Release",
            "-DCMAKE_UNITY_BUILD=ON",
            "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0",
            f"-DPython3_ROOT_DIR={sys.base_prefix}",
        ]
        subprocess.check_call(
            ["cmake", "-S", ROOT / "client/python/wheel", "-B", folder, *settings]
        )
        jobs = str(len(os.sched_getaffinity(0)))
        subprocess.check_call(["cmake", "--build", folder, "--target", "tmd_python", "-j", jobs])
        return folder / "tmd"


WORK.mkdir(parents=True, exist_ok=True)
setup(
    version=re.findall(r"project\(tmd VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0],
    ext_modules=[Extension("tmd._native", [], py_limited_api=True)],
    cmdclass={"build_ext": BuildWithCMake},
    options={
        "build": {"build_base": str(WORK)},
        "egg_info": {"egg_base": str(WORK.relative_to(ROOT))},
        "bdist_wheel": {"py_limited_api": "cp311"},
    },
)
