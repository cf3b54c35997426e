"""Kaldi's file formats, streams and command-line conventions."""
