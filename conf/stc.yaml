# Shared decision tree clustering (STC): a question is used only if it splits every speaker's data.
# This is not Kaldi's STC, semi-tied covariance.
method: stc

# A split must gain more than weight * dimension * the sum over speakers of ln(their frames in its root).
weight: 1

# The speaker with the least data limits the tree. With many small speakers, relax the rule:
# quorum: 0.5                            # each side of a split keeps this share of the speakers
# speaker_groups: data/train/spk2gender  # or groups stand in for speakers
