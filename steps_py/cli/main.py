"""The `statetie` entry point: sets up the process, and turns errors into messages."""

import atexit
import gc
import io
import logging
import os
import signal
import sys

from steps_py.core.errors import NoDataError, StatetieError
from steps_py.core.signals import exit_if_signaled, install_signal_handlers
from steps_py.core.text import ENCODING, ERROR_HANDLER

_KALDI_PROGRAMS = {
    "acc-tree-stats": "as Kaldi's: accumulate per-state statistics",
    "sum-tree-stats": "as Kaldi's: add statistics files",
    "cluster-phones": "as Kaldi's: find questions by clustering phones",
    "compile-questions": "as Kaldi's: compile a list of questions",
    "build-tree": "as Kaldi's: grow the tree",
    "build-tree-two-level": "check max_lost, then run Kaldi's program for SGMM trees",
}
_KALDI_ERROR_STATUS = 255


def main() -> int:
    _use_utf8()
    # Before numpy loads. Our products are too small for threads to pay, and recipes run jobs side by side.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.set_threshold(100_000)  # imports and trees make many objects, and next to no garbage
    atexit.register(gc.freeze)  # nor need it be looked for at the end
    bytes(30 << 20)  # once it has freed so large a block, glibc reuses smaller ones and maps no new pages
    install_signal_handlers()
    arguments = sys.argv[1:]
    program = arguments[0] if arguments and arguments[0] in _KALDI_PROGRAMS else None
    log = _logger(program)
    try:
        if program:
            from steps_py.cli.kaldi_programs import run_program

            return run_program(program, arguments[1:])
        from steps_py.cli.commands import run_command

        return run_command(arguments, _KALDI_PROGRAMS)
    except StatetieError as error:
        log.error("%s", error)
        return _KALDI_ERROR_STATUS if program and not isinstance(error, NoDataError) else 1
    except MemoryError:
        log.error("out of memory; stc, centre_speakers and cv take more of it than mdl does")
        return 1
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except OSError as error:
        log.error("%s: %s", error.filename or "standard output", error.strerror)
        return 1
    finally:
        exit_if_signaled()


def _use_utf8() -> None:
    """Decode arguments and paths, and encode output, as file contents are, whatever the locale."""
    if sys.getfilesystemencoding() != ENCODING:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=ENCODING, errors=ERROR_HANDLER)


def _logger(program: str | None) -> logging.Logger:
    """A Kaldi-named program logs all to standard error; our own commands, only what is wrong."""
    logging.addLevelName(logging.INFO, "LOG")
    handler = logging.StreamHandler()
    handler.setLevel(logging.INFO if program else logging.WARNING)
    name = f"statetie {program}" if program else "statetie"
    handler.setFormatter(logging.Formatter(f"%(levelname)s ({name}) %(message)s"))
    logger = logging.getLogger("steps_py")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    return logger
