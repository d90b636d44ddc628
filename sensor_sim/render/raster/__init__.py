"""Finding what each pixel sees first, on the CPU, by rasterising."""
