"""What the kernels are written with: vector values, state records and the decorator that compiles them."""
