"""Signals, and failures after a finished stage."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from helpers import (
    INPUTS,
    LAUNCHER,
    RUN,
    attempt,
    environment,
    refusal,
    same_bytes,
    sh,
    snapshot_outputs,
    wait_until,
    write_script,
)

# Each sends the signal NUMBER to its own process, at a point where Python code discards exceptions.
SIGNAL_SOURCES = {
    "import of kaldi-io": """
popen = os.popen
os.popen = lambda command: (signal.raise_signal(NUMBER), popen(command))[1]
os.environ["OMP_NUM_THREADS"] = "1"
""",
    "fork": "os.register_at_fork(after_in_parent=lambda: signal.raise_signal(NUMBER))",
    "finalizer": """
class Finalizer:
    def __del__(self):
        signal.raise_signal(NUMBER)
sys.addaudithook(lambda event, arguments: event == "open" and "roots.int" in str(arguments) and Finalizer())
""",
}
GROWTH_FAILURES = {"error": "raise MemoryError", "kill": "os.kill(os.getpid(), 9)"}


def write_launcher_with_setup(setup):
    """Write statetie.py, which is the statetie command after the statements in `setup`."""
    Path("statetie.py").write_text(
        f"import os, signal, sys\nos.environ['OPENBLAS_NUM_THREADS'] = '1'\n{setup}\n"
        "from steps_py.cli.main import main\nsys.exit(main())\n"
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
@pytest.mark.parametrize("source", SIGNAL_SOURCES)
def test_a_signal_is_never_swallowed(small_recipe, source, number):
    if source == "fork" and len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    sh(f"{RUN} out")
    before = snapshot_outputs("out")
    write_launcher_with_setup(
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"NUMBER = {number}\n{SIGNAL_SOURCES[source]}"
    )
    result = attempt(f"python statetie.py run {INPUTS} out --stage 1 --set weight=3")
    assert result.returncode == 128 + number
    assert snapshot_outputs("out") == before


def list_live_processes(directory):
    """The ids of the processes that work in `directory`, other than this one."""
    pids = set()
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            if link.readlink() == directory:
                pids.add(int(link.parent.name))
    return pids - {os.getpid()}


@contextmanager
def start_command(command):
    with subprocess.Popen(["bash", "-c", f"exec {command}"], env=environment()) as process:
        try:
            yield process
        finally:
            for pid in list_live_processes(Path.cwd()):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda number: number.name)
@pytest.mark.parametrize("launcher", ["", "--cmd ./launch"], ids=["local", "launcher"])
def test_jobs_end_with_their_run(small_recipe, launcher, number):
    write_script("launch", LAUNCHER)
    sh("cp -r data/train data/slow; mkfifo fifo; sed -i '1s/ .*/ fifo/' data/slow/feats.scp")
    writers = []

    def connect_to_job():
        with suppress(OSError):  # until a job reads the FIFO
            writers.append(os.open("fifo", os.O_WRONLY | os.O_NONBLOCK))
        return writers

    with start_command(f"statetie run --nj 2 {launcher} data/slow data/lang exp/mono_ali out") as process:
        wait_until(connect_to_job)
        process.send_signal(number)
        process.wait()
        wait_until(lambda: not list_live_processes(small_recipe), timeout_seconds=20)
    os.close(writers[0])
    assert not Path("out/treeacc").exists()
    assert "has 5 speakers" in Path("out/log/check.log").read_text()


def run_failing_growth(failure, options):
    write_launcher_with_setup(
        "from steps_py.tree.build import Growth\n"
        f"def fail(*arguments): {GROWTH_FAILURES[failure]}\nGrowth.grow = fail"
    )
    assert attempt(f"python statetie.py run {INPUTS} out {options}").returncode != 0


@pytest.mark.parametrize("rerun_options", ["", "--stage 3"])
@pytest.mark.parametrize("has_earlier_tree", [False, True])
@pytest.mark.parametrize("failure", GROWTH_FAILURES)
def test_finished_stages_survive_a_failed_growth(small_recipe, failure, has_earlier_tree, rerun_options):
    if has_earlier_tree:
        sh(f"{RUN} out --set context_width=2")
    before = snapshot_outputs("out")
    run_failing_growth(failure, "--config stc")
    assert before.items() <= snapshot_outputs("out").items()
    assert "199 of 199 used" in Path("out/log/acc_tree.log").read_text()
    assert failure == "kill" or "MemoryError" in Path("out/log/build_tree.log").read_text()

    sh(f"rm out/log/acc_tree.log; {RUN} out --config stc {rerun_options}; {RUN} expected --config stc")
    assert not Path("out/log/acc_tree.log").exists()
    assert sorted(os.listdir("out")) == sorted(os.listdir("expected"))
    assert all(same_bytes(f"out/{path.name}", path) for path in snapshot_outputs("expected"))


def test_stages_of_a_failed_run_do_not_replace_those_of_other_inputs(small_recipe):
    sh(f"{RUN} out; cp -r out expected")
    run_failing_growth("error", "--set context_width=2")
    sh(f"{RUN} out --stage 3")
    assert same_bytes("out/treeacc", "expected/treeacc") and same_bytes("out/tree", "expected/tree")
    assert sorted(os.listdir("out")) == sorted(os.listdir("expected"))


def test_the_error_is_in_the_log_of_its_stage(small_recipe):
    error = refusal(f"gzip </dev/null >exp/mono_ali/ali.2.gz; {RUN} out")
    assert error.removeprefix("ERROR (statetie) ") in Path("out/log/acc_tree.log").read_text()


def test_jobs_ignore_the_python_variables_of_the_recipe(small_recipe):
    Path("modules").mkdir()
    Path("modules/numpy.py").write_text("raise SystemExit(9)")
    exports = "export PYTHONPATH=$PWD/modules PYTHONHOME=/nowhere"
    write_script("launch", LAUNCHER.replace("\n", f"\n{exports}\n", 1))
    sh(f"{RUN} --nj 2 --cmd ./launch out; {RUN} expected")
    assert same_bytes("out/tree", "expected/tree")
