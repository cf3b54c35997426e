"""Prints an experiment's tables in Markdown, and draws its two plots."""

import json
import sys

from matplotlib.figure import Figure
from trials import Experiment, sh

NAMES = {
    "global": "One global transform",
    "kld": "KLD mapping",
    "stc": "STC mapping",
    "same": "Same language",
    "by-gaussian": "Same language, `--by-gaussian`",
    "gmm-make-regtree": "Same language, `gmm-make-regtree`",
}
COLOURS = {"global": "tab:grey", "kld": "tab:orange", "stc": "tab:blue", "same": "tab:green"}


def word_errors(experiment: Experiment, label: str) -> str:
    hypotheses = experiment.exp / "decode" / label.replace(", ", "_") / "hyp.txt"
    if not hypotheses.exists():
        return ""
    words = sh(f"compute-wer-bootci --mode=all ark:{experiment.data}/test/text ark:{hypotheses}").split()
    low, high = float(words[-3].rstrip(",")), float(words[-2])
    return f"{float(hypotheses.with_name('wer').read_text().split()[1]):.1f} ± {(high - low) / 2:.1f}"


def print_tables(experiment: Experiment, scores: dict) -> None:
    base, best = scores["unadapted"], scores["best"]
    whole = best["same"]["test"]["likelihood"] - base["likelihood"]
    print("| Adaptation | Classes | Class weight | Likelihood | Share of gain | Distortion | WER, % |")
    print("|---" * 7 + "|")
    print(
        f"| None | | | {base['likelihood']:.2f} | 0% | {base['distortion']:.1f} "
        f"| {word_errors(experiment, 'none')} |"
    )
    for method, name in NAMES.items():
        for suffix in ("", ", matched"):
            if trial := best.get(method + suffix):
                likelihood, distortion = trial["test"].values()
                print(
                    f"| {name}{suffix} | {trial['classes']} | {trial['class_weight'] or ''} "
                    f"| {likelihood:.2f} | {(likelihood - base['likelihood']) / whole:.0%} "
                    f"| {distortion:.1f} | {word_errors(experiment, method + suffix)} |"
                )
    print("\n| Likelihood at | 4 classes | 8 | 32 |\n|---|---|---|---|")
    for method in list(NAMES)[3:]:
        trials = [t for t in scores["trials"] if t["method"] == method and t["size"] > 1 and not t["seconds"]]
        print(f"| {NAMES[method]} |", *(f"{trial['test']['likelihood']:.2f} |" for trial in trials))


def draw(experiment: Experiment, scores: dict) -> None:
    figure = Figure((10, 4), layout="constrained")
    by_size, by_speech = figure.subplots(1, 2)

    def line(axes, trials: list[dict], key: str, **style) -> None:
        points = sorted((trial[key], trial["test"]["likelihood"]) for trial in trials)
        axes.plot(*zip(*points, strict=True), marker="o", markersize=4, **style)

    for method, colour in COLOURS.items():
        own = [trial for trial in scores["trials"] if trial["method"] == method]
        weight = scores["best"].get(f"{method}, matched", {}).get("class_weight")
        for each in dict.fromkeys((weight, None)):
            trials = [trial for trial in own if not trial["seconds"] and trial["class_weight"] == each]
            label = NAMES[method] + ", matched" * bool(each)
            line(
                by_size,
                trials,
                "classes",
                color=colour,
                label=label,
                linestyle="-" if each == weight else ":",
            )
        line(by_speech, [trial for trial in own if trial["seconds"]], "seconds", color=colour)
    for axes, label in ((by_size, "Classes"), (by_speech, "Seconds of adaptation speech")):
        axes.axhline(
            scores["unadapted"]["likelihood"], color="black", linewidth=1, label="None" * (axes is by_size)
        )
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(xlabel=label, ylabel="Held-out likelihood per frame")
    figure.legend(loc="outside right center", fontsize="small")
    figure.savefig(experiment.exp / f"{experiment.name}.png", dpi=90)


if __name__ == "__main__":
    experiment = Experiment(sys.argv[1])
    scores = json.loads((experiment.exp / "scores.json").read_text())
    print_tables(experiment, scores)
    draw(experiment, scores)
