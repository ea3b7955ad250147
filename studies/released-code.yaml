# yaml-language-server: $schema=schema.json
# The paper's grid with the settings of the authors' released code, wherever the two disagree.
# Batch norm's initial scales come from `paper`.
extends: paper
title: SQOOP with the settings of the released code
protocol: released-code

data:
  held_out: half # half of the held-out pairs are tested, and `val` comes from the other half

training:
  eps: 1e-8

models:
  film: { encoder: gru, training: { lr: 3e-4 } }
  conv-lstm: { encoder: bigru }
  relnet: { encoder: bigru, g: linear }
  attention-find: { training: { steps: 200000 } }
