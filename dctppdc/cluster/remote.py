"""A sweep's copy on the head, and the jobs that add to it.

Records only grow, so two copies are the same sweep as long as one begins with the other.
"""

import hashlib
import json
import re
import shutil
import time
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

import dctppdc
from dctppdc.cluster import job, transfer
from dctppdc.cluster.head import Head, job_errors
from dctppdc.results.record import FILE, append_lines
from dctppdc.sweep.plan import Plan
from dctppdc.sweep.resume import foreign_files

if TYPE_CHECKING:
    from ray.job_submission import JobDetails

_STOP_POLL_SECONDS = 0.25
_NAME_IN_JOB_ID = 60  # characters; Ray names a log file after the id


def _lines(folder: Path) -> bytes:
    """The record's finished lines."""
    content = (folder / FILE).read_bytes() if (folder / FILE).is_file() else b""
    return content[: content.rfind(b"\n") + 1]


class Remote:
    def __init__(self, head: Head, plan: Plan, scratch: Path) -> None:
        self.head, self.plan, self.scratch = head, plan, scratch
        # The key goes into shell commands and rsync's paths, so it has only plain characters.
        plain = re.sub(r"[^A-Za-z0-9_]", "_", plan.name)
        self.key = f"{plain}-{hashlib.sha256(plan.name.encode()).hexdigest()[:8]}"
        self.folder = f".dctppdc/sweeps/{self.key}"
        self._make()

    def _make(self) -> None:
        inside = f"mkdir -p trials code && : >> {FILE}"
        self.head.run(f"umask 077 && mkdir -p {self.folder} && cd {self.folder} && {inside}")

    @job_errors()
    def last_job(self) -> "JobDetails | None":
        jobs = self.head.jobs.list_jobs()
        ours = [each for each in jobs if (each.metadata or {}).get("sweep") == self.key]
        return max(ours, key=lambda each: each.start_time or 0, default=None)

    @job_errors()
    def state(self, job_id: str) -> tuple["JobDetails", dict]:
        """The job, and its latest event of each kind."""
        details = self.head.jobs.get_job_info(job_id)
        events: dict = {}
        for line in self.head.jobs.get_job_logs(job_id).split("\n")[:-1]:
            if line.startswith(job.EVENT):
                events |= json.loads(line.removeprefix(job.EVENT))
        return details, events

    @job_errors()
    def stop(self, job_id: str) -> None:
        if self.head.jobs.stop_job(job_id):
            while not self.head.jobs.get_job_status(job_id).is_terminal():
                time.sleep(_STOP_POLL_SECONDS)

    def fetch(self) -> int | None:
        """Add the head's new entries to the results here, and return their size in bytes.

        Returns None, and changes nothing, if the two copies are not the same sweep.
        """
        self.head.download(f"{self.folder}/{FILE}", self.scratch)
        theirs, ours = _lines(self.scratch), _lines(self.plan.folder)
        if ours.startswith(theirs):
            return 0
        if not theirs.startswith(ours) or foreign_files(self.plan.folder):
            return None
        # The files come first, so that the record here never names one that is missing.
        self.plan.folder.mkdir(parents=True, exist_ok=True)
        (self.plan.folder / FILE).touch()  # marks the folder as a sweep's
        for part in ("trials", "code"):
            self.head.download(f"{self.folder}/{part}", self.plan.folder)
        append_lines(self.plan.folder, len(ours), theirs[len(ours) :])
        return len(theirs) - len(ours)

    def start(self) -> str:
        """Send the record, the user's code and the plan with its data. Returns the job's id."""
        if not _lines(self.plan.folder).startswith(_lines(self.scratch)):
            self.head.run(f"mv {self.folder} {self.folder}.{time.strftime('%Y%m%d-%H%M%S')}")
            self._make()
        outgoing = self.scratch / "outgoing"
        outgoing.mkdir()
        transfer.write(self.plan, outgoing)
        self.head.upload(outgoing, self.folder)
        shutil.rmtree(outgoing)
        with job_errors():
            return self.head.jobs.submit_job(
                submission_id=f"{self.key[-_NAME_IN_JOB_ID:]}-{uuid.uuid4().hex[:8]}",
                entrypoint=f"exec python -P -m {job.__name__} {self.folder}",
                metadata={"sweep": self.key},
                # The job runs the code that wrote the plan, whatever `ray up` last installed.
                runtime_env={"py_modules": [dctppdc], "excludes": ["__pycache__"]},
            )
