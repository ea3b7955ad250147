# yaml-language-server: $schema=schema.json
# The paper's whole grid at a size that a CPU can train: the models are given objects, not pixels.
# Sizes, rates and steps were chosen by error on seen pairs alone, and are frozen: docs/miniature.md.
extends: paper
title: The paper in miniature
protocol: miniature

execution: { device: cpu }

training:
  input: objects
  batch_size: 256
  lr: 2e-3
  structure_lr: 2e-2 # ten times the rate, as in the paper
  schedule: cosine
  warmup_steps: 100
  validate_every: 5%
  select_from: 80% # or a model that stays at chance on held-out pairs could be chosen untrained

every_model:
  stem_layers: 1
  stem_kernel: 1x1
  stem_pools: []
  width: 32
  classifier_channels: 128
  classifier_hidden: 128
  embedding: 128
  encoder_width: 128
  norm_init: ones
  module_init: rescaled

# A mapping gives a value from each rhs up.
models:
  conv-lstm:
    embedding: 32
    training: { steps: 4000 }
  relnet:
    embedding: 32
    g_width: 64
    training: { steps: 4000 }
  film:
    blocks: 2
    training: { lr: 3e-3, steps: { 1: 2000, 4: 3000, 18: 4500 } }
  mac:
    dim: 32
    training:
      lr: { 1: 2.5e-3, 8: 1.2e-3 }
      steps: { 1: 3000, 2: 4000, 4: 5000, 8: 6000, 18: 8000 }
  tree-residual: { training: { steps: 600 } }
  tree-find: { training: { lr: 3e-3, steps: 1000 } }
  shortcut-residual: { training: { steps: { 1: 800, 4: 1500, 18: 2500 } } }
  shortcut-find: { training: { lr: 3e-3, steps: { 1: 1200, 4: 2500, 18: 3500 } } }
  chain-residual: { training: { lr: 1.5e-3, steps: { 1: 1500, 2: 2500, 4: 4000, 18: 8000 } } }
  chain-find: { training: { steps: { 1: 2000, 2: 3000, 4: 4000, 18: 7000 } } }
  stochastic-residual: { training: { steps: { 1: 800, 18: 1500 } } }
  stochastic-find: { training: { steps: { 1: 1500, 18: 3000 } } }
  attention-find: { width: 64, training: { lr: 3e-3, steps: { 1: 1500, 18: 2500 } } }

# A quarter of the paper's dimensions, under the paper's names. A wider MAC needs a lower rate.
variants:
  dim. 64: { dim: 16 }
  dim. 256: { dim: 64, training: { lr: 1.2e-3 } }
  dim. 512: { dim: 128, training: { lr: 6e-4 } }

outputs:
  figure2:
    caption: >-
      Test scenes with their question and answer, brightened for the reader. The miniature's models
      are given these scenes' objects, not their pixels.
  table4:
    caption: >-
      The default has 12 units of dimension 32 and no weight decay. Rows keep the paper's names, and
      each dimension here is a quarter of the one named. The two widest have lower learning rates.
