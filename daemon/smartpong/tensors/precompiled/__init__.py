"""Functions compiled ahead of time for a CPU, by AOTInductor, into shared libraries that are kept on disk.

Beside torch.compile, a library loads without tracing or importing the compiler, a call costs less and releases the GIL,
and several are built side by side. Only SmartPong's own code comes here, since the cache must know all the source.
"""
