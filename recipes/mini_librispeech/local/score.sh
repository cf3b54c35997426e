#!/usr/bin/env bash
# Writes the best path at each language-model weight to DECODE_DIR/scoring/WEIGHT.txt.
set -euo pipefail

cmd=run.pl
# shellcheck source=/dev/null
. utils/parse_options.sh
graph=$2
dir=$3

for weight in 11 13 15 17 19; do
  $cmd "$dir/scoring/log/best_path.$weight.log" \
    lattice-best-path --lm-scale=$weight "ark:gunzip -c $dir/lat.*.gz |" ark,t:- \| \
    utils/int2sym.pl -f 2- "$graph/words.txt" \> "$dir/scoring/$weight.txt"
done
