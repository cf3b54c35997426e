# The published skip-gram, for as long as two cores can bear. The paper trained for 500 epochs.
route: skipgram
epochs: 4
epoch_words: 30000
learning_rate: 0.004
tokens_per_word: 20
passes: 5
