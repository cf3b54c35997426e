"""Puts our programs in front of Kaldi's for one recipe, and takes them out again."""
