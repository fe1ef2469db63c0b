"""The process that drives Ray. It lives until the launcher closes the connection or dies.

Ray and Tune are imported inside `main`, so that the data arrives while they load.
"""

import gc
import os
import pickle
import queue
import shutil
import sys
import threading
import traceback
from multiprocessing.connection import Connection
from pathlib import Path

from dctppdc.errors import InputError
from dctppdc.tune.engine import end_session


def _listen(launcher: Connection, inbox: queue.Queue, scratch: Path) -> None:
    """Queue the setup, the data and then each message. End Ray when the launcher has gone."""
    try:
        inbox.put(launcher.recv())
        inbox.put(pickle.load(sys.stdin.buffer))
        while True:
            inbox.put(launcher.recv())
    finally:
        end_session(os.getpid())
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)


def main() -> None:
    launcher, scratch = Connection(int(sys.argv[1])), Path(sys.argv[2])
    os.set_inheritable(launcher.fileno(), False)
    inbox: queue.Queue = queue.Queue()
    listener = threading.Thread(target=_listen, args=(launcher, inbox, scratch))
    listener.start()
    try:
        gc.disable()  # Ray's imports make many objects and little garbage
        from dctppdc.tune.connect import connect

        setup = inbox.get()
        connect(setup, scratch)
        from dctppdc.tune import tuning

        gc.freeze()
        gc.enable()
        tuning.run(setup, inbox, launcher.send, scratch)
    except Exception as error:
        traceback.print_exc()
        lines = str(error).strip().splitlines() or [type(error).__name__]
        launcher.send(error if isinstance(error, InputError) else f"Ray failed: {lines[-1]}")
    listener.join()


if __name__ == "__main__":
    main()
