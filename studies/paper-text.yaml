# yaml-language-server: $schema=schema.json
# The paper's grid with the settings of the paper's text, wherever the authors' code has others.
# These are the library's defaults.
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
