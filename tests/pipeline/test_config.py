import pytest

from pipeline.config import reading
from trainer.common.errors import InputError

pytestmark = pytest.mark.fast

CLEAN = """name: shoes
data:
  path: phötos
  color: gray
train:
  learning_rate: 1e-4
  steps: 10
"""
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))
SAVED_AS = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows ANSI": CLEAN.encode("cp1252"),
    "other case": CLEAN.replace("data", "Data").replace("color: gray", "COLOR: Gray").encode(),
    "empty section and lines": f"# Title\n\n{CLEAN}\ngate:\n".encode(),
    "stray tabs": CLEAN.replace(": ", ":\t").replace("\n", "\t\n").encode(),
    "no-break spaces": CLEAN.replace(" ", "\xa0").encode(),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "one byte of another encoding": CLEAN.encode() + b"# Tom\x92s\n",
    "a comment of 100,000 spaces": f"#{' ' * 100_000}x\n{CLEAN}".encode(),
    "an alias": CLEAN.replace("steps: 10", "<<: &short {steps: 10}").encode(),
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
        (CLEAN, "data.size=9999", "a side from 16 to 256 px, or two such as 96x64"),
        (
            CLEAN,
            "train={replicas: 3, batch_size: 64}",
            "must be a multiple of the number of replicas",
        ),
        (CLEAN, "data.range=[9, 1]", "data.range is [9, 1], but should be auto, or black and"),
        (CLEAN, "gate.output_range=255", "is 255, but should be auto, or black and then white"),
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
        (LAUGHS + "? *a9\n: 1", "name=a", "limit of 10,000 values"),
        (LAUGHS + "beam: {args: *a9}", "name=a", "limit of 10,000 values"),
        ("data: &d {path: *d}", "name=a", "stands for itself"),
        ("data: [" + "1," * 400_000 + "]", "name=a", "limit of 10,000 values"),
        ("data: " + "[" * 900_000, "name=a", "nested more than 20 deep"),
        ("? [a, b]\n: 1", "name=a", "line 1, is not valid YAML: a key must be a word"),
        (CLEAN + "  seed: " + "9" * 5000, "name=a", "not valid YAML"),
        ("data: {path: *.png}", "name=a", "Put quotes around a pattern"),
        ("data: !!bool x", "name=a", "not valid YAML"),
        ("#" * 2**21, "name=a", "limit of 1 MB"),
    ],
    ids=lambda value: value[:25],
)
def test_a_mistake_is_named(load, content, override, cause):
    with pytest.raises(InputError) as error:
        load(content, override)
    assert cause in str(error.value)


@pytest.mark.parametrize("word", ["007", "1.10", "2024-01-01", "1e3", "no", "true"])
def test_a_name_or_path_stays_as_it_was_typed(load, tmp_path, word):
    config = load(f"name: {word}\ndata: {{path: {word}}}")
    assert (config.name, config.data.path) == (word, str(tmp_path / word))


def test_a_pattern_keeps_its_case_and_its_star(load):
    assert load("data: {path: a, exclude: IMG_*}").data.exclude == ("IMG_*",)
    assert load(CLEAN, "data.exclude=*_Mask.png").data.exclude == ("*_Mask.png",)
    assert load(CLEAN, "data.exclude=[A/*, b]").data.exclude == ("A/*", "b")


def test_a_list_of_patterns_may_name_numbered_folders(load):
    assert load("data: {path: a, exclude: [2019, 007]}").data.exclude == ("2019", "007")
    assert load(CLEAN, "data.exclude=[2019, 007]").data.exclude == ("2019", "007")


def test_a_signature_keeps_its_case(load):
    assert load(f"{CLEAN}gate: {{signature: drawImages}}").gate.signature == "drawImages"
    assert load(CLEAN, "gate.signature=On").gate.signature == "On"


def test_yes_and_off_are_flags(load):
    config = load("data: {path: a}\ntrain: {flip: Yes}", "train.self_correct=off")
    assert (config.train.flip, config.train.self_correct) == (True, False)


@pytest.mark.parametrize(
    ("in_file", "override", "blamed"),
    [
        ("seed: 1", "train.steps=0", ["--set: train.steps is 0"]),
        ("batch_size: 64", "train.replicas=3", ["--set: train.batch_size (64)"]),
        ("seed: -1", "train.steps=5", ["c.yaml: train.seed is -1"]),
        ("seed: -1", "train.seed=-2", ["--set: train.seed is -2"]),
        ("seed: -1", "gate.sample=5", ["c.yaml: train.seed is -1", "--set: gate.sample is not"]),
    ],
)
def test_a_mistake_is_blamed_on_where_it_was_made(load, in_file, override, blamed):
    with pytest.raises(InputError) as error:
        load(f"{CLEAN}  {in_file}", override)
    for line, words in zip(str(error.value).splitlines(), blamed, strict=True):
        assert words in line


def test_a_dict_and_settings_mean_what_a_file_and_set_do(load, tmp_path):
    tree = {"name": "shoes", "data": {"path": tmp_path / "phötos", "color": "Gray"}}
    settings = {"train": {"steps": 10, "minutes": 10}, "train.learning_rate": 1e-4}
    assert reading.load(tree, settings) == load(CLEAN)
    assert "train" not in tree
    assert reading.load(tree, {"name": 2024}).name == "2024"
