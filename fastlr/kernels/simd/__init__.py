"""What every kernel is built from: compiling, threads and the vector type."""
