# yaml-language-server: $schema=schema.json
# What do modular networks need to learn the right structure?
# Every question and its tests were written down before its runs.
extends: mini
title: Priors for modular networks
protocol: none
seeds: 10

outputs:
  layout_rate:
    kind: by-axis
    title: How fast the layout learns
    caption: >-
      Stochastic N2NMN (Find) at rhs 1, which starts by trusting the tree with probability 0.1.
      The miniature's rate is 0.02.
    x: structure_lr
    x_label: Learning rate of the layout
    metrics: [p_tree_final, test_error_pct]
    cells:
      - { model: stochastic-find, rhs: 1, p0: 0.1, structure_lr: [0.007, 0.02, 0.06] }

  longer:
    kind: by-axis
    title: Tree with four times the steps
    caption: NMN-Tree (Residual) at rhs 1. The miniature trains it for 600 steps.
    x: steps
    x_label: Training steps
    cells:
      - { model: tree-residual, rhs: 1, steps: [600, 2400] }

  figure1: null
  figure2: null
  figure3: null
  figure4: null
  figure5: null
  figure6: null
  figure7: null
  table1: null
  table2: null
  table3: null
  table4: null
  appendix_b: null
  appendix_c: null

# Bounds are on held-out error in percent, unless a metric is named.
questions:
  slower:
    ask: Does Stochastic N2NMN find the tree from p0 0.1 if its layout learns three times slower?
    tests:
      - { cell: layout_rate structure_lr=0.007, metric: p_tree_final, above: 0.75 }
  faster:
    ask: Does it find the tree if its layout learns three times faster?
    tests:
      - { cell: layout_rate structure_lr=0.06, metric: p_tree_final, above: 0.75 }
  rate:
    ask: Does a slower layout end nearer the tree than a faster one?
    tests:
      - cell: layout_rate structure_lr=0.007
        minus: layout_rate structure_lr=0.06
        metric: p_tree_final
        above: 0
  longer:
    ask: Is Tree's error at rhs 1 only due to short training?
    tests:
      - { cell: longer steps=2400, below: 1 }
      - { cell: longer steps=2400, minus: longer steps=600, below: 0 }
