"""What a real cluster needs beyond Snakemake's Slurm plugin.

`supervisor` runs in Snakemake and puts `bin/` first on its PATH, so that the plugin's calls of
Slurm pass through `relay`. `node` runs in a job. `queries` and `limits` ask Slurm for all three.
"""
