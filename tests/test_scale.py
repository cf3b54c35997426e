"""Several processes, and folds instead of speakers."""

import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from helpers import RUN, attempt, refusal, relabel, same_bytes, sh

from steps_py import api
from steps_py.core.threads import cores
from steps_py.kaldi import treeacc
from steps_py.stats import keeping, keyed_rows
from steps_py.stats.storage import sum_stats

FOLDERS = "data/train", "data/lang", "exp/mono_ali"
CV = api.Settings("cv", folds=3)
forks = pytest.mark.skipif(sys.platform != "linux" or cores() < 2, reason="needs Linux and two cores")


@pytest.mark.parametrize("seed", range(6))
def test_keyed_rows_are_a_dict(seed, monkeypatch):
    monkeypatch.setattr(keyed_rows, "_KEYS_AT_ONCE", 300)
    rng, columns = np.random.default_rng(seed), 1 + seed % 3 * 2
    table, expected = keyed_rows.KeyedRows(columns, 2), {}
    for size in rng.integers(1, 2000, 8):
        keys, values = rng.integers(-1, 3000 ** (1 / columns), (size, columns)), rng.normal(size=(size, 2))
        rows = table.add(keys, values)
        assert np.array_equal(table.keys[rows], keys)
        for key, value in zip(map(tuple, keys.tolist()), values, strict=True):
            expected[key] = expected.get(key, 0) + value
    assert table.count == len(expected)
    assert np.array_equal(table.sums, [expected[tuple(key)] for key in table.keys.tolist()])


@forks
@pytest.mark.parametrize(
    "options", ["ml --set threshold=20 --set max_leaves=203", "mdl --set max_leaves=90", "stc", "recommended"]
)
def test_any_number_of_processes_gives_the_same_bytes(recipe, options):
    for count in "12":
        sh(f"{RUN} --config {options} out{count}", OMP_NUM_THREADS=count)
    for name in ("treeacc", "tree", "tree.json", "state_map.txt", "pdf2class.txt"):
        assert same_bytes(f"out1/{name}", f"out2/{name}")


@forks
@pytest.mark.parametrize(
    ("fate", "said"),
    [
        ("os.getpid()", "2 processes"),
        ("1 / 0", "ZeroDivisionError"),
        ("os.kill(os.getpid(), 9)", "was killed"),
    ],
)
def test_a_helpers_result_or_end_reaches_the_caller(fate, said):
    Path("try.py").write_text(f"""
import os, time
from steps_py.core.parallel import shared_zeros, side_by_side
caller, begun = os.getpid(), shared_zeros(1, 2)[0]
def work(share):
    begun[share] = 1
    while not begun.all():
        time.sleep(0.01)
    return caller if os.getpid() == caller else {fate}
try:
    print(len(set(side_by_side(work, 2))), "processes")
except Exception as error:
    print(repr(error))
""")
    assert said in sh("timeout 60 python try.py", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="2").stdout


@forks
def test_a_helper_ends_with_a_killed_caller(tmp_path):
    (tmp_path / "try.py").write_text("""
import os, time
from steps_py.core.parallel import ahead
def items():
    yield os.getpid()
    time.sleep(10)
    print("went on", flush=True)
with ahead(items()) as made:
    print("helper" if next(made) != os.getpid() else "alone", flush=True)
    os.kill(os.getpid(), 9)
""")
    killed = attempt(f"python {tmp_path}/try.py", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="2")
    assert killed.stdout == "helper\n"


def test_the_parts_of_numpy_that_sums_leave_unloaded_still_work(tmp_path):
    (tmp_path / "try.py").write_text("""
import sys
import numpy as np
from steps_py.core.arrays import sum_rows
sums = sum_rows(2, np.array([1, 0, 1]), np.array([[1.0], [2.0], [4.0]]))
print("numpy.f2py.crackfortran" in sys.modules)
from numpy.testing import assert_array_equal
assert_array_equal(sums, [[2], [5]])
print(np.testing.assert_array_equal is assert_array_equal, callable(np.f2py.get_include))
""")
    assert sh(f"python {tmp_path}/try.py").stdout.split() == ["False", "True", "True"]


@pytest.fixture
def many_speakers(recipe):
    relabel(lambda utterance, speaker: f"{speaker}-{zlib.crc32(utterance.encode()) % 8}")


def by_fold(stats):
    """The sums of each record and fold, from those of the speakers."""
    cells, sums = stats.speakers, np.zeros((len(stats.contexts), CV.folds, stats.moments.shape[1]))
    folds = np.array([zlib.crc32(name.encode()) % CV.folds for name in cells.names])
    np.add.at(sums, (cells.record, folds[cells.speaker]), cells.moments)
    return sums


def test_a_large_corpus_keeps_only_folds(many_speakers, monkeypatch):
    full = api.accumulate(*FOLDERS, CV)
    monkeypatch.setattr(keeping, "_UTTERANCES_KEPT_BY_SPEAKER", 100)
    api.run(*FOLDERS, "out", CV)
    lean = api.read_stats("out/treeacc", speakers=True)
    assert np.array_equal(lean.speakers.moments, full.speakers.moments[:, :1])
    assert np.allclose(lean.folds.moments, by_fold(full)[lean.folds.record, lean.folds.speaker])

    # The tree is the one that three speakers, each a fold, would give.
    groups = [str(zlib.crc32(name.encode()) % CV.folds) for name in full.speakers.names]
    joined = api.StateStats(full.contexts, full.moments, full.variance_floor, full.speakers.grouped(groups))
    lang, questions = api.read_lang("data/lang"), api.read_questions("out/questions.qst").sets
    expected = api.build_tree(joined, lang.roots, questions, lang.class_counts, CV).tree
    assert np.array_equal(api.read_tree("out/tree").pdfs(full.contexts), expected.pdfs(full.contexts))
    split = next(
        node for node in api.read_description("out")["nodes"] if "gain" in node and "children" in node
    )
    verdict = sh(f"statetie why out --node {split['id']}").stdout.splitlines()[1]
    assert verdict.startswith(f"It was split: its question gains {split['gain']:,.1f} ")
    for other in ("--config stc", "--config cv --set folds=4"):
        assert "the sums of 3 folds" in refusal(f"{RUN} --stage 3 {other} out")

    api.write_stats("full", full)
    for names in (["full", "out/treeacc"], ["out/treeacc", "full"]):
        assert np.allclose(sum_stats(names, True).folds.moments, 2 * lean.folds.moments)


@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize("damaged", [0, 499])
def test_a_treeacc_of_many_blocks_is_read_and_checked_whole(threads, damaged, monkeypatch):
    monkeypatch.setattr(treeacc, "_READ_BYTES", 1000)
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    contexts, moments = np.arange(1000).reshape(500, 2), np.random.default_rng(0).random((500, 5))
    treeacc.write_treeacc("acc", api.StateStats(contexts, moments))
    assert np.array_equal(treeacc.read_treeacc("acc").moments, moments)
    moments[damaged, 3] = np.nan
    treeacc.write_treeacc("acc", api.StateStats(contexts, moments))
    with pytest.raises(api.StatetieError, match=r"acc, byte \d+: the statistics hold NaN"):
        treeacc.read_treeacc("acc")
