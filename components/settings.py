"""The `data`, `gate`, `serving` and `beam` sections of the config."""

import contextlib
import itertools
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, TypeAdapter, WrapValidator, field_validator

from components.io import credentials
from trainer.settings import Auto, Count, Integer, Number, Positive, Section, Share


def _black_then_white(given: Any, validate: Callable[[Any], Any]) -> Any:
    with contextlib.suppress(ValueError):
        if (ends := validate(given)) == "auto" or ends[0] < ends[1]:
            return ends
    raise ValueError("should be auto, or black and then white, such as [0, 4095] or [-1, 1]")


def is_number(value: Any) -> bool:
    """Returns whether `data.holdout` takes the value for a share, and not for a path."""
    return not isinstance(value, str) or bool(re.fullmatch(r"[-+\d.,% ]*([eE]-\d+)?", value))


def no_credential(text: str) -> str:
    """Returns the text, or raises a ValueError if a URL in it holds a credential."""
    if credentials.in_url(text):
        raise ValueError(f"should hold no credential. {credentials.ADVICE}")
    return text


# In the verdict's order. Each is a module of `components.evaluator.checks`.
CHECK_NAMES = (
    "data", "quality", "baseline", "second_opinion", "realism", "artifacts", "coverage", "labels",
    "memorization", "finite", "lipschitz", "convergence", "replicas", "serving",
)  # fmt: skip
CheckName: Any = Literal[CHECK_NAMES]

Text = Annotated[str, Field(min_length=1), AfterValidator(no_credential)]
NotNegative = Annotated[Number, Field(ge=0)]
BlackAndWhite = Annotated[tuple[Number, Number] | Auto, WrapValidator(_black_then_white)]
_HELD_OUT: TypeAdapter[float] = TypeAdapter(Annotated[Number, Field(gt=0, le=0.5)])
_SIDE: TypeAdapter[int] = TypeAdapter(Annotated[Integer, Field(ge=16, le=256)])

# The `gate` settings of the two checks that are steps of their own.
DATA_LIMITS = {"warn_drift", "max_drift", "max_data_loss", "accept_data_change"}
SERVING_LIMITS = {"accept_interface_change", "max_latency_ms"}

MIN_HELD_OUT = 50  # with fewer, the gate's figures are mostly noise
MIN_TRAINING = 200
MOST_SAMPLES = 10_000  # that `gate.samples: auto` compares
AUTO_SIDE = 64  # px


class DataSettings(Section):
    """The config's `data` section: where the images are, and how they are prepared and split."""

    path: Text
    """The [source of the images](data.md#sources)."""
    size: int | str = "auto"
    """The side of a square, from 16 to 256 px, or a width and height such as `96x64`. With `auto`,
    images that all have one size of at most 64 px keep it. Others are resized to 64 px, in their
    own proportions if they are very oblong."""
    color: Literal["auto", "rgb", "gray"] = "auto"
    """`rgb` or `gray`. `auto` is gray only if every image is."""
    fit: Literal["crop", "pad", "stretch", "tiles"] = "crop"
    """How an image gets that shape: `crop` (the centre), `pad`, `stretch` or
    [`tiles`](data.md#tiles)."""
    labels: Literal["auto", "none"] = "auto"
    """`none` ignores class folders and label columns."""
    group: Text = "auto"
    """What names an image's [subject](data.md#subjects): a column, a regular expression on its
    path, or `none`."""
    holdout: float | str = 0.15
    """The share of images that is kept from training, or the path of [your own test
    images](data.md#your-own-test-images)."""
    max_unreadable: Share = 0.1
    """A run stops if more than this share of the images is unreadable."""
    range: BlackAndWhite = "auto"
    """The [values that mean black and white](data.md#the-range-of-values) in arrays and in images
    of over 8 bits, such as `[0, 4095]`."""
    exclude: tuple[Text, ...] = ()
    """[Patterns](data.md#leaving-files-out) of files to leave out."""

    @field_validator("size", mode="before")
    @classmethod
    def _one_side_or_two(cls, size: Any) -> Any:
        if size == "auto":
            return size
        with contextlib.suppress(ValueError):
            sides = re.split("[xX×]", size, maxsplit=1) if isinstance(size, str) else [size]
            width, height = (_SIDE.validate_python(sides[place]) for place in (0, -1))
            return width if width == height else f"{width}x{height}"
        raise ValueError("should be auto, a side from 16 to 256 px, or two such as 96x64")

    @field_validator("group", mode="before")
    @classmethod
    def _words_in_any_case(cls, group: Any) -> Any:
        return group.lower() if str(group).lower() in ("auto", "none") else group

    @field_validator("holdout", mode="before")
    @classmethod
    def _share_or_path(cls, holdout: Any) -> Any:
        if not is_number(holdout):
            return no_credential(holdout)
        with contextlib.suppress(ValueError):
            return _HELD_OUT.validate_python(holdout)
        raise ValueError("should be a share above 0 and up to 0.5, or the path of test images")

    @property
    def test_path(self) -> str | None:
        return self.holdout if isinstance(self.holdout, str) else None

    @property
    def held_out_share(self) -> float:
        """Returns the share of `path` that is held out, which is 0 with separate test images."""
        return 0 if isinstance(self.holdout, str) else self.holdout

    @property
    def sides(self) -> tuple[int, int] | None:
        """Returns the stated height and width, or None for `auto`."""
        stated = str(self.size).split("x")
        return None if self.size == "auto" else (int(stated[-1]), int(stated[0]))

    @property
    def is_tiled(self) -> bool:
        return self.fit == "tiles"

    @property
    def working_side(self) -> int:
        """Returns the side, in px, for which ingest keeps enough of each image."""
        return max(self.sides or [AUTO_SIDE])

    @field_validator("exclude", mode="before")
    @classmethod
    def _one_pattern_as_list(cls, exclude: Any) -> Any:
        return [exclude] if isinstance(exclude, str) else exclude or ()


class GateSettings(Section):
    """The config's `gate` section: how a model is scored, and the checks' limits."""

    extractor: Literal["auto", "inception", "resnet18", "dinov2"] = "auto"
    """The [feature network](metrics.md#extractors) for distances. `auto` is Inception, which gives
    FID."""
    weights: Text | None = None
    """A local file of the extractor's weights."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """`bfloat16` is faster on a CPU that supports it, but can move a distance by over 1%. DINOv2
    does not take it."""
    samples: Annotated[Integer, Field(ge=MIN_HELD_OUT, le=100_000)] | Auto = "auto"
    """[How many samples are scored](gate.md#how-many-images-are-scored). `auto` starts with 300."""
    min_grade: Literal["rough", "fair", "convincing"] = "rough"
    """The lowest [grade](gate.md#the-grade) that is blessed: `rough`, `fair` or `convincing`."""
    skip: tuple[CheckName, ...] = ()
    """The names of checks to turn off."""
    output_range: BlackAndWhite = "auto"
    """The values of black and white of [a model trained elsewhere](other-models.md), such as `[-1,
    1]`."""
    signature: Text = "auto"
    """That model's signature. `auto` is its only one, or `serving_default`."""

    max_fid: Positive | Auto = "auto"
    """The largest distance to the held-out images."""
    tolerance: NotNegative | Auto = "auto"
    """How far the distance may exceed the served model's."""
    second_max_fid: Positive | Auto = "auto"
    """As `max_fid`, under DINOv2."""
    second_tolerance: NotNegative | Auto = "auto"
    """As `tolerance`, under DINOv2."""
    max_junk: Share | Auto = "auto"
    """The largest share of samples that are blank, grainy or unlike the data."""
    max_blurred: Share | Auto = "auto"
    """The largest share of blurred samples."""
    max_color_shift: Share | Auto = "auto"
    """The largest share of pixels with colours that the data lacks."""
    max_artifacts: Positive | Auto = "auto"
    """A factor on each of the default margins for artifacts."""
    min_coverage: Share | Auto = "auto"
    """The least fraction of its expected share of samples that a region or class must get."""
    min_recognition: Share | Auto = "auto"
    """The least share of real images' class separation that samples must keep."""
    max_class_loss: Share = 0.33
    """How much of the served model's separation a class may lose."""
    max_copies: Share | Auto = "auto"
    """The largest share of samples that copy a training image."""
    max_membership_auc: Annotated[Number, Field(ge=0.5, le=1)] | Auto = "auto"
    """The largest AUC of the simple [membership attack](gate.md#membership)."""
    max_norm_error: Positive = 0.25
    """How far the critic's gradient norm may be from its expected value."""
    max_swing: Positive = 0.25
    """How far the Wasserstein estimate may swing, as a share of its early peak."""
    max_rise: Positive = 0.5
    """How far that estimate may climb back, as a share of its early peak."""
    max_overfit: Positive = 1
    """The largest gap between that estimate on training and held-out images, as a share of it."""
    max_replica_difference: NotNegative = 1e-6
    """The largest difference between replicas' weights."""
    max_replica_spread: Positive = 6
    """The largest difference between their losses, in standard errors."""

    warn_drift: Share = 0.03
    """[Data drift](data.md#the-data-check) above this gives a warning."""
    max_drift: Share = 0.2
    """Data drift above this blocks the run."""
    max_data_loss: Share = 0.2
    """Losing this share of the images, or more, blocks the run."""
    accept_data_change: Count | None = None
    """The served version's number, to accept one change of the data."""
    accept_interface_change: Count | None = None
    """The served version's number, to accept one change that breaks its clients."""
    max_latency_ms: Positive | None = None
    """The longest median time for drawing one image."""

    @property
    def fixed_samples(self) -> int | None:
        """Returns the fixed number of samples to score, or None where the gate scores in rounds.

        A stated distance holds for one count alone.
        """
        if self.samples != "auto":
            return self.samples
        return None if self.max_fid == self.tolerance == "auto" else MOST_SAMPLES

    @property
    def grades(self) -> bool:
        """Returns whether a grade is given. It comes from the second opinion's features."""
        return "second_opinion" not in self.skip or self.min_grade != "rough"

    def raises(self, *limits: str) -> bool:
        """Returns whether any of these fixed upper limits is above its default."""
        return any(getattr(self, name) > type(self).model_fields[name].default for name in limits)

    @field_validator("skip", mode="before")
    @classmethod
    def _one_name_as_list(cls, skip: Any) -> Any:
        return [name.strip() for name in skip.split(",")] if isinstance(skip, str) else skip


class ServingSettings(Section):
    """The config's `serving` section: where models are pushed, and under what policy."""

    path: Text | None = None
    """The serving folder: local, `gs://` or `s3://`. It is `WORKDIR/serving` if not set."""
    keep: Count | None = None
    """How many versions stay, and how many staged models. If not set, [the folder's
    policy](serving.md#the-folders-policy) holds, which is at first 5."""
    approval: bool | None = None
    """Whether a blessed model [waits for `wgan promote`](scheduling.md#approval). If not set, the
    folder's policy holds, which is at first false."""


class BeamSettings(Section):
    """The config's `beam` section: the options for Beam's pipelines."""

    args: tuple[str, ...] = ()
    """A list of [Beam options](data.md#other-beam-runners)."""

    @property
    def temp_location(self) -> str | None:
        """Returns `--temp_location`, a folder that the launcher and all workers can reach."""
        words = [word for arg in self.args for word in arg.split("=", 1)]
        return dict(itertools.pairwise(words)).get("--temp_location")

    @field_validator("args")
    @classmethod
    def _workable(cls, args: tuple[str, ...]) -> tuple[str, ...]:
        if any(arg.lower().endswith(("daskrunner", "runner=dask")) for arg in args):
            raise ValueError("should not name DaskRunner, which loses records and reports success")
        if any(arg.removeprefix("--temp_location=").startswith("s3://") for arg in args):
            raise ValueError(
                "should not put --temp_location on s3://, which TensorFlow cannot read"
            )
        no_credential(cls.model_construct(args=args).temp_location or "")
        return args
