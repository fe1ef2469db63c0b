"""Runs beside a worker's raylet, and ends that raylet's children once it has ended.

After `ray down` Ray's agents would stay for a minute, trying to tell the head of their loss.
"""

import os
from contextlib import suppress

import psutil

if __name__ == "__main__":
    raylets = [
        process
        for process in psutil.process_iter(["name", "uids"])
        if process.info["name"] == "raylet" and process.info["uids"].real == os.getuid()
    ]
    children = [child for raylet in raylets for child in raylet.children()]
    psutil.wait_procs(raylets)
    for child in children:
        with suppress(psutil.Error):  # psutil also refuses a process id that was reused
            child.kill()
