"""statetie: state-tying trees for Kaldi recipes. The public API is in `steps_py.api`."""

__version__ = "0.5.0"
