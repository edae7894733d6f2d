import subprocess
import sys

import pytest

from tests.support import ROOT

# In a process with little memory, because Beam takes a torn element for a list of billions.
SLOW_TO_ENCODE = """
import resource, time
import apache_beam as beam
from apache_beam.testing.util import assert_that, equal_to
from components import beam_jobs
from components.settings import BeamSettings

class Slow(int):
    def __reduce__(self):
        time.sleep(1.3)
        return int, (int(self),)

resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
threads = BeamSettings(args=["--direct_running_mode=multi_threading", "--direct_num_workers=2"])
with beam_jobs.new_pipeline(threads) as pipeline:
    slow = pipeline | "Two" >> beam.Create([1, 2]) | beam.Map(Slow).with_output_types(object)
    one = pipeline | "One" >> beam.Create([0])
    assert_that(one | beam.Map(lambda _, all: sum(all), beam.pvalue.AsList(slow)), equal_to([3]))
"""


@pytest.mark.slow
def test_worker_threads_send_an_element_whole_however_long_it_takes_to_encode():
    subprocess.run([sys.executable, "-c", SLOW_TO_ENCODE], cwd=ROOT, check=True, timeout=300)
