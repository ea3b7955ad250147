# yaml-language-server: $schema=schema.json
# Every model for a few steps on a tiny dataset: a check of the machinery, not of the science.
title: Smoke test
seeds: 1

data:
  symbols: 6
  objects: 4
  image_size: 32
  min_gap: 3
  collision: tile
  train_examples: 480
  test_per_question: 2
  val_examples: 32

training: { steps: 20, batch_size: 16, lr: 1e-3, validate_every: 10, train_probe: 32 }

every_model:
  width: 8
  stem_layers: 3
  stem_pools: [1, 2, 3]
  classifier_channels: 16
  classifier_hidden: 16
  embedding: 8
  encoder_width: 8
  g_width: 16
  blocks: 2
  cells: 2
  dim: 8

outputs:
  quick:
    title: One model
    cells:
      - model: tree-residual
  every_model:
    kind: error-by-split
    title: Every model
    cells:
      - model: [conv-lstm, relnet, film, mac, attention-find, stochastic-residual, stochastic-find]
      - model: [tree-residual, chain-residual, shortcut-residual, tree-find, chain-find, shortcut-find]
      - model: [transformer, tree-vector, chain-vector]
