# yaml-language-server: $schema=schema.json
# What do modular networks need to learn the right structure?
# Every question and its tests were written down before its runs: docs/priors.md.
settings_from: mini
title: Priors for modular networks, in miniature
seeds: 10

models:
  entropy: { like: attention-find, class: "attention_priors:Penalised", penalty: entropy, weight: 0.1 }
  overlap: { like: attention-find, class: "attention_priors:Penalised", penalty: overlap, weight: 0.1 }
  # The demo's sizes. Its steps and rate were chosen by error on seen pairs alone.
  small-tree:
    like: tree-find
    width: 16
    stem_layers: 3
    stem_kernel: 3x3
    stem_pools: [1, 2, 3]
    classifier_channels: 64
    training: { input: pixels, steps: 8000, batch_size: 32, lr: 1e-3 }

variants:
  demo scenes:
    data:
      symbols: 8
      image_size: 32
      min_gap: 3
      collision: tile
      placement: neighbours # the released placement needs four objects
      train_examples: 100000
      val_examples: 500

test_sets:
  two_objects: { objects: 2, outputs: distractors }
  three_objects: { objects: 3, outputs: distractors }
  four_objects: { objects: 4, outputs: distractors }

outputs:
  penalties:
    kind: by-axis
    title: Penalties on the attention
    caption: >-
      The miniature's Attention N2NMN, which is given the objects and not pixels, at rhs 1. One
      penalty is on the entropy of each module's attention, and one on the overlap of two modules'
      attention. Kappa is 1 when X and Y each have a module to themselves.
    x: weight
    x_label: Weight of the penalty
    metrics: [test_error_pct, kappa, seen_error_pct]
    cells:
      - { model: attention-find, rhs: 1 }
      - { model: [entropy, overlap], rhs: 1, weight: [0.01, 0.1, 1] }

  sharpness:
    title: What the penalties do to the attention
    caption: Entropy is in nats, and is at most 1.10. Overlap is 0.33 for even attention.
    metrics: [scalar.entropy, scalar.overlap]
    cells:
      - { model: [entropy, overlap], rhs: 1, weight: [0.01, 0.1, 1] }

  layout_rate:
    kind: by-axis
    title: How fast the layout learns
    caption: >-
      The miniature's Stochastic N2NMN (Find) at rhs 1, which starts by trusting the tree with
      probability 0.1. Its usual rate is 0.02.
    x: structure_lr
    x_label: Learning rate of the layout
    metrics: [p_tree_final, test_error_pct]
    cells:
      - { model: stochastic-find, rhs: 1, p0: 0.1, structure_lr: [0.007, 0.02, 0.06] }

  longer:
    kind: by-axis
    title: Tree with four times the steps
    caption: The miniature's NMN-Tree (Residual) at rhs 1, which usually trains for 600 steps.
    x: steps
    x_label: Training steps
    cells:
      - { model: tree-residual, rhs: 1, steps: [600, 2400] }

  distractors:
    kind: by-axis
    title: Tree with fewer distractors
    caption: >-
      NMN-Tree (Find) at rhs 1 and the demo's size, on pixels. It trains on scenes of 2, 3 or 4
      objects, and is tested on held-out pairs in scenes of each size. Scenes of two objects have a
      shortcut: a rule that sees only one object's rank errs 0.0% on them, and Y's half 13.3%.
    x: objects
    x_label: Objects in training
    metrics:
      - test_error_pct.two_objects
      - test_error_pct.three_objects
      - test_error_pct.four_objects
      - seen_error_pct
    cells:
      - { model: small-tree, variant: demo scenes, rhs: 1, objects: [2, 3, 4] }

# Bounds are on held-out error in percent, unless a metric is named.
questions:
  entropy_weak:
    ask: Does an entropy penalty of 0.01 let Attention N2NMN find its parametrisation?
    tests:
      - { cell: penalties model=entropy weight=0.01, metric: kappa, above: 0.9 }
      - { cell: penalties model=entropy weight=0.01, minus: penalties model=attention-find, below: 0 }
  entropy_medium:
    ask: Does an entropy penalty of 0.1 let Attention N2NMN find its parametrisation?
    tests:
      - { cell: penalties model=entropy weight=0.1, metric: kappa, above: 0.9 }
      - { cell: penalties model=entropy weight=0.1, minus: penalties model=attention-find, below: 0 }
  entropy_strong:
    ask: Does an entropy penalty of 1 let Attention N2NMN find its parametrisation?
    tests:
      - { cell: penalties model=entropy weight=1, metric: kappa, above: 0.9 }
      - { cell: penalties model=entropy weight=1, minus: penalties model=attention-find, below: 0 }
  overlap_weak:
    ask: Does an overlap penalty of 0.01 let Attention N2NMN find its parametrisation?
    tests:
      - { cell: penalties model=overlap weight=0.01, metric: kappa, above: 0.9 }
      - { cell: penalties model=overlap weight=0.01, minus: penalties model=attention-find, below: 0 }
  overlap_medium:
    ask: Does an overlap penalty of 0.1 let Attention N2NMN find its parametrisation?
    tests:
      - { cell: penalties model=overlap weight=0.1, metric: kappa, above: 0.9 }
      - { cell: penalties model=overlap weight=0.1, minus: penalties model=attention-find, below: 0 }
  overlap_strong:
    ask: Does an overlap penalty of 1 let Attention N2NMN find its parametrisation?
    tests:
      - { cell: penalties model=overlap weight=1, metric: kappa, above: 0.9 }
      - { cell: penalties model=overlap weight=1, minus: penalties model=attention-find, below: 0 }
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
  pairs_alone:
    ask: >-
      In scenes of two objects, does Tree err more on held-out pairs if it trained without
      distractors? (These scenes have a shortcut: a rank rule errs 0.0%, and Y's half 13.3%.)
    tests:
      - cell: distractors objects=2
        minus: distractors objects=4
        metric: test_error_pct.two_objects
        above: 0
  among_others:
    ask: In scenes of four objects, does it err more if it trained without distractors?
    tests:
      - cell: distractors objects=2
        minus: distractors objects=4
        metric: test_error_pct.four_objects
        above: 0
  one_is_enough:
    ask: Is one distractor in training as good as two, within 5 points, in scenes of four objects?
    tests:
      - cell: distractors objects=3
        minus: distractors objects=4
        metric: test_error_pct.four_objects
        below: 5
