#!/usr/bin/env bash
# From the public Mini LibriSpeech corpus to features, a lang folder and monophone alignments.
# Files that are already in the corpus folder are not downloaded.
set -eo pipefail
# shellcheck source=recipes/mini_librispeech/cmd.sh
. ./cmd.sh
# shellcheck source=/dev/null
. ./path.sh
corpus=$1
librispeech=$KALDI_ROOT/egs/librispeech/s5/local

download() {
  local resource=$1 name=$2
  [ ! -f "$corpus/$name" ] || return 0
  wget -O "$corpus/$name.partial" "https://www.openslr.org/resources/$resource/$name"
  mv "$corpus/$name.partial" "$corpus/$name"
}

mkdir -p "$corpus" data/local
for name in librispeech-{lexicon,vocab}.txt 3-gram.pruned.3e-7.arpa.gz; do
  download 11 "$name"
done
# Kaldi's scripts cannot take a name with spaces.
ln -sfn "$corpus" data/local/corpus

for pair in train:train-clean-5 dev:dev-clean-2; do
  set=${pair%:*} part=${pair#*:}
  if [ ! -d "$corpus/LibriSpeech/$part" ]; then
    download 31 "$part.tar.gz"
    mkdir -p "$corpus"/{LibriSpeech,partial}
    tar -xzf "$corpus/$part.tar.gz" -C "$corpus/partial" --strip-components=1
    mv "$corpus"/partial/*.TXT "$corpus/partial/$part" "$corpus/LibriSpeech"
    rm -r "$corpus/partial"
  fi
  "$librispeech/data_prep.sh" "data/local/corpus/LibriSpeech/$part" "data/$set"
  steps/make_mfcc.sh --nj 2 --cmd "$train_cmd" "data/$set" "exp/make_mfcc/$set" mfcc
  steps/compute_cmvn_stats.sh "data/$set" "exp/make_mfcc/$set" mfcc
done

"$librispeech/prepare_dict.sh" --stage 3 data/local/corpus data/local/corpus data/dict
utils/prepare_lang.sh data/dict "<UNK>" data/local/lang data/lang
utils/format_lm.sh data/lang data/local/corpus/3-gram.pruned.3e-7.arpa.gz data/dict/lexicon.txt data/lang_test

utils/subset_data_dir.sh --shortest data/train 500 data/train_short
steps/train_mono.sh --nj 2 --cmd "$train_cmd" --boost-silence 1.25 data/train_short data/lang exp/mono
steps/align_si.sh --nj 2 --cmd "$train_cmd" --boost-silence 1.25 data/train data/lang exp/mono exp/mono_ali
steps/align_si.sh --nj 2 --cmd "$train_cmd" --boost-silence 1.25 data/dev data/lang exp/mono exp/mono_ali_dev
