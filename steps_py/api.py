"""The public Python API, which docs/api.md describes. Other modules may change without notice."""

from steps_py.comparison.compare import compare
from steps_py.comparison.table import Comparison
from steps_py.core.decision_tree import DecisionTree, Leaf, Root, Split, Table
from steps_py.core.errors import StatetieError
from steps_py.core.findings import Finding
from steps_py.core.settings import Settings
from steps_py.core.statistics import ABSENT, PDF_CLASS, SpeakerStats, StateStats
from steps_py.explain.diff import diff
from steps_py.explain.report import report, report_data
from steps_py.explain.show import show_nodes, show_pdfs, show_summary
from steps_py.explain.subject import Subject
from steps_py.explain.trace import trace
from steps_py.explain.why import why
from steps_py.kaldi.alignments import read_alignment, read_posterior
from steps_py.kaldi.gmm import GmmModel, read_gmm_model
from steps_py.kaldi.matrices import read_matrix
from steps_py.kaldi.questions import compile_questions, read_questions
from steps_py.kaldi.regression import ClassTransforms, read_class_transforms
from steps_py.kaldi.tables import read_table
from steps_py.kaldi.trees import read_tree, write_tree
from steps_py.mapping.settings import MapSettings
from steps_py.mapping.state_mapping import StateMapping, read_mapping
from steps_py.pipeline import programs, speech2vec
from steps_py.pipeline.check import check, check_model
from steps_py.pipeline.config import load_settings
from steps_py.pipeline.corpus import accumulate
from steps_py.pipeline.demo import demo
from steps_py.pipeline.description import read_description
from steps_py.pipeline.lang import Lang, read_lang
from steps_py.pipeline.map_languages import load_map_settings, map_languages
from steps_py.pipeline.map_summary import MapSummary
from steps_py.pipeline.map_transforms import map_transforms, mapped_regtree
from steps_py.pipeline.regression import regtree
from steps_py.pipeline.run import run
from steps_py.pipeline.summary import Summary
from steps_py.pipeline.voice import Folders
from steps_py.stats.speakers import with_groups
from steps_py.stats.storage import read_stats, write_stats
from steps_py.swap.switch import disable, enable
from steps_py.tree.build import build_tree
from steps_py.tree.criteria import Criterion
from steps_py.tree.likelihood import held_out_likelihood
from steps_py.tree.phone_clusters import PhoneClusters
from steps_py.tree.search import Stop
from steps_py.tree.tying import Tying

__all__ = [
    "ABSENT",
    "PDF_CLASS",
    "ClassTransforms",
    "Comparison",
    "Criterion",
    "DecisionTree",
    "Finding",
    "Folders",
    "GmmModel",
    "Lang",
    "Leaf",
    "MapSettings",
    "MapSummary",
    "PhoneClusters",
    "Root",
    "Settings",
    "SpeakerStats",
    "Split",
    "StateMapping",
    "StateStats",
    "StatetieError",
    "Stop",
    "Subject",
    "Summary",
    "Table",
    "Tying",
    "accumulate",
    "build_tree",
    "check",
    "check_model",
    "compare",
    "compile_questions",
    "demo",
    "diff",
    "disable",
    "enable",
    "held_out_likelihood",
    "load_map_settings",
    "load_settings",
    "map_languages",
    "map_transforms",
    "mapped_regtree",
    "programs",
    "read_alignment",
    "read_class_transforms",
    "read_description",
    "read_gmm_model",
    "read_lang",
    "read_mapping",
    "read_matrix",
    "read_posterior",
    "read_questions",
    "read_stats",
    "read_table",
    "read_tree",
    "regtree",
    "report",
    "report_data",
    "run",
    "show_nodes",
    "show_pdfs",
    "show_summary",
    "speech2vec",
    "trace",
    "why",
    "with_groups",
    "write_stats",
    "write_tree",
]
