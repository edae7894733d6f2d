"""A hook for MkDocs: the site has the repository's own layout, so that links work in both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

_ROOT = Path(__file__).parents[1]
_PAGES = ("*.md", "docs/*.*", "examples/*.*", "pipeline/sample/LICENSE.md")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = (path.relative_to(_ROOT) for pattern in _PAGES for path in sorted(_ROOT.glob(pattern)))
    pages = (
        File(str(one), str(_ROOT), config.site_dir, config.use_directory_urls) for one in paths
    )
    return Files([*theme, *pages])
