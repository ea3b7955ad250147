# yaml-language-server: $schema=schema.json
# The paper's central result in minutes on a CPU: smaller pictures, fewer symbols, narrow models.
title: "Demo: a tree of modules generalises, and a chain does not"
seeds: 2

data:
  symbols: 8
  objects: 4
  image_size: 32
  min_gap: 3
  collision: tile
  distractors: distinct # among 8 symbols, a repeated X or Y would give away many answers
  train_examples: 100000
  val_examples: 500

training:
  steps: 5000 # a chain can stay at chance for over 3,000
  batch_size: 32
  lr: 1e-3 # at 3e-3 the chain often never leaves chance
  validate_every: 250
  # Late, because the chain is near 50% on held-out pairs throughout, so the choice of the best
  # weights on `val` could fall on ones that have not yet learnt the seen pairs.
  select_from: 4500
  train_probe: 256

every_model:
  width: 16
  stem_layers: 3
  stem_pools: [1, 2, 3]
  classifier_channels: 64
  classifier_hidden: 128

outputs:
  figure3:
    kind: error-by-split
    title: Error on seen and held-out pairs
    caption: >-
      Each symbol is trained with two of its seven partners. The first panel asks about those pairs in new
      pictures, and the second about all other pairs. Both models have the same modules; only their
      wiring differs.
    metrics: [seen_error_pct, test_error_pct]
    cells:
      # With one partner there are only 8 pairs, and some tree seeds stay near 15% held-out error.
      - { model: [tree-residual, chain-residual], rhs: 2 }

  figure1:
    kind: layouts
    title: Module layouts
    caption: The three ways of wiring the same three modules. Arrows carry feature maps.

  figure2:
    kind: examples
    title: Examples
    caption: Test scenes with their question and answer, brightened for the reader.
