# yaml-language-server: $schema=schema.json
# The outputs and questions of `beyond-full`, at the miniature's size and by its rules.
# The settings below were chosen by error on seen pairs alone, and are frozen: docs/beyond.md.
extends: [mini, beyond-full]
title: Beyond the paper

models:
  transformer:
    dim: 32
    blocks: 2
    heads: 2
    training: { batch_size: 1024, lr: 5e-3, warmup_steps: 50, steps: { 1: 800, 8: 1000 } }
  tree-vector: { blocks: 1, training: { steps: { 1: 3000, 18: 7000 } } }
  chain-vector: { blocks: 1, training: { steps: { 1: 3000, 18: 7000 } } }
