"""The half that needs only JAX and NumPy. It uses JAX's first device.

python -m benchmarks.on_jax.train BUNDLE.npz WEIGHTS.npz SECONDS
"""

import json
import sys
import time
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import compiler
from jax._src.interpreters import mlir
from jax._src.lib import _jax

from trainer import schedule
from trainer.networks.design import Pairing
from trainer.tpu_check.compile_for_tpu import to_stablehlo

_SECONDS_A_CALL = 2  # between changes of the rates


class Program:
    def __init__(self, bundle: dict[str, np.ndarray]) -> None:
        self.facts, device = json.loads(bundle["facts"].item()), jax.devices()[0]
        self.state = [jnp.asarray(bundle[f"state/{n}"]) for n in range(len(self.facts["state"]))]
        with mlir.make_ir_context():
            self._executable = device.client.compile_and_load(
                to_stablehlo(bundle["hlo"].tobytes()),
                _jax.DeviceList((device,)),
                compiler.get_compile_options(1, 1),
            )

    def __getitem__(self, name: str) -> jax.Array:
        return self.state[self.facts["state"].index(name)]

    def __setitem__(self, name: str, value: float) -> None:
        self.state[self.facts["state"].index(name)] = jnp.float32(value)

    def step(self, batch: Sequence[jax.Array]) -> list[jax.Array]:
        results = self._executable.execute([*batch, *self.state])
        for result, place in self.facts["updates"]:
            self.state[place] = results[result]
        return results[: len(self.facts["metrics"])]


def _draw(
    step: int, images: jax.Array, labels: jax.Array, like: Sequence[jax.Array], every: int
) -> list[jax.Array]:
    """A `trainer.step.batches.Batch`, drawn alike but from JAX's random numbers."""
    keys = jax.random.split(jax.random.key(step), 7)
    _, flips, _, rows, latents, mix, _, draws = (one.shape for one in like)
    picks = jax.random.randint(keys[0], rows, 0, len(images))
    chosen = jnp.arange(mix[1]) % every == jax.random.randint(keys[1], (mix[0], 1), 0, every)
    drawn = [
        images[picks[:-1]],
        jax.random.uniform(keys[2], flips),
        jax.random.uniform(keys[6], flips),
        labels[picks],
        jax.random.normal(keys[3], latents),
        jax.random.uniform(keys[4], mix),
        chosen / chosen.mean(1, keepdims=True),
        jax.random.uniform(keys[5], draws),
    ]
    return [one.astype(model.dtype) for one, model in zip(drawn, like, strict=True)]


def main(bundle_path: str, weights_path: str, seconds: str) -> None:
    jax.config.update("jax_enable_x64", True)  # the optimizers count in int64
    bundle = dict(np.load(bundle_path))
    program = Program(bundle)
    fields = [jnp.asarray(value) for key, value in bundle.items() if key.startswith("batches/")]
    batches = list(zip(*fields, strict=True))
    found = np.array([program.step(batch) for batch in batches])
    difference = np.abs(found - bundle["expected"]) / (1 + np.abs(bundle["expected"]))

    images, labels = (jnp.asarray(bundle[name]) for name in ("images", "labels"))
    draw = jax.jit(_draw, static_argnums=4)
    rates = {name: float(program[name]) for name in ("generator_rate", "critic_rate")}
    steps, started, curve = len(batches), time.monotonic(), []
    while (share := (time.monotonic() - started) / float(seconds)) < 1:
        for name, rate in rates.items():
            program[name] = rate * schedule.decay(share, program.facts["decay"])
        program["ema_rate"] = schedule.ema_rate(steps)
        if pairing := program.facts["pairing"]:
            passes = steps * batches[0][0].shape[1] / len(images)
            program["paired_share"] = schedule.paired_share(
                Pairing(**pairing), steps, program.facts["explained"], passes
            )
        until = time.monotonic() + min(_SECONDS_A_CALL, float(seconds) / 20)
        rows: list[jax.Array] = []
        while not rows or time.monotonic() < until:
            batch = draw(steps, images, labels, batches[0], program.facts["penalty_every"])
            rows.append(program.step(batch))
            jax.block_until_ready(rows[-2:-1])  # so that the host is only one step ahead
            steps += 1
        curve.append([steps, *np.mean(np.array(rows), 0).tolist()])

    exported = [name for name in program.facts["state"] if name.startswith(("average/", "prior/"))]
    np.savez(weights_path, curve=curve, **{name: program[name] for name in exported})
    last = dict(zip(program.facts["metrics"], curve[-1][1:], strict=True))
    facts = {"device": jax.devices()[0].device_kind, "steps": steps}
    print(json.dumps(facts | {"difference_from_tensorflow": float(difference.max())} | last))


if __name__ == "__main__":
    main(*sys.argv[1:])
