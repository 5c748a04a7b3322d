"""Adds to the build what setup.cfg cannot declare: the .pth file, the configs and the examples."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithHook(build_py):
    def run(self) -> None:
        super().run()
        if self.editable_mode:
            destination = Path(self.get_finalized_command("install").install_lib)
        else:
            destination = Path(self.build_lib)
            for folder in ("training_config", "examples"):
                shutil.copytree(folder, destination / "allennlp_kd" / folder, dirs_exist_ok=True)
        destination.mkdir(parents=True, exist_ok=True)
        shutil.copy("allennlp_kd.pth", destination)


setup(cmdclass={"build_py": BuildWithHook})
