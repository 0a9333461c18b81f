"""Learning a kernel from a Gaussian process's likelihood.

The process shares the SVR's kernel. Unlike cross-validation its likelihood has a gradient, so
hundreds of parameters cost about as much as one. The model itself is always an SVR.
"""
