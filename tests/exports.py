"""Real exports of untrained networks, which take a second or two to make."""

from components.training import warm_up
from tests.support import tiny
from trainer.export import export
from trainer.networks import pair


def exported(folder, labels=(), shape=(16, 16, 3), reserved=(), **settings):
    networks = pair.build(tiny(**settings), shape, len(labels), "float32")
    export(networks, labels, str(folder), reserved)
    warm_up.write(str(folder))
    return str(folder)
