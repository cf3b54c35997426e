# shellcheck shell=bash
# KALDI_ROOT is a Kaldi checkout. If it is not built, Kaldi's programs must be on the PATH already.
export PATH=$PWD/utils:$KALDI_ROOT/tools/openfst/bin:$PATH
# shellcheck source=/dev/null
. "$KALDI_ROOT/tools/config/common_path.sh"
export LC_ALL=C
