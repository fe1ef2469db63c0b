"""The process that drives Ray. It lives until the launcher hangs up or dies."""

import gc
import os
import queue
import shutil
import socket
import sys
import threading
from pathlib import Path

from dctppdc.errors import InputError
from dctppdc.tune.messages import Channel, Setup, end_session


def _listen(channel: Channel, inbox: queue.Queue, scratch: Path) -> None:
    while (message := channel.receive()) is not None:
        inbox.put(message)
        del message
    end_session(os.getpid())
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


def main() -> None:
    channel, scratch = Channel(socket.socket(fileno=int(sys.argv[1]))), Path(sys.argv[2])
    channel.socket.set_inheritable(False)
    inbox: queue.Queue = queue.Queue()
    listener = threading.Thread(target=_listen, args=(channel, inbox, scratch))
    listener.start()
    try:
        gc.disable()  # Ray's imports make many objects and little garbage
        from dctppdc.tune.connect import connect

        setup: Setup = inbox.get()
        connect(setup, scratch)
        from dctppdc.tune import tuning

        gc.freeze()
        gc.enable()
        tuning.run(setup, channel, inbox, scratch)
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        lines = str(error).strip().splitlines() or [type(error).__name__]
        channel.send(error if isinstance(error, InputError) else f"Ray failed: {lines[-1]}")
    listener.join()


if __name__ == "__main__":
    main()
