# shellcheck shell=bash disable=SC2154 # the recipe sets what is not assigned here
# What the recipes' run.sh share: their options, and a work folder that is a normal Kaldi recipe.

fail() {
  echo "$0: $*" >&2
  exit 1
}

runs() { [ "$stage" -le "$1" ] && [ "$stop_stage" -ge "$1" ]; }

enter_work_folder() {
  local file
  mkdir -p "$work"
  cd "$work" || exit 1
  for file in "$recipe"/{cmd.sh,path.sh,conf}; do
    [ -e "${file##*/}" ] || cp -RL "$file" .
  done
  for file in "$recipe/local" "$KALDI_ROOT"/egs/wsj/s5/{steps,utils}; do
    [ -e "${file##*/}" ] || ln -sfn "$file" "${file##*/}"
  done
  statetie enable --config "$1" .
  # shellcheck source=/dev/null
  . ./cmd.sh && . ./path.sh
}

copy_aligned_folder() {
  mkdir -p exp
  cp -RL --no-preserve=mode "$1"/{data,mfcc} .
  cp -RL --no-preserve=mode "$1"/exp/mono_ali{,_dev} exp
}

[ -d "${KALDI_ROOT-}/egs/wsj/s5/steps" ] || fail "set KALDI_ROOT to a Kaldi checkout, for its steps/ and utils/"
command -v statetie >/dev/null || fail "statetie is not on the PATH"
KALDI_ROOT=$(realpath "$KALDI_ROOT")
export KALDI_ROOT
# shellcheck source=/dev/null
. "$KALDI_ROOT/egs/wsj/s5/utils/parse_options.sh"
[ $# -eq 0 ] || fail "unexpected argument $1"$'\n'"$help_message"
