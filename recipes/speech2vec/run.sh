#!/usr/bin/env bash
# Speech2Vec on a small real corpus and on a large synthetic one. RESULTS.md explains.
set -eo pipefail

recipe=$(cd "$(dirname "$0")" && pwd)
stage=0
aligned=
sets=
nj=2
work=$recipe/work
corpora="mini synthetic"
routes="groups skipgram cbow"
usage="Usage: $0 --sets <dir> [options]
  --sets <dir>      the word-similarity sets
  --aligned <dir>   aligned Mini LibriSpeech, such as ../mini_librispeech/work after its stage 0
  --corpora <list>  mini, synthetic or both. The synthetic one needs 10 GB of disk, and Debian's
                    flite, espeak-ng, dict-gcide and wordnet-base
  --routes <list>   of groups, skipgram and cbow
  --work <dir>      where data and models go (default: $work)
  --nj <n>          jobs that speak (default: 2)
  --stage <n>       0 speak, 1 segment, 2 train, 3 embed and evaluate"

fail() {
  echo "$0: $*" >&2
  exit 1
}

while [ $# -gt 0 ]; do
  [[ $1 =~ ^--(stage|aligned|sets|nj|work|corpora|routes)$ && $# -gt 1 ]] || fail "unexpected $1"$'\n'"$usage"
  printf -v "${1#--}" %s "$2"
  shift 2
done
# shellcheck source=recipes/speech2vec/path.sh
. "$recipe/path.sh"
[[ "$stage $nj" =~ ^[0-9]+\ [1-9][0-9]*$ ]] || fail "--stage and --nj take numbers"
[ -d "$sets" ] || fail "--sets is needed"$'\n'"$usage"
[[ $corpora != *mini* || $stage -gt 1 || -d $aligned ]] || fail "--aligned is needed"$'\n'"$usage"
for corpus in $corpora; do
  [[ $corpus =~ ^(mini|synthetic)$ ]] || fail "no such corpus: $corpus"
done
for route in $routes; do
  [ -f "$recipe/conf/$route.yaml" ] || fail "no such route: $route"
done
mkdir -p "$work"
sets=$(realpath "$sets") work=$(realpath "$work")

speak() {
  local job name jobs=()
  for job in $(seq "$nj"); do
    OPENBLAS_NUM_THREADS=1 python3 "$recipe/local/speak.py" "$1" "$job" "$nj" 2>"$work/speak.$job.log" &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do
    wait "$job" || fail "speaking failed; see $work/speak.*.log"
  done
  for name in feats.scp utt2spk ctm; do
    for job in $(seq "$nj"); do cat "$1/$name.$job"; done >"$1/$name"
    rm "$1/$name".*
  done
}

for corpus in $corpora; do
  dir=$work/$corpus test=()
  if [ "$corpus" = synthetic ]; then
    [ "$stage" -gt 0 ] || speak "$dir/data"
    [ "$stage" -gt 1 ] || statetie speech2vec segment "$dir/data" "$dir/data/ctm" "$dir/segments"
  else
    test=(--test "$dir/dev")
    [ "$stage" -gt 1 ] || (
      cd "$aligned" # its script files name archives from there
      statetie speech2vec segment --lang data/lang data/train exp/mono_ali "$dir/segments"
      statetie speech2vec segment --lang data/lang data/dev exp/mono_ali_dev "$dir/dev"
    )
  fi
  for route in $routes; do
    echo "== $corpus, $route"
    [ "$stage" -gt 2 ] || statetie speech2vec train --config "$recipe/conf/$route.yaml" "$dir/segments" "$dir/$route"
    statetie speech2vec embed "$dir/$route" "$dir/segments" "$dir/$route"
    statetie speech2vec evaluate "${test[@]}" "$dir/$route" "$dir/segments" "$sets" | tee "$dir/$route/scores.txt"
  done
done
