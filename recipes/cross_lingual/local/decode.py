"""Decodes the test sentences without adaptation, and with each way's chosen transforms."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

from trials import Experiment, sh

ADAPT = Path(__file__).resolve().parents[3] / "local" / "adapt.sh"
SEARCH = "--nj 2 --acwt 0.0667 --beam 11 --max-active 3000 --lattice-beam 1"


def main(name: str) -> None:
    experiment = Experiment(name)
    data, exp = experiment.data, experiment.exp
    command = f"{shlex.quote(str(ADAPT))} {SEARCH} --cmd {shlex.quote(os.environ['decode_cmd'])}"  # noqa: SIM112
    folders = f"--test-data {data}/test {data}/tune data/lang {exp}/output"
    unadapted = exp / "decode" / "none"
    sh(f"{command} --supervision transcripts --classes 1 --min-count 1e9 {folders} {unadapted}")
    for label, trial in json.loads((exp / "scores.json").read_text())["best"].items():
        if label in ("kld", "stc"):
            continue  # only with matching, which is the stage script's default
        out = exp / "decode" / label.replace(", ", "_")
        out.mkdir(exist_ok=True)
        for source, target in zip(
            [*trial["files"], unadapted / "speakers"], ("regtree", "transforms.ark", "speakers"), strict=True
        ):
            shutil.copyfile(source, out / target)
        print(label, sh(f"{command} --stage 2 {folders} {out}").splitlines()[-1], flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
