#!/usr/bin/env bash
# Adapts on one language, carries the transforms to another, and scores them there. RESULTS.md explains.
set -eo pipefail

recipe=$(cd "$(dirname "$0")" && pwd)
stage=0
stop_stage=4
aligned=
spanish=
work=$recipe/work
experiments="controlled real"
help_message="Usage: KALDI_ROOT=<checkout> $0 --aligned <dir> --spanish <dir> [options]
  --aligned <dir>       aligned Mini LibriSpeech, such as ../mini_librispeech/work after its stage 0
  --spanish <dir>       Common Voice clips: clips/, and clips.tsv with speaker, file and sentence
  --work <dir>          where data and models go (default: $work)
  --experiments <list>  controlled, real or both
  --stage <n>, --stop-stage <n>   0 data, 1 average voices, 2 likelihoods, 3 decoding, 4 tables and plots"

# shellcheck source=recipes/work_folder.sh
. "$recipe/../work_folder.sh"
for experiment in $experiments; do
  [[ $experiment =~ ^(controlled|real)$ ]] || fail "no such experiment: $experiment"
done
if runs 0; then
  aligned=$(realpath -e "$aligned") || fail "--aligned is needed"$'\n'"$help_message"
  [[ $experiments != *real* ]] || spanish=$(realpath -e "$spanish") || fail "--spanish is needed"
fi
train_cmd='' # cmd.sh sets it
enter_work_folder mdl

# voice DATA LANG DIR GAUSSIANS [ALIGNED_BY]: a triphone model, from a flat start unless a model aligns.
voice() {
  local data=$1 lang=$2 dir=$3 gaussians=$4 mono=${5:-$3_mono} options=(--cmd "$train_cmd" --boost-silence 1.25)
  if [ $# -eq 4 ]; then
    utils/subset_data_dir.sh --shortest "$data" "$(awk 'END { print NR < 300 ? NR : 300 }' "$data/text")" "${data}_short"
    steps/train_mono.sh "${options[@]}" --nj 2 --totgauss 500 "${data}_short" "$lang" "$mono"
  fi
  steps/align_si.sh "${options[@]}" --nj 2 "$data" "$lang" "$mono" "${dir}_mono_ali"
  steps/train_deltas.sh "${options[@]}" $((gaussians / 4)) "$gaussians" "$data" "$lang" "${dir}_mono_ali" "$dir"
}

if runs 0; then
  copy_aligned_folder "$aligned"
fi
for experiment in $experiments; do
  data=data/$experiment exp=exp/$experiment
  if runs 0; then
    "local/prepare_$experiment.sh" "$spanish"
  fi
  if runs 1; then
    if [ "$experiment" = controlled ]; then gaussians=(6000 6000); else gaussians=(1000 10000); fi
    voice "$data/input_train" "$data/input_lang" "$exp/input" "${gaussians[0]}"
    voice "$data/output_train" data/lang "$exp/output" "${gaussians[1]}" exp/mono_ali
    utils/mkgraph.sh "$data/output_lang" "$exp/output" "$exp/output/graph"
    for set in input_adapt output_adapt tune test; do
      side=output
      [ $set != input_adapt ] || side=input
      steps/align_si.sh --nj 1 --cmd "$train_cmd" --beam 20 --retry-beam 200 \
        "$data/$set" "$data/${side}_lang" "$exp/$side" "$exp/ali_$set"
    done
  fi
  if runs 2; then
    python3 local/compare.py "$experiment"
  fi
  if runs 3; then
    python3 local/decode.py "$experiment"
  fi
  if runs 4; then
    python3 local/report.py "$experiment"
  fi
done
