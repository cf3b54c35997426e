#!/usr/bin/env bash
# One real language as two: half the training speakers get CMUdict's phones, and half eSpeak NG's.
set -eo pipefail
data=data/controlled
mkdir -p $data
for half in input:0 output:1; do
  sort -k2,2 -k1,1 data/train/spk2gender | awk -v half="${half#*:}" 'NR % 2 == half' | sort >$data/speakers
  utils/subset_data_dir.sh --spk-list $data/speakers data/train "$data/${half%:*}_train"
done
local/deal.sh data/dev $data
cp -RT $data/output_adapt $data/input_adapt
local/espeak_lang.sh en-us $data/input_lang $data/input_{train,adapt}/text
ln -sfn ../lang_test $data/output_lang
