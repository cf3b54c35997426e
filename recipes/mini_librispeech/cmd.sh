# shellcheck shell=bash
# On a cluster, use queue.pl or slurm.pl.
export train_cmd=run.pl
export decode_cmd=run.pl
