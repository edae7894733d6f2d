"""Real exports of untrained networks, which take a second or two to make."""

from components.training import run
from tests.support import networks_of, tiny
from trainer.export import export


def exported(folder, labels=(), shape=(16, 16, 3), reserved=(), **settings):
    networks = networks_of(tiny(**settings), shape, len(labels))
    export(networks, labels, str(folder), reserved)
    run.write_warm_up_requests(str(folder))
    return str(folder)
