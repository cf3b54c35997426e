#!/usr/bin/env bash
# Deals a data folder's sentences into three: for adaptation, for choosing settings, and for reporting.
# Usage: deal.sh DATA FOLDER
set -eo pipefail
for hand in output_adapt:0,2,4 tune:6 test:1,3,5; do
  awk -v places="${hand#*:}" 'index(places, NR % 7)' "$1/utt2spk" >"$2/list"
  utils/subset_data_dir.sh --utt-list "$2/list" "$1" "$2/${hand%:*}"
done
rm "$2/list"
