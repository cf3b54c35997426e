"""Scores every way of adapting at every size, and each way's best with less speech, into scores.json.

The best size and class weight are chosen on the tuning sentences alone.
"""

import json
import sys

from trials import Experiment, System

SIZES = {
    "global": (1,),
    "kld": (2, 4, 8, 16, 32),
    "stc": (64, 32, 16, 8, 4),
    "same": (1, 4, 8, 32),
    "by-gaussian": (4, 8, 32),
    "gmm-make-regtree": (4, 8, 32),
}
CLASS_WEIGHTS = (None, 0.3, 0.5, 0.7)
SECONDS = (15, 30, 60, 120)
CURVES = ("global", "kld", "stc", "same")


def main(name: str) -> None:
    experiment = Experiment(name)
    held_out = {part: experiment.held_out(part) for part in ("tune", "test")}

    def scored(system: System, classes: int, seconds: int | None = None) -> dict:
        files = experiment.adapt(system, seconds)
        scores = {part: frames.score(*files) for part, frames in held_out.items()}
        print(system, seconds or "", f"{scores['tune']['likelihood']:.3f}", flush=True)
        return {
            **system._asdict(),
            "classes": classes,
            "seconds": seconds,
            "files": list(map(str, files)),
            **scores,
        }

    trials = []
    for method, sizes in SIZES.items():
        for size in sizes:
            classes = experiment.make_classes(System(method, size))
            weights = {"global": (None, 1), "kld": CLASS_WEIGHTS, "stc": CLASS_WEIGHTS}.get(method, [None])
            trials += [scored(System(method, size, weight), classes) for weight in weights]
    best = {}
    for trial in sorted(trials, key=lambda trial: trial["tune"]["likelihood"]):
        best[trial["method"] + ", matched" * bool(trial["class_weight"])] = trial
    for method in CURVES:
        chosen = best.get(f"{method}, matched", best[method])
        system = System(method, chosen["size"], chosen["class_weight"])
        trials += [scored(system, chosen["classes"], seconds) for seconds in SECONDS]
    scores = {"unadapted": held_out["test"].score(), "best": best, "trials": trials}
    (experiment.exp / "scores.json").write_text(json.dumps(scores, indent=1))


if __name__ == "__main__":
    main(sys.argv[1])
