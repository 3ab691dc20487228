"""Compares a port, which is any nn.Module, with a cfg.

`reference` runs the cfg step by step. `trace` records the tensor operations of the port's forward pass, and `replay`
computes them again with other parameters. `matching` pairs steps with operations by their values, `binding` moves
parameters across a pair, and `causes` explains a step that has no equal. `api` has the public calls.
"""
