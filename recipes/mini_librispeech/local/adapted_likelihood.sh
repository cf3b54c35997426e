#!/usr/bin/env bash
# Usage: adapted_likelihood.sh MODELS_DIR SYSTEM...
# Prints each tri1 model's likelihood of the test speakers, before and after fMLLR on their transcripts.
set -eo pipefail
# shellcheck source=/dev/null
. ./path.sh
exp=$1
shift
mkdir -p "$exp/results"
features="ark,s,cs:apply-cmvn --utt2spk=ark:data/dev/utt2spk scp:data/dev/cmvn.scp scp:data/dev/feats.scp ark:- | add-deltas ark:- ark:- |"

echo "| System | Leaves | Likelihood | After fMLLR |"
echo "|---|---|---|---|"
for system; do
  model=$exp/$system/tri1/final.mdl log=$exp/results/adapted.$system.log
  alignments="convert-ali exp/mono_ali_dev/final.mdl $model $exp/$system/tri1/tree 'ark:gunzip -c exp/mono_ali_dev/ali.*.gz |' ark:- |"
  {
    gmm-acc-stats-ali "$model" "$features" "ark:$alignments" /dev/null
    gmm-est-fmllr --spk2utt=ark:data/dev/spk2utt "$model" "$features" "ark:$alignments ali-to-post ark:- ark:- |" ark:/dev/null
    gmm-info "$model"
  } &>"$log"
  awk -v name="$system" '
    /number of pdfs/ { pdfs = $4 }
    sub(/.*Gaussian only\) = /, "") { before = $1 }
    sub(/.*Overall fMLLR auxf impr per frame is /, "") { gain = $1 }
    END { printf "| %s | %d | %.3f | %.3f |\n", name, pdfs, before, before + gain }' "$log"
done
