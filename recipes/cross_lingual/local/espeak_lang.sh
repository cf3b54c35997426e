#!/usr/bin/env bash
# A lang folder with eSpeak NG's IPA pronunciations of the words in some transcripts.
# Usage: espeak_lang.sh VOICE LANG_DIR TEXT...
set -eo pipefail
voice=$1 lang=$2 dict=$2_dict
shift 2
rm -rf "$dict"
mkdir -p "$dict"
cut -d' ' -f2- "$@" | tr ' ' '\n' | grep . | sort -u >"$dict/words"
# In lower case, or it spells short words out. Each line is read as a sentence.
tr '[:upper:]' '[:lower:]' <"$dict/words" | sed 's/$/./' | espeak-ng -q --ipa --sep=' ' -v "$voice" |
  sed -E 's/ˈ|ˌ|\([a-z-]+\)//g; s/ +/ /g; s/^ | $//g' >"$dict/phones"
[ "$(wc -l <"$dict/words")" -eq "$(grep -c . "$dict/phones")" ] || { echo "$0: espeak-ng lost a word" >&2 && exit 1; }
paste -d' ' "$dict/words" "$dict/phones" | cat - <(echo '<UNK> SIL') >"$dict/lexicon.txt"
tr ' ' '\n' <"$dict/phones" | sort -u >"$dict/nonsilence_phones.txt"
echo SIL | tee "$dict/silence_phones.txt" >"$dict/optional_silence.txt"
LC_ALL=C utils/prepare_lang.sh "$dict" '<UNK>' "${lang}_tmp" "$lang"
