"""Lays the package out as a wheel does, from the sources and a build folder."""

import subprocess
import sys

from helpers import BUILD, SOURCE


def stage(folder):
    package = folder / "darkconv"
    (package / "native").mkdir(parents=True)
    for source in (SOURCE / "python" / "darkconv").iterdir():
        if source.name != "__pycache__":
            (package / source.name).symlink_to(source)
    for name in "darkconv", "libdarkconv.so":
        (package / "native" / name).symlink_to(BUILD / name)
    command = [sys.executable, SOURCE / "python" / "declare.py", "cc", package / "_declarations.py"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
