# The published CBOW, for as long as two cores can bear. The paper trained for 500 epochs.
route: cbow
epochs: 4
epoch_words: 30000
learning_rate: 0.004
tokens_per_word: 20
passes: 5
