# Snakemake applies this to every invocation, over any --profile. Keep it to what must always hold.

# A run's settings are in its path. The other triggers would reschedule finished runs after an
# edited rule, a moved folder or a switch to conda.
rerun-triggers: [mtime]
rerun-incomplete: true # safe: each run is locked, and resumes from its checkpoint
keep-incomplete: true # safe: every file is written whole or not at all
keep-going: true # one failing run does not stop the others
scheduler: greedy # the default solver is slower on hundreds of alike jobs, and no better
