"""The pip route: run the CMake project that colcon runs, and pack the messages that it makes."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

NAME = "facade_parsing_ros"
HERE = Path(__file__).resolve().parent


def ros_prefix():
    """Return the folder with the ROS wheels' share/ and lib/, or None where there are none."""
    for wheel in importlib.metadata.distributions(name="ros-ament-cmake"):
        return Path(wheel.locate_file("")).resolve().parents[2]
    return None


def can_generate_messages():
    headers = Path(sysconfig.get_path("include"), "Python.h")
    return ros_prefix() and shutil.which(os.environ.get("CXX", "c++")) and headers.exists()


class BuildMessages(build_ext):
    def run(self):
        stage = self._run_cmake(Path(self.build_temp).resolve())
        built = next(stage.glob(f"lib/python*/site-packages/{NAME}"))
        package = (HERE if self.editable_mode else Path(self.build_lib)) / NAME
        unneeded = shutil.ignore_patterns("*.c", "__pycache__")
        shutil.copytree(built / "msg", package / "msg", dirs_exist_ok=True, ignore=unneeded)
        for library in built.glob("*.so"):
            self.copy_file(str(library), str(package))

        # These land under the environment's prefix, where ROS looks for libraries and packages.
        patterns = ("lib/*.so", f"lib/{NAME}/*", "share/**/*")
        self.distribution.data_files[:] = [
            (str(file.parent.relative_to(stage)), [os.path.relpath(file)])
            for pattern in patterns
            for file in stage.glob(pattern)
            if file.is_file()
        ]
        if self.editable_mode:  # setuptools leaves data files out of editable wheels
            self.run_command("install_data")

    def _run_cmake(self, build):
        shutil.rmtree(build, ignore_errors=True)  # its cache names a build environment that is gone
        stage, prefix = build / "stage", str(ros_prefix())
        options = {
            "BUILD_TESTING": "OFF",
            "CMAKE_BUILD_TYPE": "Release",
            "CMAKE_INSTALL_PREFIX": stage,
            "Python3_EXECUTABLE": sys.executable,
            # A wheel does not know where it will be installed.
            "RUN_WITH": '$(dirname "$0")/../../bin/python3',
        }
        configure = ["-S", HERE, "-B", build, "-GNinja"]
        configure += [f"-D{name}={value}" for name, value in options.items()]
        environment = dict(os.environ, AMENT_PREFIX_PATH=prefix, CMAKE_PREFIX_PATH=prefix)
        for arguments in (configure, ["--build", build, "--target", "install"]):
            subprocess.run(["cmake", *map(str, arguments)], env=environment, check=True)
        return stage

    def get_outputs(self):
        return []

    def get_output_mapping(self):
        return {}


if can_generate_messages():
    setup(
        ext_modules=[Extension("messages", [])],
        cmdclass={"build_ext": BuildMessages},
        data_files=[(f"share/{NAME}", ["package.xml"])],  # if empty, install_data would not run
    )
else:
    print("No ROS wheels, C++ compiler or Python headers: installing without the ROS messages.")
    setup()
