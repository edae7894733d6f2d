"""One call to the devices: its rates going in, and its figures coming out."""

import math
import time

import numpy as np

from trainer.devices.strategy import Placement
from trainer.loop import control
from trainer.loop.checkpoints import Position
from trainer.recipe import Recipe
from trainer.record import Event
from trainer.settings import TrainSettings
from trainer.step.model import Gan
from trainer.step.replica import Figures
from trainer.step.stepper import Stepper


def spent(position: Position, settings: TrainSettings) -> float:
    """The share of the budget that is used."""
    if settings.steps:
        return position.step / settings.steps
    return min(1.0, position.seconds / (60 * settings.minutes))


def feels_budget(position: Position, recipe: Recipe) -> bool:
    """Whether the next call could be another under a larger budget."""
    settings = recipe.settings
    is_last = bool(settings.steps and position.step + recipe.steps_per_call >= settings.steps)
    return is_last or control.rate_schedule(spent(position, settings), settings.decay) < 1


def call(gan: Gan, stepper: Stepper, placement: Placement, position: Position, free: bool) -> Event:
    """Moves `position` on. A `free` call's time is not taken from the budget."""
    recipe, settings = gan.recipe, gan.recipe.settings
    steps = recipe.steps_per_call
    if settings.steps:
        steps = min(steps, settings.steps - position.step)
    scale = position.rate_scale * control.rate_schedule(spent(position, settings), settings.decay)
    gan.generator_rate.assign(recipe.generator_rate * scale)
    gan.critic_rate.assign(recipe.critic_rate * scale)
    gan.penalty_weight.assign(position.penalty_weight)
    gan.average_rate.assign(control.average_rate(position.step))

    started = time.monotonic()
    per_replica = stepper.run(steps)
    seconds = time.monotonic() - started
    position.seconds += placement.total(seconds if placement.is_chief and not free else 0.0)
    position.step += steps

    examples = steps * recipe.critic_steps * recipe.batch_size
    return summarise(per_replica, recipe.clipping) | {
        "examples": examples,
        "images_per_second": examples / seconds,
        "penalty_weight": float(position.penalty_weight),
        "learning_rate": recipe.generator_rate * scale,
        "seconds": position.seconds,
    }


def summarise(per_replica: np.ndarray, clipping: bool) -> Event:
    """The figures of one call, from the stepper's [replicas, figures]."""
    with np.errstate(invalid="ignore"):
        mean = Figures(*per_replica.mean(0, dtype=np.float64).tolist())

    def deviation(mean_square: float, mean: float) -> float:
        return math.sqrt(max(mean_square - mean * mean, 0))

    figures = {
        "critic_loss": mean.critic_loss,
        "critic_loss_deviation": deviation(mean.critic_loss_squared, mean.critic_loss),
        "generator_loss": mean.generator_loss,
        "wasserstein": mean.wasserstein,
        "replica_losses": per_replica[:, Figures._fields.index("critic_loss")].tolist(),
    }
    if not clipping:
        figures["penalty"] = mean.penalty
        figures["gradient_norm"] = mean.gradient_norm
        figures["gradient_norm_deviation"] = deviation(mean.penalty, mean.gradient_norm - 1)
    return figures
