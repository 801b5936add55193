"""What each paper claims and why it is true. A paper's folder holds its claims, its proofs and its exact witnesses."""
