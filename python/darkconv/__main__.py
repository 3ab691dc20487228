"""The `darkconv` command of an installed package: the native one, told which Python has the package."""

import os
import signal
import sys

COMMAND = os.path.join(os.path.dirname(__file__), "native", "darkconv")


def main() -> None:
    os.environ.setdefault("DARKCONV_PYTHON", sys.executable)
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(COMMAND, [COMMAND, *sys.argv[1:]])


if __name__ == "__main__":
    main()
