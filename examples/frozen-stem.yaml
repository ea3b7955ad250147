# yaml-language-server: $schema=../studies/schema.json
# Does Chain generalise if it is given the stem that Tree has learnt?
settings_from: paper

models:
  chain-on-tree:
    like: chain-residual
    class: frozen_stem:OnFrozenStem
    weights: ../results/published/weights/tree-residual-rhs1-0752c41576/seed0/weights.safetensors

outputs:
  stems:
    cells:
      - { model: [chain-on-tree, chain-residual], rhs: 1 }
