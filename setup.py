"""TFX comes with an extra, `older` or `newer`, because no one release installs everywhere."""

from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent


def requirements(name: str) -> list[str]:
    lines = (ROOT / "requirements" / f"{name}.in").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


setup(
    name="wgan-pipeline",
    version="0.5.0",
    description="A TFX pipeline that turns a folder of images into a gated, served generator",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.10",
    packages=find_packages(include=["wgan*", "pipeline*", "components*", "trainer*"]),
    package_data={
        "pipeline.sample": ["*.zip", "*.md"],
        "components.report": ["*.html"],
        "components.results": ["*.html"],
        "pipeline.serve": ["*.html"],
        "trainer.tpu_check": ["*.lock"],
    },
    install_requires=requirements("common"),
    extras_require={"older": requirements("older"), "newer": requirements("newer")},
    entry_points={"console_scripts": ["wgan = wgan.__main__:main"]},
)
