#!/usr/bin/env bash
# Learns word embeddings from a recipe's aligned speech, and scores them beside their controls.
set -eo pipefail

stage=0
config=
sets=

usage() {
  cat <<END
Usage: $0 [options] <data-dir> <lang-dir> <alignment-dir> <exp-dir>
   or: $0 [options] <data-dir> <ctm-file> <exp-dir>
 e.g.: $0 --sets wordsim data/train data/lang exp/tri3_ali exp/speech2vec
Options:
  --config <yaml>  settings file
  --sets <dir>     word-similarity sets to score on
  --stage <n>      start at 0 segment, 1 train, 2 embed, 3 evaluate
END
}

fail() {
  echo "$0: $*" >&2
  exit 1
}

echo "$0 $*"
if [ -f path.sh ]; then
  set +e # a recipe's path.sh is not written for strict mode
  # shellcheck source=/dev/null
  . ./path.sh
  set -e
fi
set -u

while [[ ${1-} == -* ]]; do
  case $1 in
    --stage) stage=${2-} ;;
    --config) config=${2-} ;;
    --sets) sets=${2-} ;;
    -h | --help) usage && exit 0 ;;
    *) usage >&2 && fail "unknown option $1" ;;
  esac
  shift 2 || fail "$1 needs a value"
done
case $# in
  3) inputs=("$1" "$2") dir=$3 ;;
  4) inputs=(--lang "$2" "$1" "$3") dir=$4 ;;
  *) usage >&2 && exit 1 ;;
esac
[[ $stage =~ ^-?[0-9]+$ ]] || fail "--stage takes a number, not '$stage'"
command -v statetie >/dev/null || fail "statetie is not on the PATH; add its environment in path.sh"

[ "$stage" -gt 0 ] || statetie speech2vec segment --config="$config" "${inputs[@]}" "$dir/segments"
[ "$stage" -gt 1 ] || statetie speech2vec train --config="$config" "$dir/segments" "$dir"
[ "$stage" -gt 2 ] || statetie speech2vec embed "$dir" "$dir/segments" "$dir"
[ "$stage" -gt 3 ] || statetie speech2vec evaluate "$dir" "$dir/segments" ${sets:+"$sets"}
