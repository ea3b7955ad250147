# yaml-language-server: $schema=../studies/schema.json
# The paper, plus one more line in Figure 3:
#   snakemake figure3 --profile slurm --config study=examples/own-model.yaml
extends: paper

models:
  gated-cnn:
    class: gated_cnn:GatedCnn # looked for beside this file first
    revision: 1 # raise it to train in new folders, and keep the old runs in place
    width: 64 # every other key goes to the constructor
    training: { steps: 50000 }
