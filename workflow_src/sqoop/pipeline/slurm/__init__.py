"""What a real cluster needs beyond Snakemake's Slurm plugin.

`executor` takes the place of the plugin's own, and submits through `sbatch`. `node` runs in a job.
`queries` and `limits` ask Slurm for all three.
"""
