import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from helpers import sh

from steps_py.pipeline.demo import unpack_demo

CORPUS = Path(__file__).parents[2] / "shared" / "data" / "mini_librispeech"
NEEDS = {
    "kaldi": ("Kaldi's programs on the PATH", lambda: shutil.which("gmm-init-model")),
    "browser": ("chromium on the PATH", lambda: shutil.which("chromium")),
    "graphviz": ("Graphviz's dot on the PATH", lambda: shutil.which("dot")),
    "locale": ("glibc's locale sources (Debian's locales)", Path("/usr/share/i18n/locales/en_US").exists),
    "speech2vec": ("pip install '.[speech2vec]'", lambda: all(map(find_spec, ("torch", "gensim", "faiss")))),
    "corpus": ("the aligned Mini LibriSpeech folder in ../shared/data", CORPUS.exists),
}
# No package has Kaldi's scripts, so --require-all reports these tests instead of stopping.
# test_swapped_stage.py replays their command lines everywhere.
OPTIONAL_NEEDS = {
    "kaldi_scripts": (
        "STATETIE_KALDI_SCRIPTS to name egs/wsj/s5 of a Kaldi checkout",
        lambda: os.environ.get("STATETIE_KALDI_SCRIPTS"),
    ),
}


def pytest_addoption(parser):
    parser.addoption("--require-all", action="store_true", help="stop if a test lacks what can be installed")


def pytest_configure(config):
    for marker, (need, _) in (NEEDS | OPTIONAL_NEEDS).items():
        config.addinivalue_line("markers", f"{marker}: needs {need}")


def pytest_collection_modifyitems(config, items):
    for marker, (need, available) in (NEEDS | OPTIONAL_NEEDS).items():
        if available():
            continue
        if config.getoption("--require-all") and marker in NEEDS:
            raise pytest.UsageError(f"some tests need {need}")
        for item in items:
            if item.get_closest_marker(marker):
                item.add_marker(pytest.mark.skip(f"needs {need}"))


def pytest_terminal_summary(terminalreporter):
    left_out = {}
    for report in terminalreporter.stats.get("skipped", []):
        left_out.setdefault(report.longrepr[2].removeprefix("Skipped: "), []).append(report.nodeid)
    for reason, tests in left_out.items():
        terminalreporter.section(f"{len(tests)} tests left out: each {reason}")
        terminalreporter.write_line("\n".join(dict.fromkeys(test.partition("[")[0] for test in tests)))


@pytest.fixture(autouse=True)
def own_folder_and_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("STATETIE_CONFIG", raising=False)


@pytest.fixture
def recipe(tmp_path):
    """The bundled data, in the working directory."""
    unpack_demo(tmp_path)
    return tmp_path


@pytest.fixture
def small_recipe(recipe):
    """With every sixth utterance, for tests that run often."""
    script = recipe / "data/train/feats.scp"
    script.write_text("".join(script.read_text().splitlines(keepends=True)[::6]))
    return recipe


@pytest.fixture(params=["demo", pytest.param("mini_librispeech", marks=pytest.mark.corpus)])
def any_recipe(request, tmp_path):
    """The bundled data or the full corpus, in the working directory."""
    if request.param == "demo":
        unpack_demo(tmp_path)
    else:
        sh(f"cp -r '{CORPUS}'/. . && chmod -R u+w .")
    return tmp_path
