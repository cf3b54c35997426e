#!/usr/bin/env bash
# Rebuilds steps_py/demo_data, the aligned folder behind `statetie demo` and the tests.
# Needs Kaldi's programs on the PATH, KALDI_ROOT for steps/ and utils/, and Debian's
#   asterisk-core-sounds-en asterisk-core-sounds-en-g722 pocketsphinx-en-us flite espeak-ng ffmpeg
set -euo pipefail
export LC_ALL=C

target=$(cd "$(dirname "$0")/.." && pwd)/steps_py/demo_data
recordings=/usr/share/asterisk/sounds/en_US_f_Allison
transcripts=/usr/share/doc/asterisk-core-sounds-en/core-sounds-en.txt.gz
dictionary=/usr/share/pocketsphinx/model/en-us/cmudict-en-us.dict

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
ln -s "${KALDI_ROOT:?must name a Kaldi checkout}"/egs/wsj/s5/{steps,utils} .
export PATH=$work/utils:$PATH
touch path.sh
mkdir -p conf wav data/{train,dev,dict}
printf '%s\n' --use-energy=false --dither=0 >conf/mfcc.conf

# Lines of "prompt words...", for the prompts that the dictionary covers.
zcat "$transcripts" | grep -E '^[a-z0-9/_-]+: [^][(<0-9*#]+$' |
  awk 'NR == FNR { known[$1]; next }
       { name = $1; sub(/:$/, "", name); $1 = ""; $0 = tolower($0); gsub(/[^a-z\047]+/, " ")
         for (i = 1; i <= NF; i++) if (!($i in known)) next
         if (NF) print name, $0 }' "$dictionary" - >prompts

# record SET SPEAKER EVERY PHASE: the speaker says the prompts numbered PHASE modulo EVERY.
record() {
  local set=$1 speaker=$2 name words utterance source
  awk -v every="$3" -v phase="$4" 'NR % every == phase' prompts | while read -r name words; do
    utterance=$speaker-${name//\//_}
    source=voice.wav
    case $speaker in
      flite_*) flite -voice "${speaker#flite_}" -t "$words" -o $source ;;
      espeak_*) espeak-ng -v "en-us+${speaker#espeak_}" -w $source "$words" ;;
      *) source=$recordings/$name.g722 ;;
    esac
    [ -f "$source" ] || continue
    # Faint seeded noise: the synthesisers' pauses are digital zeros.
    ffmpeg -nostdin -loglevel error -i "$source" -f lavfi -i anoisesrc=r=16000:a=0.001:seed=1 \
      -filter_complex '[0]aresample=16000[v];[v][1]amix=duration=first' "wav/$utterance.wav"
    echo "$utterance wav/$utterance.wav" >>"data/$set/wav.scp"
    echo "$utterance $words" >>"data/$set/text"
    echo "$utterance $speaker" >>"data/$set/utt2spk"
  done
}
record train allison 1 0
record train flite_slt 2 0
record train flite_rms 2 1
record train espeak_m3 3 0
record train espeak_f2 3 1
record dev flite_awb 6 1
record dev flite_kal16 6 4

awk 'NR == FNR { for (i = 2; i <= NF; i++) used[$i]; next }
     { sub(/\([0-9]+\)$/, "", $1) } $1 in used' prompts "$dictionary" | sort -u >data/dict/lexicon.txt
cut -d' ' -f2- data/dict/lexicon.txt | tr ' ' '\n' | sort -u >data/dict/nonsilence_phones.txt
echo '<unk> SIL' >>data/dict/lexicon.txt
echo SIL | tee data/dict/silence_phones.txt >data/dict/optional_silence.txt
utils/prepare_lang.sh data/dict '<unk>' data/lang_tmp data/lang

for set in train dev; do
  utils/utt2spk_to_spk2utt.pl "data/$set/utt2spk" >"data/$set/spk2utt"
  utils/fix_data_dir.sh "data/$set"
  steps/make_mfcc.sh --nj 1 "data/$set" exp/make_mfcc mfcc
  steps/compute_cmvn_stats.sh "data/$set" exp/make_mfcc mfcc
  sed -i "s|$work/||" "data/$set"/{feats,cmvn}.scp
done
steps/train_mono.sh --nj 2 --totgauss 500 data/train data/lang exp/mono
steps/align_si.sh --nj 2 data/train data/lang exp/mono exp/mono_ali
steps/align_si.sh --nj 1 --retry-beam 100 data/dev data/lang exp/mono exp/mono_ali_dev

mkdir -p "$target"
rm -rf "${target:?}"/{data,exp,mfcc}
cp --parents -t "$target" mfcc/*.ark data/{train,dev}/{feats.scp,cmvn.scp,utt2spk,spk2utt,text} \
  data/lang/{L.fst,oov.int,phones.txt,topo,words.txt} \
  data/lang/phones/{{roots,sets,extra_questions,disambig}.int,context_indep.csl} \
  exp/mono_ali{,_dev}/{ali.*.gz,cmvn_opts,final.mdl,num_jobs,phones.txt,tree}
du -sb "$target"
