"""Sums by speaker are refused by one estimate, against the limit that really applies."""

import mmap
import re
from pathlib import Path

import pytest
from helpers import ALIGNMENTS, CI_PHONES, INPUTS, MODEL, RUN, attempt, configured, refusal, sh

from steps_py import api


def parse_estimate(error):
    return float(re.search(r"about (\S+) GB", error)[1])


def test_estimate_is_the_same_for_any_limit_and_number_of_jobs(recipe):
    expected = 3 * api.accumulate(*INPUTS.split(), api.Settings("stc")).speakers.moments.nbytes / 1e9
    sh("cp data/train/feats.scp intact; sed -i '1s/:[0-9]*$/:1/' data/train/feats.scp")  # it must not be read
    for options in ("--nj 1", "--nj 4"):
        for fraction in (0.1, 0.98):
            error = refusal(
                f"{RUN} --config recommended --set max_memory={expected * fraction} {options} out"
            )
            assert parse_estimate(error) == pytest.approx(expected, rel=0.005)
    assert "feats.scp" in refusal(f"{RUN} --set quorum=1 --set max_memory={expected / 99} out")
    sh(f"mv intact data/train/feats.scp; {RUN} --config recommended --set max_memory={expected * 1.02} out")
    error = refusal(f"{RUN} --config recommended --set max_memory={expected / 2} --stage 3 out")
    assert parse_estimate(error) == pytest.approx(expected, rel=0.005)


def test_limit_holds_over_the_jobs_of_the_kaldi_named_programs(recipe):
    def accumulate(alignments, output):
        return f"statetie acc-tree-stats {CI_PHONES} {MODEL} scp:data/train/feats.scp {alignments} {output}"

    total = parse_estimate(
        refusal(accumulate(ALIGNMENTS, "all"), **configured("method: stc\nmax_memory: 1e-9"))
    )
    variables = configured(f"method: stc\nmax_memory: {total * 0.9}")
    for job in "12":
        sh(accumulate(ALIGNMENTS.replace("*", job), f"{job}.acc"), **variables)
    error = refusal("statetie sum-tree-stats sum 1.acc 2.acc", **variables)
    assert parse_estimate(error) == pytest.approx(total, rel=0.02)


@pytest.mark.parametrize(
    "variables", [{"SLURM_MEM_PER_NODE": "4"}, {"SLURM_MEM_PER_CPU": "2", "SLURM_CPUS_ON_NODE": "2"}]
)
def test_slurm_limit(small_recipe, variables):
    assert "the Slurm job's memory limit is 0.00419 GB" in refusal(f"{RUN} --config stc out", **variables)


@pytest.mark.parametrize(
    ("membership", "limit_file"),
    [("0::/job/step", "job/memory.max"), ("4:cpu,memory:/job/step", "memory/job/memory.limit_in_bytes")],
)
def test_cgroup_limit_of_an_ancestor(small_recipe, monkeypatch, membership, limit_file):
    from steps_py.core import memory_limit

    path = Path("cgroup", limit_file)
    (path.parent / "step").mkdir(parents=True)
    path.write_text("3000000\n")
    (path.parent / "step" / path.name).write_text("max\n")
    Path("membership").write_text(f"9:pids:/other\n{membership}\n")
    monkeypatch.setattr(memory_limit, "_CGROUP_MEMBERSHIP", Path("membership"))
    monkeypatch.setattr(memory_limit, "_CGROUP_ROOT", Path("cgroup"))
    with pytest.raises(api.StatetieError, match=r"the cgroup's memory limit is 0\.003 GB"):
        api.run(*INPUTS.split(), "out", api.Settings("stc"))


@pytest.mark.parametrize(
    ("command", "alternative"),
    [
        (f"statetie map {INPUTS} {INPUTS} map", "--method kld"),
        (f"statetie compare {INPUTS} --leaves none", "--dev data/dev exp/mono_ali_dev --methods ml,mdl"),
    ],
    ids=["map", "compare"],
)
def test_each_hint_works(small_recipe, command, alternative):
    error = refusal(command, SLURM_MEM_PER_NODE="1")
    assert alternative.split()[-1] in error and "raise max_memory" in error
    for options in (alternative, "--set max_memory=1"):
        assert attempt(f"{command} {options}", SLURM_MEM_PER_NODE="1").returncode == 0


def test_growth_without_a_leaf_limit_maps_no_shared_memory(small_recipe, monkeypatch):
    sizes, map_memory = [], mmap.mmap
    monkeypatch.setattr(
        mmap, "mmap", lambda descriptor, size: sizes.append(size) or map_memory(descriptor, size)
    )
    api.run(*INPUTS.split(), "out")
    assert sizes == []
    api.run(*INPUTS.split(), "out", api.Settings("ml", max_leaves=100))
    assert sizes
