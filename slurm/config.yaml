# snakemake --profile slurm. Account, partitions and GPU syntax go in site.yaml, beside this file.
# Memory and time are set in the rules, so any other Slurm profile works too.
__use_yte__: true
__definitions__:
  - import subprocess

executor: slurm
jobs: 100
retries: 3 # each resumes from the checkpoint, with more time and memory
latency-wait: 60
slurm-requeue: true # so that a preempted job comes back

# sacct never answers on a cluster that keeps no accounts.
?if "accounting_storage/slurmdbd" not in subprocess.getoutput("scontrol show config"):
  slurm-status-command: squeue
