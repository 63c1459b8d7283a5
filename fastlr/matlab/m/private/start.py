"""What start_server.m runs, so that the copy of fastlr which holds these .m files answers them.

``start.py start PARENT`` returns once ``start.py serve PARENT`` is running on its own.
"""

import gc
import os
import subprocess
import sys
from pathlib import Path


def start(parent: str) -> int:
    server = subprocess.Popen(
        [sys.executable, __file__, "serve", parent],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,  # out of reach of the terminal's Ctrl-C
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    for line in server.stdout or ():
        if line.rstrip().endswith(b"ready"):
            return 0
        sys.stderr.buffer.write(line)
    return server.wait() or 1


def serve(parent: str) -> None:
    gc.set_threshold(200_000)  # importing Numba makes many objects and no garbage
    root = str(Path(__file__).parents[4])
    if root not in sys.path:
        sys.path.insert(0, root)

    from fastlr.matlab.server import Server

    Server(Path(os.environ["FASTLR_CALL_FOLDER"]).absolute(), int(parent)).run()


if __name__ == "__main__":
    sys.exit({"start": start, "serve": serve}[sys.argv[1]](sys.argv[2]))
