import re

import pytest

from tests.support import noise, wgan_json, write_images

pytestmark = pytest.mark.fast

ODD_LABEL = '<script src=x>"&'


@pytest.mark.slow
def test_the_largest_report_is_small_self_contained_and_shows_labels_as_text(tmp_path):
    """Noise at 256 px is the most that a picture can weigh."""
    shape = (256, 256, 3)
    write_images(tmp_path / "data", noise(500, shape), [ODD_LABEL, "plain"] * 250)
    for seed, name in enumerate(("new", "old"), 1):
        write_images(tmp_path / name, noise(50, shape, seed))
    flags = ["--data=data", "--baseline=old", "--set=gate.extractor=resnet18"]
    # A limit that nothing meets, so that the exit code is known.
    result = wgan_json("gate", "new", *flags, "--set=gate.max_fid=1e-9", cwd=tmp_path, code=3)

    page = (tmp_path / result["report"]).read_text()
    assert "256 × 256 × 3" in page
    assert len(page.encode()) < 5e6
    assert "<script" not in page
    assert "&lt;script src=x&gt;" in page
    assert set(re.findall(r'(?:src|href)="(\w*)', page)) == {"data"}
