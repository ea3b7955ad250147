# yaml-language-server: $schema=schema.json
# Questions that the paper leaves open, at the paper's size. We have not run this study:
# its new models' steps and rates are uncalibrated. See docs/beyond.md.
extends: paper
title: Beyond the paper, at full size
protocol: none

models:
  transformer:
    training: { optimizer: adamw, weight_decay: 0.01, lr: 3e-4, schedule: cosine, warmup_steps: 2% }

outputs:
  scenes:
    kind: by-axis
    title: Scenes with and without the shortcut
    caption: >-
      In the released scenes, one object's position gives most of the answer away. In the others
      X and Y are neighbours among objects that were placed without regard to the question.
    x: placement
    columns: placement
    cells:
      - model: [tree-residual, chain-residual, film, mac]
        rhs: [1, 18]
        data.placement: [released, neighbours]

  transformer:
    kind: error-by-split
    title: A Transformer by split
    caption: A plain encoder over the stem's cells and the three words. At rhs 35 every pair is seen.
    cells:
      - { model: transformer, rhs: [1, 2, 4, 8, 18, 35] }

  vector:
    kind: by-axis
    title: Vector-NMN as a tree and as a chain
    caption: Its modules pass on one vector, and each of them sees the scene.
    cells:
      - { model: [tree-vector, chain-vector, tree-residual, chain-residual], rhs: [1, 18] }

  tipping:
    kind: by-axis
    title: Where layout induction tips over
    caption: Stochastic N2NMN (Find) at rhs 1, which starts by trusting the tree with probability p0.
    x: p0
    metrics: [p_tree_final, test_error_pct]
    cells:
      - { model: stochastic-find, rhs: 1, p0: [0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9] }

  # The paper's outputs are left to `paper` and `mini`.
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
  shortcut:
    ask: Does the paper's effect survive without the shortcut?
    tests:
      - { cell: scenes model=tree-residual rhs=1 placement=neighbours, below: 1 }
      - { cell: scenes model=chain-residual rhs=1 placement=neighbours, above: 40 }
      - cell: scenes model=film rhs=1 placement=neighbours
        minus: scenes model=tree-residual rhs=1 placement=neighbours
        above: 10
      - cell: scenes model=mac rhs=1 placement=neighbours
        minus: scenes model=tree-residual rhs=1 placement=neighbours
        above: 10
  flattered:
    ask: Does the shortcut flatter the generic models?
    tests:
      - cell: scenes model=film rhs=1 placement=neighbours
        minus: scenes model=film rhs=1 placement=released
        above: 0
      - cell: scenes model=mac rhs=1 placement=neighbours
        minus: scenes model=mac rhs=1 placement=released
        above: 0
  transformer:
    ask: Does a Transformer generalise systematically?
    tests:
      - { cell: transformer rhs=1, below: 1 }
      - { cell: transformer rhs=2, below: 1 }
      - { cell: transformer rhs=4, below: 1 }
      - { cell: transformer rhs=8, below: 1 }
      - { cell: transformer rhs=18, below: 1 }
      - { cell: transformer rhs=35, below: 1 }
  vector:
    ask: Does Vector-NMN rescue the chain?
    tests:
      - { cell: vector model=chain-vector rhs=1, below: 1 }
      - { cell: vector model=chain-vector rhs=18, below: 1 }
      - cell: vector model=chain-vector rhs=1
        minus: vector model=chain-residual rhs=1
        below: -10
  vector_tree:
    ask: Does Vector-NMN generalise as a tree?
    tests:
      - { cell: vector model=tree-vector rhs=1, below: 1 }
  tipping:
    ask: Does layout induction tip over between p0 0.1 and 0.5, as in the paper?
    tests:
      - { cell: tipping p0=0.1, metric: p_tree_final, below: 0.25 }
      - { cell: tipping p0=0.5, metric: p_tree_final, above: 0.75 }
