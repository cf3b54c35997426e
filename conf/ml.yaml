# Kaldi's own algorithm: split while the likelihood gains, up to the recipe's leaf count.
# The keys below are left unwritten, so that a recipe's flags still hold.
method: ml

# threshold: 300         # least gain of a split (--thresh)
# merge_threshold: none  # largest loss of a merge; none takes the least gain among the splits
# round_leaves: true     # merge on, down to a multiple of 8
