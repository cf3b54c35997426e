"""The steps of `statetie speech2vec`, from folder to folder. docs/speech2vec.md describes them."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from steps_py.core.errors import StatetieError
from steps_py.core.files import write_text
from steps_py.core.text import format_json
from steps_py.pipeline.config_file import plain_settings
from steps_py.pipeline.overwrite import check_output_directory
from steps_py.pipeline.workspace import workspace
from steps_py.speech2vec.cutting import cut
from steps_py.speech2vec.scores import Evaluation
from steps_py.speech2vec.segments import SEGMENT_FILES, Segments
from steps_py.speech2vec.settings import Speech2VecSettings
from steps_py.speech2vec.vector_files import VECTOR_FILES, nearest_words, write_vectors
from steps_py.speech2vec.word_pairs import ENGLISH_HOMOPHONES, read_pairs, read_sets
from steps_py.speech2vec.word_times import from_alignments, from_ctm

__all__ = ["Evaluation", "Settings", "embed", "evaluate", "load_settings", "neighbours", "segment", "train"]

Settings = Speech2VecSettings
CHECKPOINT = "checkpoint.pt"
EVALUATION, EVALUATION_VERSION = "evaluation.json", 1
_EXTRAS = {"torch": "PyTorch", "gensim": "gensim", "faiss": "Faiss"}


def _require_extras() -> None:
    if missing := [name for module, name in _EXTRAS.items() if not find_spec(module)]:
        raise StatetieError(
            f"speech2vec needs {' and '.join(missing)}, which the tree commands do not; "
            "in statetie's folder, run pip install '.[speech2vec]'"
        )


def load_settings(config: str | Path | None = None, assignments: Iterable[str] = ()) -> Settings:
    """The defaults, beaten by a YAML file, beaten by KEY=VALUE assignments."""
    return plain_settings(Settings, config, assignments)


def segment(
    data: str | Path,
    times: str | Path,
    out: str | Path,
    settings: Settings | None = None,
    *,
    lang: str | Path | None = None,
) -> str:
    """Cut `data` into words by a CTM file or, with `lang`, by an alignment folder. Returns a summary."""
    data, times, settings = Path(data), Path(times), settings or Settings()
    if times.is_dir() != bool(lang):
        raise StatetieError(f"{times}: give either a CTM file, or an alignment folder together with --lang")
    check_output_directory(Path(out), SEGMENT_FILES, [times])
    timed = from_alignments(data, Path(lang), times) if lang else from_ctm(times, settings.frame_shift)
    with workspace(Path(out)) as work:
        tokens, usage = cut(data, timed, times, work.draft, settings.max_lost)
    return f"{tokens:,} words. Utterances: {usage.describe()}"


def train(
    segments: str | Path,
    out: str | Path,
    settings: Settings | None = None,
    report: Callable[[str], object] = lambda line: None,
) -> list[dict[str, float]]:
    """Train a model in `out`, or go on with the one there. Returns the figures of each epoch."""
    _require_extras()
    spoken = Segments(Path(segments))
    from steps_py.speech2vec.models import ARRAYS, DESCRIPTION, train_model

    check_output_directory(Path(out), [DESCRIPTION, ARRAYS, CHECKPOINT, EVALUATION])
    with workspace(Path(out)) as work:
        history = train_model(spoken, work.directory / CHECKPOINT, work.draft, settings or Settings(), report)
        work.remove_on_commit(EVALUATION)
    return history


def embed(model: str | Path, segments: str | Path, out: str | Path, min_count: int | None = None) -> int:
    """Write the vector of each word that is said `min_count` times. Returns how many there are."""
    _require_extras()
    spoken = Segments(Path(segments))
    from steps_py.speech2vec.models import Model, word_means

    check_output_directory(Path(out), VECTOR_FILES)
    trained = Model(Path(model))
    trained.check_fits(spoken)
    counts, least = np.bincount(spoken.labels), max(min_count or trained.settings.min_count, 1)
    if not (wanted := counts >= least).any():
        raise StatetieError(f"no word is said {least} times in {segments}; lower --min-count")
    vectors = word_means(trained.route.vectors, spoken, wanted, trained.settings.tokens_per_word)
    order = np.argsort(-counts[wanted], kind="stable")
    with workspace(Path(out)) as work:
        write_vectors(
            work.draft, [spoken.words[label] for label in np.flatnonzero(wanted)[order]], vectors[order]
        )
    return len(order)


def evaluate(
    model: str | Path,
    segments: str | Path,
    sets: Sequence[str | Path] = (),
    *,
    test: str | Path | None = None,
    homophones: str | Path | None = None,
) -> Evaluation:
    """Score a model and its controls, which are trained here on the model's own `segments`."""
    _require_extras()
    rated = list(read_sets([Path(path) for path in sets]))
    alike = read_pairs(Path(homophones or ENGLISH_HOMOPHONES), rated=False)
    spoken = Segments(Path(segments))
    unseen = Segments(Path(test)) if test else spoken
    from steps_py.speech2vec.evaluation import evaluate_model
    from steps_py.speech2vec.models import Model

    trained = Model(Path(model))
    trained.check_fits(unseen)
    if trained.trained_on != spoken.fingerprint:
        raise StatetieError(f"{model} was not trained on {segments}, and its controls need the same speech")
    with tempfile.TemporaryDirectory() as scratch:
        found = evaluate_model(trained, spoken, rated, alike, unseen, Path(scratch, CHECKPOINT))
    content = {"format_version": EVALUATION_VERSION, **asdict(found), "mean_rho": found.mean_rho}
    write_text(Path(model, EVALUATION), format_json(content, indent=1) + "\n")
    return found


def neighbours(vectors: str | Path, word: str, count: int = 10) -> list[tuple[str, float]]:
    """The words nearest to `word`, with their cosines, among those that `embed` wrote in a folder."""
    return nearest_words(Path(vectors), word, count)
