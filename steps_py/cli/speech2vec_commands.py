"""`statetie speech2vec` and its steps."""

import argparse
from functools import partial


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("speech2vec", help="word embeddings from aligned speech")
    steps = parser.add_subparsers(required=True, metavar="STEP")

    segment = steps.add_parser("segment", help="cut a data folder's features into words")
    segment.add_argument("--lang", help="the lang folder, with an alignment folder")
    segment.add_argument("data", metavar="DATA", help="data folder, with feats.scp and utt2spk")
    segment.add_argument("times", metavar="ALI_DIR_OR_CTM", help="where the words are")
    segment.add_argument("out", metavar="SEGMENTS", help="the folder to write")
    segment.set_defaults(action=_segment)

    train = steps.add_parser("train", help="train a model, or go on with one")
    train.add_argument("segments", metavar="SEGMENTS")
    train.add_argument("out", metavar="MODEL", help="the folder to write")
    train.set_defaults(action=_train)
    for step in (segment, train):
        step.add_argument("--config", metavar="YAML", help="a settings file")
        step.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="beats the file")

    embed = steps.add_parser("embed", help="write a vector for each word of any segments")
    evaluate = steps.add_parser("evaluate", help="score a model beside its controls")
    for step in (embed, evaluate):
        step.add_argument("model", metavar="MODEL")
        step.add_argument("segments", metavar="SEGMENTS")
    embed.add_argument(
        "--min-count", type=_count, metavar="N", help="leave out rarer words (default: the model's)"
    )
    embed.add_argument("out", metavar="OUT_DIR", help="for vectors.ark and vectors.txt")
    embed.set_defaults(action=_embed)
    evaluate.add_argument("--test", metavar="SEGMENTS", help="other speakers, for the same-word test")
    evaluate.add_argument("--homophones", metavar="FILE", help="two words a line (default: English ones)")
    evaluate.add_argument("sets", nargs="*", metavar="SET", help="files of `word word rating`, or a folder")
    evaluate.set_defaults(action=_evaluate)

    neighbours = steps.add_parser("neighbours", help="list the words nearest to one")
    neighbours.add_argument("--count", type=_count, default=10, metavar="N")
    neighbours.add_argument("vectors", metavar="OUT_DIR", help="a folder that embed wrote")
    neighbours.add_argument("word", metavar="WORD")
    neighbours.set_defaults(action=_neighbours)


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a number from 1 up, not {text!r}")
    return int(text)


def _segment(options: argparse.Namespace) -> None:
    from steps_py.pipeline import speech2vec

    settings = speech2vec.load_settings(options.config, options.set)
    print(speech2vec.segment(options.data, options.times, options.out, settings, lang=options.lang))


def _train(options: argparse.Namespace) -> None:
    from steps_py.pipeline import speech2vec

    settings = speech2vec.load_settings(options.config, options.set)
    speech2vec.train(options.segments, options.out, settings, partial(print, flush=True))
    print(f"Model: {options.out}")


def _embed(options: argparse.Namespace) -> None:
    from steps_py.pipeline import speech2vec

    count = speech2vec.embed(options.model, options.segments, options.out, options.min_count)
    print(f"{count:,} words: {options.out.rstrip('/')}/vectors.ark and vectors.txt")


def _evaluate(options: argparse.Namespace) -> None:
    from steps_py.pipeline import speech2vec

    extra = {"test": options.test, "homophones": options.homophones}
    print(*speech2vec.evaluate(options.model, options.segments, options.sets, **extra).lines(), sep="\n")


def _neighbours(options: argparse.Namespace) -> None:
    from steps_py.pipeline import speech2vec

    for word, cosine in speech2vec.neighbours(options.vectors, options.word, options.count):
        print(f"{word} {cosine:.3f}")
