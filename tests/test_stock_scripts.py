"""Kaldi's own training scripts, unedited. STATETIE_KALDI_SCRIPTS names their directory."""

import os
import re
import shutil
from pathlib import Path

import pytest
from conftest import CORPUS
from helpers import same_bytes, sh

from steps_py import api

pytestmark = [pytest.mark.kaldi, pytest.mark.corpus, pytest.mark.kaldi_scripts]

SHORT = "--num-iters 3 --max-iter-inc 2 --realign-iters 2"
SIZES = "300 600 data/few data/lang"
CHAIN = "--frame-subsampling-factor 3 --context-opts '--context-width=2 --central-position=1' 300"
CALLS = {
    "deltas": f"steps/train_deltas.sh {SHORT} {SIZES} exp/ali",
    "lda_mllt": f"steps/train_lda_mllt.sh {SHORT} --mllt-iters 2 {SIZES} exp/ali",
    "sat": f"steps/train_sat.sh {SHORT} --fmllr-iters 2 {SIZES} exp/ali",
    "quick": f"steps/train_quick.sh --num-iters 3 --maxiterinc 2 --realign-iters 2 {SIZES} exp/ali",
    "chain": f"steps/nnet3/chain/build_tree.sh {CHAIN} data/few data/lang_chain exp/ali_by_utterance",
    "multiple_sources": f"steps/nnet3/chain/build_tree_multiple_sources.sh --use-fmllr false {CHAIN} "
    "data/lang_chain data/few exp/ali data/other exp/ali_other",
}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipe")
    Path(folder, "path.sh").write_text(
        f"export PATH=$PWD/utils:'{Path(shutil.which('gmm-init-model')).parent}':$PATH LC_ALL=C\n"
    )
    sh(f"""
        cd '{folder}'; cp -r '{CORPUS}'/. .; chmod -R u+w .
        ln -s '{os.environ["STATETIE_KALDI_SCRIPTS"]}'/{{steps,utils}} .; . ./path.sh
        utils/subset_data_dir.sh --per-spk data/train 4 data/few
        utils/subset_data_dir.sh --per-spk data/dev 4 data/other
        steps/align_si.sh --nj 2 data/few data/lang exp/mono_ali exp/ali
        steps/align_si.sh --nj 2 data/other data/lang exp/mono_ali exp/ali_other
        cp -r exp/ali exp/ali_by_utterance; touch exp/ali_by_utterance/per_utt
        for job in 1 2; do cat exp/ali/ali.?.gz >exp/ali_by_utterance/ali.$job.gz; done
        cp -r data/lang data/lang_chain
        steps/nnet3/chain/gen_topo.py $(cat data/lang/phones/{{non,}}silence.csl) >data/lang_chain/topo""")
    return folder


@pytest.fixture(autouse=True)
def in_the_recipe(prepared, own_folder_and_settings, monkeypatch):
    monkeypatch.chdir(prepared)


@pytest.mark.parametrize("method", ["ml", "mdl", "stc", "cv"])
@pytest.mark.parametrize("script", CALLS)
def test_script_runs_to_its_end(script, method):
    out = f"exp/{script}_{method}"
    sh(f"statetie enable --config {method} .; {CALLS[script]} {out}")
    summary = api.read_description(out)["summary"]
    assert summary["method"] == method
    assert summary["coverage"]["speakers"] == (28 if script == "multiple_sources" else 22)
    assert f"number of pdfs {summary['leaves']}\n" in sh(f"gmm-info {out}/final.mdl").stdout
    log = Path(out, "log/build_tree.log").read_text()
    improvement = float(re.search(r"phones that were split, improvement is (\S+) per frame", log)[1])
    assert improvement > 0
    assert f" tree-impr={improvement:.2f}" in sh(f"steps/info/gmm_dir_info.pl {out}").stdout


@pytest.mark.parametrize("script", ["deltas", "chain"])
def test_method_stock_gives_kaldis_bytes(script):
    sh(f"""statetie disable .; {CALLS[script]} exp/without
        echo 'method: stock' >stock.yaml; statetie enable --config stock.yaml .; {CALLS[script]} exp/with""")
    assert same_bytes("exp/with/tree", "exp/without/tree")


def test_training_goes_on_from_the_stage_script():
    stage_script = Path(__file__).parents[1] / "local/build_tree.sh"
    sh(f"""statetie disable .; '{stage_script}' --nj 3 --cmd run.pl data/few data/lang exp/ali exp/staged
        {CALLS["deltas"].replace(" ", " --stage -1 ", 1)} exp/staged""")
    leaves = api.read_description("exp/staged")["summary"]["leaves"]
    assert f"number of pdfs {leaves}\n" in sh("gmm-info exp/staged/final.mdl").stdout
