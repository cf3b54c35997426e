#!/usr/bin/env bash
# Adapts on speech in one language, and carries the transforms to the model of another.
# It needs adapt.sh beside it, and a mapping from `statetie map`.
set -eo pipefail

stage=0 test_data='' graph='' input_graph='' supervision=transcripts class_weight=0.5 match_voices=true passed=()
usage="Usage: $0 [options] <map-dir> <input-data-dir> <input-lang-dir> <input-model-dir> <output-model-dir> <out-dir>
 e.g.: $0 --test-data data/en_test exp/map data/es_adapt data/lang_es exp/tri_es exp/tri_en exp/carried
  --test-data <dir>     decode this speech of the same speakers, in the output language
  --graph <dir>         for that (default: <output-model-dir>/graph)
  --supervision <transcripts|first-pass>   of the input speech (default: $supervision)
  --input-graph <dir>   for a first pass (default: <input-model-dir>/graph)
  --class-weight <w>    what each class keeps; the rest is the speaker's global transform (default: $class_weight)
  --match-voices <true|false>   make up for the difference between the models (default: $match_voices)
  --stage <n>           0 regression trees, 1 transforms, 2 carrying them, 3 decoding
  --type, --min-count, --nj, --cmd, --acwt, --beam, --max-active, --lattice-beam   as in adapt.sh"

fail() { echo "$0: $*" >&2 && exit 1; }

echo "$0 $*"
while [[ ${1-} == -* ]]; do
  case ${1//_/-} in
    -h | --help) echo "$usage" && exit 0 ;;
    --stage) stage=${2-} ;;
    --test-data) test_data=${2-} ;;
    --class-weight) class_weight=${2-} ;;
    --match-voices) match_voices=${2-} ;;
    --graph) graph=${2-} ;;
    --input-graph) input_graph=${2-} ;;
    --supervision) supervision=${2-} ;;
    --type | --min-count | --nj | --cmd | --acwt | --beam | --max-active | --lattice-beam) passed+=("$1" "${2-}") ;;
    *) fail "unknown option $1"$'\n'"$usage" ;;
  esac
  shift 2 || fail "$1 needs a value"
done
[ $# -eq 6 ] || fail "expected six folders"$'\n'"$usage"
[[ $stage =~ ^[0-9]+$ ]] || fail "--stage takes a number, not '$stage'"
[[ $match_voices =~ ^(true|false)$ ]] || fail "--match-voices is true or false, not '$match_voices'"
map=$1 data=$2 lang=$3 input=$4 output=$5 dir=$6
adapt=$(dirname "$(realpath "$0")")/adapt.sh
for file in "$dir"/{*.mdl,ali.1.gz}; do
  [ ! -e "$file" ] || fail "$dir is a model directory, whose files would be overwritten; name one inside it"
done
[ -x "$adapt" ] || fail "$adapt is missing"
set +e # a recipe's path.sh is not written for strict mode
# shellcheck source=/dev/null
[ ! -f path.sh ] || . ./path.sh
set -e

if [ "$stage" -le 0 ]; then # checks the models, and takes up any edit of the mapping
  for side in input global; do
    statetie regtree --side $side "$map" "$input/final.mdl" "$map/$side.regtree"
  done
  statetie regtree --side output "$map" "$output/final.mdl" "$map/output.regtree"
fi
if [ "$stage" -le 1 ]; then # not stacked on a SAT model's own transform, which could not be carried
  for side in input global; do
    "$adapt" "${passed[@]}" --stop-stage 1 --stack false --regtree "$map/$side.regtree" \
      --supervision "$supervision" --graph "$input_graph" "$data" "$lang" "$input" "$dir/$side"
  done
fi
if [ "$stage" -le 2 ]; then
  cmp -s "$map/input.regtree" "$dir/input/regtree" || fail "$dir/input has no transforms for $map; start at stage 0"
  options=(--global-transforms "ark:$dir/global/transforms.ark" --class-weight "$class_weight")
  [ "$match_voices" = true ] || options+=(--no-match-voices)
  statetie map-transforms "${options[@]}" "$map" "$input/final.mdl" "$output/final.mdl" \
    "ark:$dir/input/transforms.ark" "ark:$dir/transforms.ark"
  cp "$map/output.regtree" "$dir/regtree"
  cp "$dir/input/speakers" "$dir"
  rm -f "$dir/global.ark"
fi
if [ "$stage" -le 3 ] && [ -n "$test_data" ]; then
  "$adapt" "${passed[@]}" --stage 2 --graph "$graph" "$test_data" "$lang" "$output" "$dir"
fi
