"""Makes `import darkconv` find the package of this build, here and in the processes that the tests start."""

import os
import sys
import tempfile
from pathlib import Path

from staging import stage

folder = tempfile.TemporaryDirectory(prefix="darkconv-package-")
stage(Path(folder.name))
sys.path.insert(0, folder.name)
os.environ["PYTHONPATH"] = folder.name
os.environ["DARKCONV_PYTHON"] = sys.executable
