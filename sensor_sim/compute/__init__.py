"""What computations run on: kernels, vector lanes, random numbers, threads and the GPU."""
