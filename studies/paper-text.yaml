# yaml-language-server: $schema=schema.json
# The paper's grid with the settings of the paper's text, wherever the authors' code has others.
# These are the library's defaults, but for structure_lr.
extends: paper
title: SQOOP with the settings of the paper's text
protocol: paper-text

training:
  eps: 1e-10

every_model:
  norm_init: ones

models:
  conv-lstm: { encoder: lstm }
  relnet: { encoder: lstm, g: relu }
  film: { encoder: lstm, training: { lr: inherit } }
  # Only these models use structure_lr, so the runs of the others keep the defaults' names.
  stochastic-residual: { training: { structure_lr: 1e-4 } }
  stochastic-find: { training: { structure_lr: 1e-4 } }
  attention-find: { training: { structure_lr: 1e-4 } }
