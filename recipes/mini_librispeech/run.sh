#!/usr/bin/env bash
# Trains and decodes tri1, LDA+MLLT and SAT with Kaldi's own scripts, once per way of building trees.
set -eo pipefail

recipe=$(cd "$(dirname "$0")" && pwd)
stage=0
stop_stage=4
aligned=
corpus=
work=$recipe/work
systems="stock_1500 stock_2000 stock_3000 ml_2000 mdl stc recommended"
train=train
adapt=false
gaussians=10000
help_message="Usage: KALDI_ROOT=<checkout> $0 [options]
  --aligned <dir>    start from an aligned recipe folder, and not from the public corpus
  --corpus <dir>     where the public corpus is, or is downloaded to (default: <work>/corpus)
  --work <dir>       where data and models go (default: $work)
  --systems <list>   any of stock_LEAVES, ml_LEAVES, mdl_LEAVES, mdl, quorum, stc, cv and recommended
                     (default: $systems)
  --train <set>      train, or its subsets half, quarter or unbalanced (default: $train)
  --adapt <bool>     decode tri1 again after fMLLR (default: $adapt)
  --gaussians <n>    in each model (default: $gaussians)
  --stage <n>, --stop-stage <n>   0 data, 1 tri1, 2 LDA+MLLT, 3 SAT, 4 results"

# shellcheck source=recipes/work_folder.sh
. "$recipe/../work_folder.sh"
for system in $systems; do
  [[ $system =~ ^((stock|ml|mdl)_[0-9]+|mdl|quorum|stc|cv|recommended)$ ]] || fail "no such system: $system"$'\n'"$help_message"
done
[[ $train =~ ^(train|half|quarter|unbalanced)$ ]] || fail "no such training set: $train"$'\n'"$help_message"
models=exp/$train
[ "$train" != train ] || models=exp
[ -z "$aligned" ] || aligned=$(realpath -e "$aligned")
corpus=$(realpath -m "${corpus:-$work/corpus}")
train_cmd='' decode_cmd='' # cmd.sh sets them
enter_work_folder conf/methods.yaml

decode() {
  local script=$1 out=$2 model=${2%/*}
  utils/mkgraph.sh data/lang_test "$model" "$model/graph"
  "$script" "${@:3}" --nj 2 --cmd "$decode_cmd" --beam 11 --max-active 3000 --lattice-beam 4 \
    "$model/graph" data/dev "$out"
}

align() {
  steps/align_si.sh --nj "$(cat "$1/num_jobs")" --cmd "$train_cmd" --use-graphs true \
    "data/$train" data/lang "$1" "$1_ali"
}

if runs 0 && [ -n "$aligned" ]; then
  copy_aligned_folder "$aligned"
elif runs 0; then
  local/prepare.sh "$corpus"
fi

if runs 1 && [ "$train" != train ] && [ ! -f "$models/.aligned" ]; then
  local/subset.sh "$train"
  touch "$models/.aligned"
fi

for system in $systems; do
  exp=$models/$system
  leaves=2000
  [[ $system != *_* ]] || leaves=${system#*_}
  if runs 1; then
    steps/train_deltas.sh --cmd "$train_cmd" --boost-silence 1.25 "$leaves" "$gaussians" \
      "data/$train" data/lang "$models/mono_ali" "$exp/tri1"
    decode steps/decode.sh "$exp/tri1/decode"
    if "$adapt"; then decode steps/decode_fmllr.sh "$exp/tri1/adapted" --si-dir "$exp/tri1/decode"; fi
  fi
  if runs 2; then
    align "$exp/tri1"
    steps/train_lda_mllt.sh --cmd "$train_cmd" --splice-opts "--left-context=3 --right-context=3" \
      "$leaves" "$gaussians" "data/$train" data/lang "$exp/tri1_ali" "$exp/tri2"
    decode steps/decode.sh "$exp/tri2/decode"
  fi
  if runs 3; then
    align "$exp/tri2"
    steps/train_sat.sh --cmd "$train_cmd" "$leaves" "$gaussians" \
      "data/$train" data/lang "$exp/tri2_ali" "$exp/tri3"
    decode steps/decode_fmllr.sh "$exp/tri3/decode"
  fi
done

if runs 4; then
  # shellcheck disable=SC2086 # one argument per system
  local/results.sh "data/$train" "$models" $systems | tee "$models/results.md"
  # shellcheck disable=SC2086
  if "$adapt"; then local/adapted_likelihood.sh "$models" $systems | tee "$models/adapted.md"; fi
fi
