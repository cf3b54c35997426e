# Minimum description length: the data picks the number of leaves.
method: mdl

# A split must gain more than weight * dimension * ln(frames in its root).
# Raise it for a smaller tree.
weight: 1

# quorum: 0.5            # keep half of a root's speakers in each of its leaves
# questions:             # your own, beside the automatic ones
#   nasal: [M, N, NG]
