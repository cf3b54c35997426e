#!/usr/bin/env bash
# Builds a state-tying tree with statetie and, with Kaldi on the PATH, the model to start training from.
set -eo pipefail

stage=0
nj=1
cmd=
tree_config=
force=false

usage() {
  cat <<END
Usage: $0 [options] <data-dir> <lang-dir> <alignment-dir> <exp-dir>
 e.g.: $0 --tree-config conf/mdl.yaml data/train data/lang exp/mono_ali exp/tri1
Options:
  --tree-config <yaml>  settings file, or a preset: ml, mdl or stc (default: mdl)
  --stage <n>           start at 0 check, 1 accumulate, 2 questions, 3 tree, 4 model
  --nj <n>              number of accumulation jobs (default: 1)
  --cmd <launcher>      run.pl, queue.pl or slurm.pl, with options (default: local processes)
  --force <true|false>  replace the tree of a directory that holds a trained model (default: false)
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

# Not utils/parse_options.sh, so that this runs without a Kaldi checkout.
while [[ ${1-} == -* ]]; do
  case ${1//_/-} in
    --stage) stage=${2-} ;;
    --nj) nj=${2-} ;;
    --cmd) cmd=${2-} ;;
    --force) force=${2-} ;;
    --tree-config) tree_config=${2-} ;;
    -h | --help) usage && exit 0 ;;
    *) usage >&2 && fail "unknown option $1" ;;
  esac
  shift 2 || fail "$1 needs a value"
done
[ $# -eq 4 ] || { usage >&2 && exit 1; }
[[ $stage =~ ^-?[0-9]+$ ]] || fail "--stage takes a number, not '$stage'"
[[ $force =~ ^(true|false)$ ]] || fail "--force is true or false, not '$force'"
lang=$2
dir=$4

if [ "$stage" -le 3 ]; then
  command -v statetie >/dev/null || fail "statetie is not on the PATH; add its environment in path.sh"
  options=(--config="$tree_config" --stage="$stage" --nj="$nj" --cmd="$cmd")
  [ "$force" = false ] || options+=(--force)
  statetie run "${options[@]}" "$@"
fi

if [ "$stage" -le 4 ]; then
  if ! command -v gmm-init-model >/dev/null; then
    echo "$0: Kaldi is not on the PATH, so 1.mdl and 1.occs were not written; --stage 4 adds them"
    exit 0
  fi
  [ -f "$dir/tree" ] || fail "no tree in $dir; start from an earlier stage"
  mkdir -p "$dir/log"
  trap 'rm -f "$dir"/.statetie-1.{mdl,occs}' EXIT
  gmm-init-model --write-occs="$dir/.statetie-1.occs" "$dir/tree" "$dir/treeacc" "$lang/topo" \
    "$dir/.statetie-1.mdl" 2>"$dir/log/init_model.log" || fail "gmm-init-model failed; see $dir/log/init_model.log"
  mv "$dir/.statetie-1.occs" "$dir/1.occs"
  mv "$dir/.statetie-1.mdl" "$dir/1.mdl"
  echo "Model: $dir/1.mdl"
fi
