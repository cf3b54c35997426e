"""An output directory whose files stay consistent, whether a run succeeds, fails or is killed.

Everything temporary is in one private subdirectory. New files are written to `staging`. Renaming that to
`commit` is the atomic step; the files are then moved into the output directory, if need be by the next
run. `completed` holds finished stages that cannot be committed yet, because they would not match the
directory's current tree.
"""

import errno
import fcntl
import json
import logging
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from steps_py.core.errors import StatetieError
from steps_py.core.files import (
    check_version,
    naming_os_errors,
    reading_json,
    replace_file,
    sync_path,
    whole_file,
    write_text,
)
from steps_py.core.signals import defer_signals, exit_if_signaled

log = logging.getLogger(__name__)

STAGES_VERSION = 1
STAGES_FILE = "stages.json"
PRIVATE_DIRECTORY = ".statetie-work"
_LOCK = ".statetie-lock"
_TOMBSTONE_SUFFIX = ".removed"


class Workspace:
    """New files wait in `draft`. Those of stages that are not rerun come from `directory`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.draft, self._completed, self._commit = (
            directory / PRIVATE_DIRECTORY / name for name in ("staging", "completed", "commit")
        )
        self._uses_completed = False

    def current(self, name: str) -> Path:
        """Return the newest version of the output file `name`, which may not exist."""
        for subdirectory in (self.draft, self._completed) if self._uses_completed else (self.draft,):
            if (subdirectory / name).exists():
                return subdirectory / name
        return self.directory / name

    def remove_on_commit(self, name: str) -> None:
        """Remove the output directory's file `name`, unless the same commit has a new version of it."""
        (self.draft / (name + _TOMBSTONE_SUFFIX)).touch()

    def record(self, stage: int | str, inputs: Mapping[str, Any]) -> None:
        """Note what a stage's outputs were made from."""
        records = {}
        with suppress(StatetieError):  # only a run that reuses a stage depends on the earlier records
            records = _read_records(self.current(STAGES_FILE))
        content = {"format_version": STAGES_VERSION, "stages": {**records, str(stage): inputs}}
        write_text(self.draft / STAGES_FILE, json.dumps(content, indent=1) + "\n")

    def recorded(self, stage: int | str) -> dict[str, Any]:
        return _read_records(self.current(STAGES_FILE)).get(str(stage), {})

    def reuse(self, stage: int, inputs: Mapping[str, Any]) -> None:
        """Refuse an earlier run's outputs if they are known to come from other inputs."""
        if not (earlier := self.recorded(stage)):
            return
        if changed := [key for key in {**earlier, **inputs} if earlier.get(key) != inputs.get(key)]:
            raise self.make_stale_error(stage, changed)

    def make_stale_error(self, stage: int, changed_inputs: list[str]) -> StatetieError:
        return StatetieError(
            f"{self.directory}: these have changed since stage {stage} ran: {', '.join(changed_inputs)}. "
            f"Run again with --stage {stage}"
        )

    def resume(self, stage: int, inputs: Mapping[str, Any]) -> None:
        """Take over the finished stages of a failed run, if its `stage` had these `inputs`."""
        recorded = _read_records(self._completed / STAGES_FILE).get(str(stage))
        if not recorded or any(recorded.get(key) != value for key, value in inputs.items()):
            return
        for path in _list_files(self._completed):
            output = self.directory / path.name
            if output.exists() and output.stat().st_mtime > path.stat().st_mtime:
                return  # edited or rewritten since
        log.info("Reusing the finished stages of a run that did not end")
        self._uses_completed = True

    def finish_stage(self) -> None:
        """Keep the files written so far for the next run, should a later stage fail."""
        if not (self.directory / "tree").exists():
            self.commit()
            return
        if not self._uses_completed:
            shutil.rmtree(self._completed, ignore_errors=True)
        self._completed.mkdir(exist_ok=True)
        with defer_signals():
            # The records go last, since they vouch for the other files.
            for path in sorted(_list_files(self.draft), key=lambda path: path.name == STAGES_FILE):
                path.replace(self._completed / path.name)
        self._uses_completed = True

    def commit(self) -> None:
        """Move all new files into the output directory."""
        for path in _list_files(self._completed) if self._uses_completed else ():
            if not (self.draft / path.name).exists():
                path.replace(self.draft / path.name)
        for path in _list_files(self.draft):
            target = self.directory / path.relative_to(self.draft)
            if target.is_dir():
                raise StatetieError(f"cannot write {target}: it is a directory")
            target.parent.mkdir(exist_ok=True)
            sync_path(path)
        exit_if_signaled()
        with defer_signals():
            shutil.rmtree(self._completed, ignore_errors=True)
            self._uses_completed = False
            self.draft.rename(self._commit)
            sync_path(self._commit.parent)
            self.prepare_staging()

    def prepare_staging(self) -> None:
        """Finish any commit that is under way, and empty the staging directory."""
        for path in _list_files(self._commit):
            if path.suffix == _TOMBSTONE_SUFFIX:
                if not path.with_suffix("").exists():
                    (self.directory / path.relative_to(self._commit)).with_suffix("").unlink(missing_ok=True)
                path.unlink()
        for path in _list_files(self._commit):
            _move_file(path, self.directory / path.relative_to(self._commit))
        for subdirectory in (self._commit, self.draft):
            shutil.rmtree(subdirectory, ignore_errors=True)
        self.draft.mkdir(parents=True)


@contextmanager
def workspace(directory: Path) -> Iterator[Workspace]:
    """Lock `directory`, and commit what the block writes to the workspace if it ends without an error."""
    with naming_os_errors(f"write in {directory}"):
        is_new = not directory.exists()
        directory.mkdir(parents=True, exist_ok=True)
        try:
            with _alone_in(directory):
                work = Workspace(directory)
                try:
                    work.prepare_staging()
                    yield work
                    work.commit()
                finally:
                    shutil.rmtree(work.draft, ignore_errors=True)
                    _remove_if_empty(directory / PRIVATE_DIRECTORY)
        finally:
            if is_new:
                _remove_if_empty(directory)


def _read_records(path: Path) -> dict[str, dict[str, Any]]:
    if not path.exists():
        return {}
    with reading_json(path, "run again from the first stage") as content:
        check_version(path, content["format_version"], STAGES_VERSION)
        return {stage: dict(inputs) for stage, inputs in content["stages"].items()}


def _list_files(directory: Path) -> list[Path]:
    return [path for path in directory.rglob("*") if path.is_file()]


def _move_file(source: Path, target: Path) -> None:
    try:
        replace_file(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:  # a subdirectory may be a link to another file system
            raise
        with source.open("rb") as source_stream, whole_file(target) as target_stream:
            shutil.copyfileobj(source_stream, target_stream)
        source.unlink()


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()


@contextmanager
def _alone_in(directory: Path) -> Iterator[None]:
    """The system frees the lock of a run that is killed."""
    path = directory / _LOCK
    busy = StatetieError(f"another run of statetie is writing in {directory}; wait, or name another folder")
    with path.open("ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise busy from None
        except OSError as error:
            log.warning("cannot lock %s (%s), so start no other run in it", directory, error.strerror)
        else:
            if not os.fstat(lock.fileno()).st_nlink:  # its holder has just removed it
                raise busy
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
