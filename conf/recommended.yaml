# Cross-validation, with room left for the mixtures that are trained on the tree.
method: cv

# A leaf's mixture models the differences between speakers, so the tree need not.
centre_speakers: true

# A mixture needs more frames than one Gaussian, so merging charges each leaf this share of MDL's price.
merge_weight: 0.3
