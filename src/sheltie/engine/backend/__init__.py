"""What kernels are made of: SIMD lanes, their elementary functions, and compiling."""
