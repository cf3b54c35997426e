# shellcheck shell=bash
# No Kaldi is needed. Put statetie's environment on the PATH here if it is not there already.
export LC_ALL=C
