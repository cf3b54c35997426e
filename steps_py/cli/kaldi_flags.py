"""The flags of the Kaldi-named programs, and how they meet the YAML."""

import logging
from typing import Any

from steps_py.core.errors import StatetieError
from steps_py.kaldi.options import Default
from steps_py.kaldi.tables import parse_specifier
from steps_py.pipeline.config import CONTEXT_KEYS, value_of
from steps_py.pipeline.config_file import Config, Given

log = logging.getLogger(__name__)

Flags = dict[str, Any]

FLAGS: dict[str, tuple[Default, str]] = {
    "binary": (True, "write binary, not text"),
    "context-width": (3, "phones in a context window"),
    "central-position": (1, "place of the central phone in the window, from 0"),
    "var-floor": (0.01, "least variance of a dimension"),
    "ci-phones": ("", "context-independent phones, as 1:2:3"),
    "phone-map": ("", "file of `old new` phone ids, applied first"),
    "posteriors": ("", "table of posteriors, to weigh frames by; the alignments still give the contexts"),
    "utt2spk": ("", "ark:FILE, for stc and quorum, if the feature specifier does not lead to it"),
    "pdf-class-list": ("1", "pdf classes that stand for a phone, as 0:1"),
    "mode": ("questions", "questions or k-means"),
    "num-classes": (-1, "number of classes, for k-means"),
    "num-iters-refine": (0, "passes in which build-tree may move single phones to the other side"),
    "max-leaves": (0, "ceiling on the number of leaves; 0 for none"),
    "thresh": (300.0, "least gain of a split (ml)"),
    "cluster-thresh": (-1.0, "0: no merging; above 0: largest loss of a merge (ml); -1: the method's own"),
    "round-num-leaves": (True, "merge down to a multiple of 8 (ml)"),
}
_SETTING_OF_FLAG = {
    "context-width": "context_width",
    "central-position": "central_position",
    "var-floor": "variance_floor",
    "max-leaves": "max_leaves",
    "thresh": "threshold",
    "round-num-leaves": "round_leaves",
}


def with_flags(config: Config, given: Flags) -> Config:
    """A key that the YAML writes beats its flag, but for the context, where the two must agree."""
    flags = {
        key: Given(given[flag], f"--{flag}={str(given[flag]).lower()}")
        for flag, key in _SETTING_OF_FLAG.items()
        if flag in given
    }
    if given.get("max-leaves", 1) <= 0:
        del flags["max_leaves"]
    if (loss := given.get("cluster-thresh", -1)) >= 0:
        place = f"--cluster-thresh={loss:g}"
        if "merge" in config and config["merge"].value != (loss > 0):
            flags["merge"] = Given(loss > 0, place)
        elif loss or value_of(config, "method") == "ml":
            flags["merge_threshold"] = Given(loss, place)  # at 0, Kaldi still rounds
        else:
            flags["merge"] = Given(False, place)
    if given.get("utt2spk"):
        flags["utt2spk"] = Given(parse_specifier(given["utt2spk"]).name, f"--utt2spk={given['utt2spk']}")
    for key in sorted(flags.keys() & config.keys()):
        if flags[key].value != config[key].value:
            written = f"{key}: {str(config[key].value).lower()} ({config[key].place})"
            if key in CONTEXT_KEYS:
                raise StatetieError(f"{written} contradicts {flags[key].place}; take it out of the YAML")
            log.info("%s beats %s", written, flags[key].place)
    return flags | config
