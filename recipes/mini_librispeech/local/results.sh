#!/usr/bin/env bash
# Usage: results.sh TRAINING_DATA MODELS_DIR SYSTEM...
# Prints a Markdown table of the given systems at each stage that has been decoded.
set -eo pipefail
# shellcheck source=/dev/null
. ./path.sh
train=$1 exp=$2 work=$2/results
shift 2
mkdir -p "$work"
log=$work/log
exec 3>&2 2>"$log"
trap 'echo "$0: failed; see $log" >&3' ERR

features() {
  echo "ark,s,cs:apply-cmvn --utt2spk=ark:$1/utt2spk scp:$1/cmvn.scp scp:$1/feats.scp ark:- | add-deltas ark:- ark:- |"
}

# One Gaussian per leaf, on the monophone system's features and alignments: the same test for every tree.
held_out_likelihood() {
  gmm-init-model "$1/tree" "$work/treeacc" data/lang/topo "$work/1.mdl"
  convert-ali exp/mono_ali_dev/final.mdl "$work/1.mdl" "$1/tree" "ark:gunzip -c exp/mono_ali_dev/ali.*.gz |" ark:- |
    gmm-acc-stats-ali "$work/1.mdl" "$(features data/dev)" ark:- /dev/null 2>&1 |
    sed -n 's/.*(Gaussian only) = \([^ ]*\).*/\1/p'
}

# The error rate and the hypotheses, at the best language-model weight among these decodings.
best_of() {
  local decoding hypotheses
  for decoding; do
    for hypotheses in "$decoding"/scoring/*.txt; do
      compute-wer --text --mode=all ark:data/dev/text "ark:$hypotheses" |
        awk -v file="$hypotheses" '/%WER/ { print $2, file }'
    done
  done | sort -g | sed -n 1p
}

count() { gmm-info "$1/final.mdl" | awk -v what="$2" '$3 == what { print $4 }'; }

acc-tree-stats --ci-phones="$(cat data/lang/phones/context_indep.csl)" "$exp/mono_ali/final.mdl" \
  "$(features "$train")" "ark:gunzip -c $exp/mono_ali/ali.*.gz |" "$work/treeacc"

echo "| Stage | System | Leaves | Gaussians | Held-out likelihood | WER, % | 95% interval | Beats best stock |"
echo "|---|---|---|---|---|---|---|---|"
for stage in tri1/decode tri1/adapted tri2/decode tri3/decode; do
  decodings=() stock=() rival=
  for system; do
    [ -f "$exp/$system/$stage/scoring/19.txt" ] || continue
    decodings+=("$exp/$system/$stage")
    [[ $system != stock_* ]] || stock+=("$exp/$system/$stage")
  done
  [ ${#stock[@]} -eq 0 ] || read -r _ rival < <(best_of "${stock[@]}")
  for decoding in "${decodings[@]}"; do
    model=${decoding%/*}
    read -r rate hypotheses < <(best_of "$decoding")
    interval=$(compute-wer-bootci --mode=all ark:data/dev/text "ark:$hypotheses" | sed 's/.*\[ \(.*\), \(.*\) \].*/\1 to \2/')
    chance=
    if [ -n "$rival" ] && [ "$rival" != "$hypotheses" ]; then
      chance=$(compute-wer-bootci --mode=all ark:data/dev/text "ark:$rival" "ark:$hypotheses" |
        awk '/Probability/ { printf "%.0f%%", $NF }')
    fi
    likelihood=$(held_out_likelihood "$model")
    printf '| %s | %s | %s | %s | %.3f | %s | %s | %s |\n' "${stage%/decode}" "$(basename "$(dirname "$model")")" \
      "$(count "$model" pdfs)" "$(count "$model" gaussians)" "$likelihood" "$rate" "$interval" "$chance"
  done
done
