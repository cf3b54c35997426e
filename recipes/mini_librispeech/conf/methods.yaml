# The folder METHOD or METHOD_LEAVES holds one system. Without LEAVES the data picks the size,
# and the leaf count that the training scripts insist on is no ceiling.
overrides:
  "*/stock_*": {method: stock}
  "*/ml_*": {method: ml}
  "*/mdl_*": {method: mdl}
  "*/mdl/*": {method: mdl, max_leaves: none}
  "*/quorum/*": {method: mdl, quorum: 0.5, max_leaves: none}
  "*/stc/*": {method: stc, max_leaves: none}
  "*/cv/*": {method: cv, max_leaves: none}
  "*/recommended/*": {method: cv, centre_speakers: true, merge_weight: 0.3, max_leaves: none}
