"""Prints the floating-point operations of the XLA program on standard input. It needs only JAX."""

import sys

import jax
from jaxlib import xla_client

module = xla_client.XlaComputation(sys.stdin.buffer.read()).as_hlo_module()
print(xla_client._xla.hlo_module_cost_analysis(jax.devices("cpu")[0].client, module)["flops"])
