# yaml-language-server: $schema=studies/schema.json
# The paper's study: 480 runs on 6 datasets. docs/studies.md lists every key.
# A changed setting makes other runs and overwrites nothing.
# Where the paper's text and the authors' code differ, docs/departures.md says which is followed.

title: "Systematic Generalization: What Is Required and Can It Be Learned?"

seeds: 5 # for each cell that does not say otherwise

data:
  symbols: 36 # A-Z, 1-9, 0
  objects: 5
  image_size: 64
  distractors: released # or appendix, or distinct
  train_examples: 1000000
  test_per_question: 10
  val_examples: 1000

# For every model. Steps and batch sizes default to the paper's Table 3:
#   nmn residual, attention-find   50,000 x 64     mac        100,000 x 128
#   nmn find, stochastic, film    200,000 x 64     conv-lstm  200,000 x 128
#   relnet                        500,000 x 64
training:
  lr: 1e-4
  structure_lr: 1e-3 # of the layout and attention logits, as in the authors' code; the paper says 1e-4
  eps: 1e-8 # as in the authors' code; the paper says 1e-10
  validate_every: 1000

every_model:
  norm_init: uniform # the authors' PyTorch started batch norm's scales at U(0, 1)

# One model's options, with its own `training` if need be. These are the authors' code's.
models:
  conv-lstm: { encoder: bigru }
  relnet: { encoder: bigru, g: linear }
  film: { encoder: gru, training: { lr: 3e-4 } }
  mac: { cells: 12, dim: 128 }

# Named changes to a model: the rows of Table 4, and Appendix B.
variants:
  1 unit: { cells: 1 }
  2 units: { cells: 2 }
  3 units: { cells: 3 }
  6 units: { cells: 6 }
  24 units: { cells: 24 }
  dim. 64: { dim: 64 }
  dim. 256: { dim: 256 }
  dim. 512: { dim: 512 }
  weight decay 0.00001: { training: { weight_decay: 1e-5 } }
  weight decay 0.0001: { training: { weight_decay: 1e-4 } }
  weight decay 0.001: { training: { weight_decay: 1e-3 } }
  hard-coded: { control: hard-coded }

# How far from the paper's value still counts as reproduced. Fixed before any run.
margins:
  share: 0.2 # of the paper's error or loss
  error_min: 1 # points
  error_max: 5
  loss_min: 0.05
  p_tree: 0.1
  fit: 5 # a run has fitted if it errs less than this on seen pairs

# Each output is a Snakemake target. A group under `cells` stands for all its combinations.
outputs:
  figure1:
    kind: layouts
    title: "Figure 1: module layouts"
    caption: >-
      The three ways of wiring the same three modules, for the question X R Y. Each module is
      parametrised by one word, and arrows carry feature maps.

  figure2:
    kind: examples
    title: "Figure 2: SQOOP examples"
    caption: Test scenes with their question and answer, brightened for the reader.

  figure3:
    kind: error-by-split
    title: "Figure 3: error by split"
    caption: >-
      Error on held-out pairs against the number of partners that each symbol had in training.
      A model generalises systematically if it stays low on the left. At rhs 35 every pair is seen in training.
    cells:
      - model: [conv-lstm, relnet, film, mac, own] # own: any that the study adds under `models`
        rhs: [1, 2, 4, 8, 18, 35]
      - model: [tree-residual, chain-residual, shortcut-residual, tree-find, chain-find, shortcut-find]
        rhs: [1, 2, 4, 8, 18, 35]

  table1:
    title: "Table 1: layout induction"
    caption: Stochastic N2NMN, which starts by trusting the tree with probability p0.
    metrics: [test_error_pct, test_loss, p_tree_final]
    cells:
      - { model: [stochastic-residual, stochastic-find], rhs: [1, 18], p0: [0.1, 0.5, 0.9] }

  figure4:
    kind: p-tree-curves
    title: "Figure 4: p(tree) during training"
    caption: One line a run. At 1 the model has become a tree, and at 0 a chain.
    metrics: [p_tree_final]
    cells:
      - { model: stochastic-residual, rhs: [1, 18], p0: 0.5 }

  table2:
    title: "Table 2: parametrisation induction"
    caption: The two models that learn which word to attend to.
    metrics: [test_error_pct, test_loss]
    cells:
      - { model: [attention-find, mac], rhs: [1, 2, 18], seeds: 10 }
      - { model: mac, rhs: 1, seeds: 15 }

  figure5:
    kind: kappa-scatter
    title: "Figure 5: attention quality of Attention N2NMN"
    caption: One point a run. Kappa is 1 when X and Y each have a module to themselves; rho is Spearman's.
    metrics: [kappa, test_error_pct]
    cells:
      - { model: attention-find, rhs: [1, 2, 18], seeds: 10 }

  figure6:
    kind: attention-curves
    title: "Figure 6: attention during training"
    caption: The weight that each module gives each word, in the run with the lowest seed (left) and in all runs (right).
    metrics: [kappa]
    cells:
      - { model: attention-find, rhs: 18, seeds: 10 }

  table3:
    kind: protocol
    title: "Table 3: training details"
    caption: Read from this study's settings. The paper's are layers / subsampling / steps / batch size.

  table4:
    title: "Table 4: MAC variants"
    caption: The default has 12 units of dimension 128 and no weight decay.
    metrics: [train_error_pct, test_error_pct]
    cells:
      - { model: mac, rhs: 1, variant: default, seeds: 15 }
      - model: mac
        rhs: 1
        variant:
          - 1 unit
          - 2 units
          - 3 units
          - 6 units
          - 24 units
          - dim. 64
          - dim. 256
          - dim. 512
          - weight decay 0.00001
          - weight decay 0.0001
          - weight decay 0.001

  figure7:
    kind: kappa-scatter
    title: "Figure 7: attention quality of MAC"
    caption: One point a run. Kappa is 1 when X and Y each have a cell to themselves; rho is Spearman's.
    metrics: [kappa, test_error_pct]
    cells:
      - { model: mac, rhs: [1, 2, 4, 8, 18], seeds: 10 }

  appendix_b:
    title: "Appendix B: hard-coded MAC"
    caption: >-
      Half of the cells attend to X alone and half to Y alone. The paper prints no number, and says
      that it does worse than MAC's best runs (claim 13).
    metrics: [test_error_pct, kappa]
    cells:
      - { model: mac, rhs: 1, variant: hard-coded }

  appendix_c:
    title: "Appendix C: each layout of the mixture alone"
    caption: >-
      The trained Stochastic N2NMN, run as a tree only and as a chain only. For Residual at rhs 1 and
      p0 0.5, the paper's errors are about 1% and 40% (claim 10).
    metrics: [test_error_pct, tree_alone_error_pct, chain_alone_error_pct]
    cells:
      - { model: [stochastic-residual, stochastic-find], rhs: [1, 18], p0: [0.1, 0.5, 0.9] }
