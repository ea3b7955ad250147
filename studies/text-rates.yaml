# yaml-language-server: $schema=schema.json
# The two cells in which our runs differ most from the paper, whole, at the rate of the paper's text.
# Every other setting is the default study's. We have not run this study.
settings_from: paper
title: Two cells at the learning rate of the paper's text
protocol: none
seeds: 5

outputs:
  layout:
    title: Stochastic N2NMN (Residual) with its layout trained at 1e-4
    caption: At rhs 1 and p0 0.5. The default study follows the authors' code, which has 1e-3.
    metrics: [test_error_pct, p_tree_final, tree_alone_error_pct, chain_alone_error_pct]
    cells:
      - { model: stochastic-residual, rhs: 1, p0: 0.5, structure_lr: 1e-4 }
  film:
    title: FiLM trained at 1e-4
    caption: At rhs 1. The default study follows the authors' code, which has 3e-4.
    metrics: [test_error_pct, test_error_pct_last]
    cells:
      - { model: film, rhs: 1, lr: 1e-4 }
