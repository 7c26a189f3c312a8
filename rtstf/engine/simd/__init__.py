"""What the kernels are written with: vector values, state records, small matrices and the compiler."""
