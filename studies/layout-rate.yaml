# yaml-language-server: $schema=schema.json
# Why do our runs of Table 1 part ways, where the paper's stay mixed?
# The questions were written down before the runs, but after a pilot: docs/full-size.md.
settings_from: paper
title: The layout's learning rate, in shortened runs at full size
protocol: none
seeds: 5

training: { steps: 12000 } # of the paper's 200,000; our runs of Table 1 had parted ways by 10,000
execution: { precision: fp32 }

outputs:
  rates:
    title: Stochastic N2NMN (Residual) after 12,000 steps
    caption: >-
      At rhs 1 and p0 0.5, in fp32. The authors' code trains the layout at 1e-3, and the paper's text
      at 1e-4. These shortened runs can explain a difference from Table 1, but cannot reproduce it.
    metrics: [p_tree_final, p_tree_distance, seen_error_pct_tree_last, seen_error_pct_chain_last]
    cells: &both
      - { model: stochastic-residual, rhs: 1, p0: 0.5, structure_lr: [1e-3, 1e-4] }
  p_tree:
    kind: p-tree-curves
    title: p(tree) during training
    caption: One line a run. At 1 the model has become a tree, and at 0 a chain.
    metrics: [p_tree_final]
    cells: *both

questions:
  part_ways:
    ask: At 1e-3, do runs part ways in fp32 as they did in bf16?
    tests:
      - { cell: rates structure_lr=1e-3, metric: p_tree_distance, above: 0.1 }
  stay_mixed:
    ask: At 1e-4, do all runs stay mixed, with both layouts fitted?
    tests:
      - { cell: rates structure_lr=1e-4, metric: p_tree_distance, below: 0.1 }
      - { cell: rates structure_lr=1e-4, metric: seen_error_pct_tree_last, below: 5 }
      - { cell: rates structure_lr=1e-4, metric: seen_error_pct_chain_last, below: 5 }
