import pytest

from pipeline.config import reading
from trainer.errors import InputError

CLEAN = """name: shoes
data:
  path: phötos
  color: gray
train:
  learning_rate: 1e-4
  steps: 10
"""
SAVED_AS = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows ANSI": CLEAN.encode("cp1252"),
    "other case": CLEAN.replace("data", "Data").replace("color: gray", "COLOR: Gray").encode(),
    "empty section and lines": f"# Title\n\n{CLEAN}\ngate:\n".encode(),
    "stray tabs": CLEAN.replace(": ", ":\t").replace("\n", "\t\n").encode(),
    "no-break spaces": CLEAN.replace(" ", "\xa0").encode(),
    "leading zero": CLEAN.replace("10\n", "010\n").encode(),
}


@pytest.fixture
def load(tmp_path):
    def run(content, *overrides):
        (tmp_path / "c.yaml").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return reading.load(str(tmp_path / "c.yaml"), overrides)

    return run


def test_numbers_and_paths(load, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    config = load(CLEAN, "serving.path=out", "gate.skip=coverage,realism", "train.minutes=2")
    assert config.train.learning_rate == 0.0001
    assert (config.train.minutes, config.train.steps) == (2, None)
    assert config.data.path == str(tmp_path / "phötos")
    assert config.serving.path == str(tmp_path / "elsewhere" / "out")
    assert config.gate.skip == ("coverage", "realism")


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_config_as_people_save_it(load, form):
    assert load(SAVED_AS[form]) == load(CLEAN)


@pytest.mark.parametrize(
    ("content", "override", "cause"),
    [
        (CLEAN, "train.batchsize=3", "Did you mean train.batch_size?"),
        (CLEAN, "steps=3", "Did you mean train.steps?"),
        (CLEAN, "trian.steps=3", "Did you mean train?"),
        (CLEAN, "train.steps=0", "train.steps is 0, but should be greater than or equal to 1"),
        (CLEAN, "train.steps=yes", "train.steps is True, but should be a number"),
        (CLEAN, "train.minutes=nan", "finite number"),
        (CLEAN, "data.size=9999", "less than or equal to 256 or 'auto'"),
        (CLEAN, "train.replicas=3", "must be a multiple of the number of replicas"),
        (CLEAN, "name=../up", "letters, digits"),
        (CLEAN, "gate.skip=all", "gate.skip is 'all'"),
        (CLEAN, "beam.args=[--runner=DaskRunner]", "loses records"),
        (CLEAN, "train.steps", "section.key=value"),
        ("data: {path: [", "name=a", "line 1, is not valid YAML"),
        ("data:\n\tpath: a", "name=a", "Indent with spaces"),
        (CLEAN + "train: {}", "name=a", "line 8, is not valid YAML: 'train' is set twice"),
        ("data: photos", "name=a", "should be a section"),
        ("train: {}", "name=a", "data.path is required"),
        ("", "name=a", "should hold settings"),
        ("#" * 2**21, "name=a", "limit of 1 MB"),
    ],
    ids=lambda value: value[:25],
)
def test_a_mistake_is_named(load, content, override, cause):
    with pytest.raises(InputError) as error:
        load(content, override)
    assert cause in str(error.value)
