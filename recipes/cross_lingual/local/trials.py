"""One experiment's folders, and a trial of one way of adapting."""

import subprocess
from pathlib import Path
from typing import NamedTuple

from scoring import HeldOut

from steps_py import api


class System(NamedTuple):
    """`size` is the weight for stc, and else the number of classes."""

    method: str  # across languages: global, kld, stc; within one: same, by-gaussian, gmm-make-regtree
    size: float
    class_weight: float | None = None  # None: carried as estimated, without smoothing or matching voices

    @property
    def side(self) -> str:
        return "input" if self.method in ("global", "kld", "stc") else "output"


def sh(command: str) -> str:
    result = subprocess.run(["bash", "-eo", "pipefail", "-c", command], capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(f"failed: {command}\n{result.stderr[-2000:]}")
    return result.stdout


class Experiment:
    def __init__(self, name: str) -> None:
        self.name, self.data, self.exp = name, Path("data", name), Path("exp", name)
        self.model = {side: self.exp / side / "final.mdl" for side in ("input", "output")}
        self._estimated: set[Path] = set()
        # The Spanish speakers have seconds of speech each, too little for the strict speaker rule.
        self.quorum = 0.5 if name == "real" else 1.0

    def features(self, part: str) -> str:
        data = self.data / part
        return (
            f"ark,s,cs:apply-cmvn --print-args=false --utt2spk=ark:{data}/utt2spk scp:{data}/cmvn.scp "
            f"scp:{data}/feats.scp ark:- 2>/dev/null | add-deltas --print-args=false ark:- ark:- |"
        )

    def alignments(self, part: str) -> str:
        return f"ark:gunzip -c {self.exp}/ali_{part}/ali.1.gz |"

    def held_out(self, part: str) -> HeldOut:
        model, silence = (
            api.read_gmm_model(self.model["output"]),
            api.read_lang("data/lang").context_independent,
        )
        return HeldOut(model, self.features(part), self.alignments(part), self.data / part, list(silence))

    def folder(self, system: System) -> Path:
        return self.exp / "trials" / f"{system.method}_{system.size:g}"

    def make_classes(self, system: System) -> int:
        """Write the system's regression trees, and return its number of classes."""
        folder, (method, size, _) = self.folder(system), system
        folder.mkdir(parents=True, exist_ok=True)
        model = self.model["output"]
        if method in ("same", "by-gaussian"):
            return api.regtree(
                model.parent, model, folder / "output.regtree", int(size), by_gaussian=method != "same"
            )
        if method == "gmm-make-regtree":
            sh(
                f"{method} --max-leaves={size} --state-occs={model.with_suffix('.occs')} "
                f"{model} {folder}/output.regtree"
            )
            return int(size)
        settings = (
            api.MapSettings("stc", size, self.quorum)
            if method == "stc"
            else api.MapSettings("kld", classes=int(size))
        )
        voices = (
            api.Folders(self.data / f"{side}_train", self.data / f"{side}_lang", self.exp / side)
            for side in self.model
        )
        return api.map_languages(*voices, folder, settings).classes["input"]

    def _estimate(self, system: System, regtree: str, seconds: int | None) -> Path:
        part, out = f"{system.side}_adapt", self.folder(system) / f"{regtree}_{seconds or 'all'}.ark"
        if regtree == "global":
            out = self.exp / "trials" / out.name
        if out in self._estimated:
            return out
        frames = {key: len(ids) for key, ids in api.read_table(self.alignments(part), api.read_alignment)}
        lines = []
        for speaker, *utterances in map(str.split, (self.data / part / "spk2utt").read_text().splitlines()):
            taken: list[str] = []
            # By the ends of their names, so that a few are not all from one chapter or kind of prompt.
            for utterance in sorted(frames.keys() & set(utterances), key=lambda name: name[::-1]):
                if not seconds or sum(map(frames.__getitem__, taken)) < 100 * seconds:
                    taken.append(utterance)
            lines.append(" ".join([speaker, *sorted(taken)]) + "\n")
        out.with_suffix(".spk2utt").write_text("".join(lines))
        sh(
            f"gmm-est-regtree-fmllr-ali --spk2utt=ark:{out.with_suffix('.spk2utt')} "
            f"{self.model[system.side]} '{self.features(part)}' '{self.alignments(part)}' "
            f"{self.folder(system)}/{regtree}.regtree ark:{out}"
        )
        self._estimated.add(out)
        return out

    def adapt(self, system: System, seconds: int | None = None) -> tuple[Path, Path]:
        """The output model's regression tree, and transforms from that much speech of each speaker."""
        folder = self.folder(system)
        out = self._estimate(system, system.side, seconds)
        if system.side == "input":
            estimated, out, options = (
                out,
                folder / f"carried_{system.class_weight}_{seconds or 'all'}.ark",
                {"class_weight": 1, "match_voices": False},
            )
            if system.class_weight:
                overall = f"ark:{self._estimate(system, 'global', seconds)}"
                options = {
                    "global_transforms": overall,
                    "class_weight": system.class_weight,
                }
            api.map_transforms(folder, *self.model.values(), f"ark:{estimated}", f"ark:{out}", **options)
        return folder / "output.regtree", out
