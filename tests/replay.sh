#!/usr/bin/env bash
# The tree-building calls that Kaldi's training scripts make, for machines without those scripts.
# Usage, in the demo's directory: replay.sh deltas|lda_mllt|sat|quick|chain|multiple_sources|sgmm DIR
set -eo pipefail
# shellcheck source=/dev/null
. ./path.sh
script=$1 dir=$2
lang=data/lang ali=exp/mono_ali model=exp/mono_ali/final.mdl topo=data/lang/topo
context=() old_model=() sources=("")
mkdir -p "$dir/log"
cp $lang/phones.txt "$dir"

case $script in
  quick) old_model=("$ali/tree" "$model") ;;
  chain | multiple_sources)
    context=(--context-width=2 --central-position=1) topo=chain.topo model=chain.mdl
    [ "$script" = chain ] || sources=(0. 1.)
    ;;
esac
options=("${context[@]}" "--ci-phones=$(cat $lang/phones/context_indep.csl)" "$model")

for source in "${sources[@]}"; do
  for job in 1 2; do
    # Split by utterance, so that every speaker spans the jobs.
    part=data/train/split2utt/$job
    mkdir -p $part
    for file in feats.scp cmvn.scp utt2spk; do cp data/train/$file $part; done
    awk "NR % 2 == $job - 1" data/train/feats.scp >$part/feats.scp
    features="ark,s,cs:apply-cmvn --utt2spk=ark:$part/utt2spk scp:$part/cmvn.scp scp:$part/feats.scp ark:- |"
    case $script in
      lda_mllt | sat) features+=" splice-feats ark:- ark:- | transform-feats lda.mat ark:- ark:- |" ;;
      *) features+=" add-deltas ark:- ark:- |" ;;
    esac
    [ "$script" != sat ] || features+=" transform-feats --utt2spk=ark:$part/utt2spk ark,s,cs:trans ark:- ark:- |"
    alignments="ark:gunzip -c $ali/ali.1.gz $ali/ali.2.gz|"
    if [ $model = chain.mdl ]; then
      convert-ali --frame-subsampling-factor=3 $ali/final.mdl $model chain.tree "$alignments" ark:- |
        acc-tree-stats "${options[@]}" "$features subsample-feats --n=3 ark:- ark:- |" ark:- "$dir/$source$job.treeacc"
    else
      acc-tree-stats "${options[@]}" "$features" "$alignments" "$dir/$job.treeacc"
    fi
  done
done
sum-tree-stats "$dir/treeacc" "$dir"/*.treeacc
rm "$dir"/*.treeacc
cluster-phones "${context[@]}" "$dir/treeacc" $lang/phones/sets.int "$dir/questions.int"
cat $lang/phones/extra_questions.int >>"$dir/questions.int"
compile-questions "${context[@]}" $topo "$dir/questions.int" "$dir/questions.qst"
if [ "$script" = sgmm ]; then
  exec build-tree-two-level --binary=false --max-leaves-first=60 --max-leaves-second=200 "$dir/treeacc" \
    $lang/phones/roots.int "$dir/questions.qst" $topo "$dir/tree" "$dir/pdf2group.map"
fi
build-tree "${context[@]}" --verbose=1 --max-leaves=200 --cluster-thresh=-1 "$dir/treeacc" $lang/phones/roots.int \
  "$dir/questions.qst" $topo "$dir/tree" 2>&1 | tee "$dir/log/build_tree.log" >&2
gmm-init-model --write-occs="$dir/1.occs" "$dir/tree" "$dir/treeacc" $topo "$dir/1.mdl" "${old_model[@]}"
rm "$dir/treeacc"
