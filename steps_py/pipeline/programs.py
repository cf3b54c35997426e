"""What Kaldi's five tree programs do, from file to file. Strings are Kaldi names and specifiers."""

from steps_py.pipeline.questions_programs import cluster_phones, compile_questions
from steps_py.pipeline.statistics_programs import acc_tree_stats, sum_tree_stats
from steps_py.pipeline.tree_program import build_tree

__all__ = ["acc_tree_stats", "build_tree", "cluster_phones", "compile_questions", "sum_tree_stats"]
