# Cross-validation: a split must help speakers that its Gaussians were not estimated on.
# It is the best at predicting unseen speakers with one Gaussian per leaf.
# For a model that will be mixed up, take recommended.yaml.
method: cv

# Speakers are dealt into this many folds. If they are fewer, utterances are.
folds: 5
