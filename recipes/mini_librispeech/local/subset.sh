#!/usr/bin/env bash
# Makes data/NAME from data/train, and aligns it in exp/NAME/mono_ali.
set -eo pipefail
# shellcheck source=recipes/mini_librispeech/cmd.sh
. ./cmd.sh
# shellcheck source=/dev/null
. ./path.sh
name=$1

# Ordered by gender first, so that both stay in proportion.
every_nth_speaker() {
  sort -s -k2,2 data/train/spk2gender | awk -v n="$1" 'NR % n == 1' |
    utils/filter_scp.pl - data/train/spk2utt | utils/spk2utt_to_utt2spk.pl
}

# The three speakers with most utterances keep them all, and the others keep five.
unbalanced() {
  awk '{ print NF, $0 }' data/train/spk2utt | sort -s -k1,1nr |
    awk '{ for (i = 3; i <= NF && (NR <= 3 || i < 8); i++) print $i }'
}

mkdir -p "exp/$name"
case $name in
  half) every_nth_speaker 2 ;;
  quarter) every_nth_speaker 4 ;;
  unbalanced) unbalanced ;;
esac >"exp/$name/utterances"
utils/subset_data_dir.sh --utt-list "exp/$name/utterances" data/train "data/$name"
steps/align_si.sh --nj 2 --cmd "$train_cmd" --boost-silence 1.25 \
  "data/$name" data/lang exp/mono_ali "exp/$name/mono_ali"
