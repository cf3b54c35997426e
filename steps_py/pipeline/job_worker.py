"""One accumulation job, and the plan file that describes its work and ties its life to its run's."""

import fcntl
import json
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from steps_py.core.errors import StatetieError
from steps_py.core.files import read_text, remove_files, write_text
from steps_py.core.settings import Settings
from steps_py.core.text import decode_text
from steps_py.pipeline.corpus import Corpus
from steps_py.pipeline.lang import read_lang
from steps_py.stats.storage import write_stats

_POLL_SECONDS = 0.1


@contextmanager
def publish_plan(directory: Path, corpus: Corpus, job_count: int) -> Iterator[Path]:
    """Write a plan file in `directory` and hold its lock. Jobs end once it is removed or unlocked."""
    remove_files(*directory.glob("plan.*"))  # which ends the remote jobs of a run that was killed
    path = directory / f"plan.{os.urandom(4).hex()}.json"
    input_directories = corpus.data, corpus.lang.folder, corpus.alignments
    plan = {
        "directories": [decode_text(os.fsencode(name)) for name in input_directories],
        "settings": {**vars(corpus.settings), "questions": None},
        "job_count": job_count,
        "host": os.uname().nodename,
    }
    write_text(path, json.dumps(plan))
    try:
        with path.open("ab") as lock:
            with suppress(OSError):  # a file system without locks
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield path
    finally:
        path.unlink(missing_ok=True)


def _exit_if_run_ended(plan_file: Path, is_same_host: bool) -> None:
    """Locks are trusted only within a host, since some cluster file systems do not share them."""
    try:
        with plan_file.open("rb") as lock:
            if not is_same_host:
                return
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        pass
    except OSError:  # still locked, or locks are unsupported
        return
    print("ERROR the run that started this job has ended", file=sys.stderr, flush=True)
    os._exit(1)


def _watch_run(plan_file: Path, is_same_host: bool) -> None:
    while True:
        time.sleep(_POLL_SECONDS)
        _exit_if_run_ended(plan_file, is_same_host)


def run_job(plan_name: str, job: int) -> int:
    """Accumulate the shard `job` into files beside the plan. Returns the exit status."""
    plan_file = Path(plan_name)
    directory = plan_file.parent
    _exit_if_run_ended(plan_file, is_same_host=False)
    try:
        plan = json.loads(read_text(plan_file))
        is_same_host = plan["host"] == os.uname().nodename
        threading.Thread(target=_watch_run, args=(plan_file, is_same_host), daemon=True).start()
        data, lang, alignments = map(Path, plan["directories"])
        corpus = Corpus(data, read_lang(lang), alignments, Settings(**plan["settings"]))
        stats, usage = corpus.accumulate_share(job, plan["job_count"])
        _exit_if_run_ended(plan_file, is_same_host)
        if stats:
            write_stats(directory / f"{job}.treeacc", stats)
        write_text(directory / f"{job}.json", json.dumps(asdict(usage)))
    except StatetieError as error:
        print(f"ERROR {error}", file=sys.stderr)
        with suppress(StatetieError):  # on a full disk, the log is all there is
            write_text(directory / f"{job}.error", json.dumps(str(error)))
        return 1
    print(f"Utterances: {usage.describe()}", file=sys.stderr)
    return 0
