"""The installed command. It stands apart from the package, so that it starts without importing NumPy."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "libreyolo_cpp", "bin", "libreyolo")
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(program, [program, *sys.argv[1:]])
