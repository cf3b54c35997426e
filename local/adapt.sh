#!/usr/bin/env bash
# Adapts a GMM model to each speaker with regression-tree fMLLR or MLLR, then decodes.
# statetie gives the classes; Kaldi's programs do the rest. It needs neither steps/ nor utils/.
set -eo pipefail

stage=0 stop_stage=2 nj=1 cmd='' type=fmllr supervision=first-pass classes=32 min_count=1000
graph='' test_data='' tree_dir='' regtree='' stack=true by_gaussian=true
acwt=0.083333 beam=13 max_active=7000 lattice_beam=6
usage="Usage: $0 [options] <data-dir> <lang-dir> <model-dir> <out-dir>
 e.g.: $0 data/dev data/lang exp/tri3 exp/tri3/decode_adapted
  --type <fmllr|mllr>     transform the features or the means (default: $type)
  --supervision <first-pass|transcripts>   where the alignments come from (default: $supervision)
  --classes <n>           regression classes (default: $classes)
  --by-gaussian <true|false>   let Gaussians leave their pdf's class (default: $by_gaussian)
  --min-count <frames>    a class with fewer takes an ancestor's transform (default: $min_count)
  --graph <dir>           has HCLG.fst and words.txt (default: <model-dir>/graph)
  --test-data <dir>       decode this speech of the same speakers (default: <data-dir>)
  --tree-dir <dir>        has the model's tree and pdf2class.txt (default: <model-dir>)
  --regtree <file>        take this regression tree instead
  --stack <true|false>    on a SAT model, estimate a global transform first (default: $stack)
  --stage <n>, --stop-stage <n>   0 regression tree, 1 transforms, 2 decoding
  --nj, --cmd, --acwt, --beam, --max-active, --lattice-beam   as in Kaldi's decoding scripts"

fail() { echo "$0: $*" >&2 && exit 1; }

echo "$0 $*"
set +e # a recipe's path.sh is not written for strict mode
# shellcheck source=/dev/null
[ ! -f path.sh ] || . ./path.sh
set -eu
export LC_ALL=C # names are bytes
while [[ ${1-} == -* ]]; do
  [[ $1 != -h && $1 != --help ]] || { echo "$usage" && exit 0; }
  [[ $usage == *" ${1//_/-}"[,\ ]* && $# -gt 1 ]] || fail "unknown option, or no value: $1"$'\n'"$usage"
  name=${1#--} && printf -v "${name//-/_}" %s "$2" && shift 2
done
[ $# -eq 4 ] || fail "expected four folders"$'\n'"$usage"
data=$1 lang=$2 model_dir=$3 dir=$4
graph=${graph:-$model_dir/graph} test_data=${test_data:-$data} model=$model_dir/final.mdl
jobs_dir=$dir/.statetie-jobs new_regtree=$dir/.statetie-regtree workers=()
[[ $type =~ ^f?mllr$ ]] || fail "--type is fmllr or mllr, not '$type'"
[[ $supervision =~ ^(first-pass|transcripts)$ ]] || fail "--supervision is first-pass or transcripts"
[[ "$stack $by_gaussian" =~ ^(true|false)\ (true|false)$ ]] || fail "--stack and --by-gaussian are true or false"
[[ "$stage $stop_stage $nj" =~ ^[0-9]+\ [0-9]+\ [1-9][0-9]*$ ]] || fail "--stage, --stop-stage and --nj take numbers"
[[ -z $cmd || ($dir != *JOB* && $dir =~ ^[[:alnum:]./_+=,@%:-]+$) ]] || fail "--cmd cannot take a folder named $dir"
for file in "$dir"/{*.mdl,ali.1.gz}; do
  [ ! -e "$file" ] || fail "$dir is a model directory, whose files would be overwritten; name one inside it"
done
command -v gmm-est-regtree-fmllr >/dev/null || fail "Kaldi's programs are not on the PATH"

runs() { [ "$stage" -le "$1" ] && [ "$stop_stage" -ge "$1" ]; }
need() { for file; do [ -f "$file" ] || fail "no such file: $file"; done; }
need "$model" {"$data","$test_data"}/{feats.scp,cmvn.scp,utt2spk}
! runs 1 || [ "$supervision" != transcripts ] || need "$data/text" "$model_dir/tree" "$lang"/{L.fst,words.txt,oov.int}
if runs 2 || { runs 1 && [ "$supervision" = first-pass ]; }; then need "$graph"/{HCLG.fst,words.txt}; fi

# The text of a file, however it was saved.
plain() { [ ! -f "$1" ] || sed -e $'1s/^\xef\xbb\xbf//' -e $'s/\r$//' -e '/^[[:space:]]*$/d' "$1"; }

# Gives each job whole speakers, and runs a function in each job's folder.
in_jobs() {
  local work=$1 source=$2 job failed=0
  rm -rf "$jobs_dir"
  jobs=$(plain "$source/utt2spk" | awk -v most="$nj" '!seen[$2]++ && n < most { n++ } END { print n + 0 }')
  [ "$jobs" -gt 0 ] || fail "$source/utt2spk is empty"
  for job in $(seq "$jobs"); do
    mkdir -p "$jobs_dir/$job"
    plain "$source/utt2spk" | sort |
      awk -v job="$job" -v jobs="$jobs" '!($2 in at) { at[$2] = n++ % jobs + 1 } at[$2] == job' >"$jobs_dir/$job/utt2spk"
  done
  { echo 'set -euo pipefail; export LC_ALL=C' && declare -f && declare -p source dir jobs_dir lang model model_dir graph type supervision \
    stack min_count acwt beam max_active lattice_beam && echo "part=\$jobs_dir/\$1; features; $work"; } >"$jobs_dir/run.sh"
  if [ -n "$cmd" ]; then
    $cmd JOB=1:"$jobs" "$dir/log/$work.JOB.log" bash "$jobs_dir/run.sh" JOB || failed=1
  else
    set -m # a process group for each job, which clean_up can end whole
    for job in $(seq "$jobs"); do
      bash "$jobs_dir/run.sh" "$job" </dev/null &>"$dir/log/$work.$job.log" &
      workers+=($!)
    done
    set +m
    for job in "${workers[@]}"; do wait "$job" || failed=1; done
    workers=()
  fi
  [ $failed = 0 ] || fail "a job failed; see $dir/log/$work.*.log"
}

part='' # in a job, its folder
own_lines() { plain "$1" | awk 'NR == FNR { mine[$1]; next } $1 in mine' "$part/utt2spk" - | sort; }

# shellcheck disable=SC2046 # option files hold several words
features() {
  own_lines "$source/feats.scp" >"$part/feats.scp"
  plain "$source/cmvn.scp" >"$part/cmvn.scp"
  awk '{ all[$2] = all[$2] " " $1 } END { for (name in all) print name all[name] }' "$part/utt2spk" |
    sort >"$part/spk2utt"
  apply-cmvn $(plain "$model_dir/cmvn_opts") --utt2spk="ark:$part/utt2spk" "scp:$part/cmvn.scp" "scp:$part/feats.scp" ark:- |
    if [ -f "$model_dir/final.mat" ]; then
      splice-feats $(plain "$model_dir/splice_opts") ark:- ark:- | transform-feats "$model_dir/final.mat" ark:- ark:-
    else
      add-deltas $(plain "$model_dir/delta_opts") ark:- ark:-
    fi | copy-feats ark:- "ark:$part/feats"
  ln -s feats "$part/current"
}

apply_global() {
  transform-feats --utt2spk="ark:$part/utt2spk" "ark:$1" "ark:$part/feats" "ark:$part/adapted"
  ln -sf adapted "$part/current"
}

align_with() {
  if [ "$supervision" = first-pass ]; then
    gmm-decode-faster --acoustic-scale="$acwt" --beam="$beam" --max-active="$max_active" --allow-partial=true \
      "$1" "$graph/HCLG.fst" "ark:$part/current" ark:/dev/null "ark:$part/ali"
  else
    local disambiguation=()
    [ ! -f "$lang/phones/disambig.int" ] || disambiguation=(--read-disambig-syms="$lang/phones/disambig.int")
    own_lines "$source/text" | awk -v unknown="$(plain "$lang/oov.int")" \
      'NR == FNR { id[$1] = $2; next } { for (i = 2; i <= NF; i++) $i = $i in id ? id[$i] : unknown; print }' "$lang/words.txt" - |
      compile-train-graphs "${disambiguation[@]}" "$model_dir/tree" "$1" "$lang/L.fst" ark:- ark:- |
      gmm-align-compiled --acoustic-scale=0.1 --self-loop-scale=0.1 --beam=20 --retry-beam=200 \
        "$1" ark:- "ark,s,cs:$part/current" "ark:$part/ali"
  fi
}

estimate() {
  local unadapted=$model_dir/final.alimdl
  [ -f "$unadapted" ] || unadapted=$model
  align_with "$unadapted"
  if [ "$unadapted" != "$model" ] && $stack; then
    ali-to-post "ark:$part/ali" ark:- |
      weight-silence-post 0.01 "$(plain "$lang/phones/context_indep.csl")" "$unadapted" ark:- ark:- |
      gmm-post-to-gpost "$unadapted" "ark:$part/feats" ark:- ark:- |
      gmm-est-fmllr-gpost --spk2utt="ark:$part/spk2utt" "$model" "ark:$part/feats" ark:- "ark:$part/global"
    apply_global "$part/global"
    align_with "$model"
  fi
  ali-to-post "ark:$part/ali" ark:- | "gmm-est-regtree-$type" "--$type-min-count=$min_count" \
    --spk2utt="ark:$part/spk2utt" "$model" "ark:$part/current" ark:- "$dir/regtree" "ark:$part/transforms"
}

decode() {
  [ ! -f "$dir/global.ark" ] || apply_global "$dir/global.ark"
  options=(--utt2spk="ark:$part/utt2spk" --acoustic-scale="$acwt" --beam="$beam" --max-active="$max_active" --allow-partial=true)
  if [ "$type" = mllr ]; then # Kaldi has no lattice decoder for it
    gmm-decode-faster-regtree-mllr "${options[@]}" "$model" "$graph/HCLG.fst" "$dir/regtree" \
      "ark:$part/current" "ark:$dir/transforms.ark" "ark,t:$part/words"
  else
    gmm-latgen-faster-regtree-fmllr "${options[@]}" --lattice-beam="$lattice_beam" "$model" "$dir/regtree" \
      "$graph/HCLG.fst" "ark:$part/current" "ark:$dir/transforms.ark" ark:- | gzip >"$part/lat.gz"
    gunzip -c "$part/lat.gz" | lattice-best-path --acoustic-scale="$acwt" ark:- "ark,t:$part/words"
  fi
}

clean_up() {
  local worker
  for worker in "${workers[@]}"; do kill -- "-$worker" 2>/dev/null || true; done
  rm -rf "$jobs_dir" "$new_regtree"
}

count_log_lines() { for job in $(seq "$jobs"); do cat "$dir/log/estimate.$job.log"; done | grep -c "$1" || true; }

mkdir -p "$dir/log"
trap clean_up EXIT
if runs 0; then
  if [ -n "$regtree" ]; then
    cp "$regtree" "$new_regtree"
  else
    options=(--classes "$classes")
    [ "$by_gaussian" = false ] || options+=(--by-gaussian)
    if [ "$type" = mllr ]; then # a row of a transform has dimension + 1 unknowns, and speakers miss Gaussians
      dimension=$(gmm-info --print-args=false "$model" | awk '/feature dimension/ { print $NF }')
      options+=(--min-gaussians $((3 * (dimension + 1))))
    fi
    statetie regtree "${options[@]}" "${tree_dir:-$model_dir}" "$model" "$new_regtree"
  fi
  cmp -s "$new_regtree" "$dir/regtree" || rm -f "$dir/transforms.ark" # they are for other classes
  mv "$new_regtree" "$dir/regtree"
fi

if runs 1; then
  need "$dir/regtree"
  in_jobs estimate "$data"
  rm -f "$dir/global.ark"
  [ ! -f "$jobs_dir/1/global" ] || cat "$jobs_dir"/*/global >"$dir/global.ark"
  cat "$jobs_dir"/*/transforms >"$jobs_dir/all" && mv "$jobs_dir/all" "$dir/transforms.ark"
  cut -d' ' -f1 "$jobs_dir"/*/spk2utt | sort >"$dir/speakers"
  count=$(count_log_lines 'Not enough data to compute global')
  [ "$count" = 0 ] || echo "Speakers left unadapted, with under $min_count frames (--min-count): $count"
  count=$(count_log_lines 'Setting MLLR transform to unit')
  [ "$count" = 0 ] || echo "MLLR transforms that Kaldi reset to unit, as their classes have too few Gaussians" \
    "with data: $count. Take fewer classes, or --type fmllr"
  echo "Transforms: $dir/transforms.ark"
fi

if runs 2; then
  need "$dir"/{regtree,transforms.ark,speakers}
  strangers=$(plain "$test_data/utt2spk" | awk 'NR == FNR { known[$1]; next } !($2 in known) && !seen[$2]++ { printf " %s", $2 }' "$dir/speakers" -)
  [ -z "$strangers" ] || fail "these speakers of $test_data have no transforms:$strangers"
  in_jobs decode "$test_data"
  rm -f "$dir"/lat.*.gz "$dir/wer"
  echo "$jobs" >"$dir/num_jobs"
  [ "$type" = mllr ] || for job in $(seq "$jobs"); do mv "$jobs_dir/$job/lat.gz" "$dir/lat.$job.gz"; done
  awk 'NR == FNR { word[$2] = $1; next } { for (i = 2; i <= NF; i++) $i = word[$i]; print }' \
    "$graph/words.txt" "$jobs_dir"/*/words | sort >"$dir/hyp.txt"
  echo "Hypotheses: $dir/hyp.txt"
  if [ -f "$test_data/text" ]; then
    plain "$test_data/text" | compute-wer --print-args=false --text --mode=all ark:- "ark:$dir/hyp.txt" >"$dir/wer"
    sed -n 1p "$dir/wer"
  fi
fi
