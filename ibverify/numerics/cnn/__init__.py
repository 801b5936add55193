"""Linear convolutional networks. Data is written z = y·x, as an array (N, n) or (N, n, n)."""
