"""The log file of a stage, which is written line by line and stays if the stage fails."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from steps_py.core.errors import StatetieError
from steps_py.core.files import naming_os_errors
from steps_py.core.text import ENCODING, ERROR_HANDLER


class _LogFileHandler(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """Print no traceback for a full disk; writing the outputs reports that."""


@contextmanager
def log_stage(output_directory: Path, stage_name: str) -> Iterator[None]:
    """Write the package's log records, and an error that ends the block, to log/`stage_name`.log."""
    path = output_directory / "log" / f"{stage_name}.log"
    with naming_os_errors(f"write {path}"):
        path.parent.mkdir(exist_ok=True)
        handler = _LogFileHandler(path, "w", ENCODING, errors=ERROR_HANDLER)
    handler.setFormatter(logging.Formatter("%(levelname)s %(message)s"))
    logger = logging.getLogger("steps_py")
    previous_level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    except BaseException as error:
        # Directly to the file, since the caller reports the error on standard error.
        message = str(error) if isinstance(error, StatetieError) else f"ended by {error!r}"
        handler.handle(logging.makeLogRecord({"levelname": "ERROR", "msg": message}))
        raise
    finally:
        logger.setLevel(previous_level)
        logger.removeHandler(handler)
        with suppress(OSError):
            handler.close()
