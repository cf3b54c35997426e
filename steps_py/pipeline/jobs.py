"""Spreads accumulation over local processes or a Kaldi job launcher."""

import hashlib
import json
import logging
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from steps_py import __version__
from steps_py.core.errors import StatetieError
from steps_py.core.files import naming_os_errors, read_text, remove_files, whole_file
from steps_py.core.phones import shortened
from steps_py.core.progress import progress
from steps_py.core.statistics import StateStats
from steps_py.core.threads import cores
from steps_py.pipeline.corpus import Corpus
from steps_py.pipeline.job_worker import publish_plan
from steps_py.pipeline.workspace import PRIVATE_DIRECTORY
from steps_py.stats.storage import sum_stats
from steps_py.stats.usage import Usage

log = logging.getLogger(__name__)

_PREFIX = "jobs-"
# -E and -P ignore the PYTHONPATH, PYTHONHOME and modules of the recipe, whose path.sh queue jobs source.
# This process's own search path comes last, in case statetie is found only there.
_JOB_PROGRAM = (
    "import sys; sys.path += sys.argv[3:]; from steps_py.pipeline.job_worker import run_job; "
    "sys.exit(run_job(sys.argv[1], int(sys.argv[2])))"
)


def parse_launcher(cmd: str, out: Path) -> list[str]:
    """The words of `cmd`, if it can run and can be trusted with the output directory's name."""
    try:
        words = shlex.split(cmd)
    except ValueError as error:
        raise StatetieError(f"--cmd {cmd}: {error}") from None
    if not words or not shutil.which(words[0]):
        raise StatetieError(f"--cmd {cmd}: no such program; is Kaldi's utils/ on the PATH?")
    if "JOB" in str(out) or re.search(r"[^\w./+=,@%:-]", str(out)):
        raise StatetieError(
            f"{out}: Kaldi's launchers pass names to the shell unquoted and replace JOB in them, so with "
            "--cmd the output folder's name may hold only letters, digits and ./_+=,@%:- and not JOB"
        )
    return words


def accumulate_in_jobs(
    corpus: Corpus, inputs: Mapping[str, Any], jobs: int, launcher: list[str] | None, out: Path
) -> tuple[StateStats | None, Usage]:
    """If a job is killed, what the others made stays in `out` for a run with the same `inputs`."""
    work = [
        __version__,
        inputs,
        corpus.keeping,
        corpus.batches,
        jobs,
    ]
    digest = hashlib.sha256(json.dumps(work).encode()).hexdigest()
    scratch = out / PRIVATE_DIRECTORY / f"{_PREFIX}{digest[:16]}"
    logs = out / "log"
    with naming_os_errors("start the jobs"):
        for directory in (scratch, logs):
            directory.mkdir(exist_ok=True)
        if waiting := _unfinished(scratch, jobs):
            remove_files(*scratch.glob("*.error"))
            with publish_plan(scratch, corpus, jobs) as plan_file:
                script = _write_job_script(plan_file)
                if launcher:
                    # Launchers take one range. The finished jobs within it end at once.
                    array = f"JOB={waiting[0]}:{waiting[-1]}"
                    subprocess.run(
                        [*launcher, array, logs / "acc_tree.JOB.log", "bash", script, "JOB"], check=False
                    )
                else:
                    _run_here(script, waiting, logs)
    log.info("Jobs: %d run, %d kept from an earlier try", len(waiting), jobs - len(waiting))

    errors = [path for job in waiting if (path := scratch / f"{job}.error").exists()]
    if (killed := _unfinished(scratch, jobs)) and not errors:
        raise StatetieError(
            f"job {shortened([str(job) for job in killed])} of {jobs} did not finish; see "
            f"{logs / f'acc_tree.{killed[0]}.log'}. The same command again runs only what is missing"
        )
    try:
        if errors:
            raise StatetieError(json.loads(read_text(errors[0])))
        usage, files = Usage(), []
        for job in range(1, jobs + 1):
            share = Usage(**json.loads(read_text(scratch / f"{job}.json")))
            usage.extend(share)
            files += [scratch / f"{job}.treeacc"] * bool(share.used)
        total = sum_stats(files, speakers=True) if files else None
    except StatetieError:
        discard_jobs(out)
        raise
    return total and total.pad_context(corpus.settings.context_width), usage


def _unfinished(scratch: Path, jobs: int) -> list[int]:
    return [job for job in range(1, jobs + 1) if not (scratch / f"{job}.json").exists()]


def discard_jobs(out: Path) -> None:
    for directory in (out / PRIVATE_DIRECTORY).glob(f"{_PREFIX}*"):
        shutil.rmtree(directory, ignore_errors=True)


def _write_job_script(plan_file: Path) -> Path:
    """The launcher sees only this script's name, so the names inside it need not be safe for a shell."""
    scratch = plan_file.parent
    command = shlex.join([sys.executable, "-E", "-P", "-X", "utf8", "-c", _JOB_PROGRAM, str(plan_file)])
    search_path = shlex.join(os.path.abspath(entry) for entry in sys.path)
    script = (
        f'[ -f {shlex.quote(str(scratch))}/"$1".json ] && exec echo "Finished in an earlier try"\n'
        f'export OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1\nexec {command} "$1" {search_path}\n'
    )
    with whole_file(scratch / "job.sh") as stream:
        stream.write(os.fsencode(script))
    return scratch / "job.sh"


def _run_here(script: Path, jobs: list[int], logs: Path) -> None:
    """As many at a time as there are cores."""
    started: list[subprocess.Popen[bytes]] = []

    def run_job(job: int) -> None:
        with (logs / f"acc_tree.{job}.log").open("wb") as output:
            process = subprocess.Popen(["bash", script, str(job)], stdout=output, stderr=output)
        started.append(process)
        process.wait()

    pool = ThreadPoolExecutor(cores())
    try:
        with progress("Accumulating", "jobs", len(jobs)) as advance:
            for _ in pool.map(run_job, jobs):
                advance(1)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for process in started:
            process.kill()
        pool.shutdown()
