"""Word embeddings from aligned speech. Training and embedding need PyTorch, gensim and Faiss."""
