seeds: 1
data: { symbols: 3, objects: 4, train_examples: 48, test_per_question: 2, val_examples: 8 }
training: { steps: 20, batch_size: 8, validate_every: 5 }
every_model: { width: 4, stem_layers: 2, stem_pools: [1, 2], classifier_channels: 4, classifier_hidden: 4 }
outputs: { main: { cells: [{ model: tree-find }] } }
