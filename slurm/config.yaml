# snakemake --profile slurm. Account, partitions and GPU syntax go in site.yaml, beside this file.
# Memory and time are set in the rules, so any other Slurm profile works too.

executor: slurm
jobs: 100
retries: 3 # each resumes from the checkpoint, with more time and memory
latency-wait: 60
slurm-requeue: true # so that a preempted job comes back
