"""Explains any Kaldi tree in phone names. Each view is plain data, which is also its JSON form."""
