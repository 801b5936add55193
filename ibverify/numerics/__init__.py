"""What is computed: data, models, training, solvers and kernels, in floating point."""
