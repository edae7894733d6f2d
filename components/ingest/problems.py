"""Why a file is not used: a limit that it passes, or what it is if it is not an image."""

import re
from typing import Literal

# What code may act on, since a problem's text is for people. Another try may read an `unread` file.
Kind = Literal["", "excluded", "link", "unread", "duplicate", "mask", "held_out", "blank"]

# The limits are above what cameras produce, and docs/data.md states them.
MAX_PIXELS = 256_000_000  # the largest phone sensors have 200 million
MAX_PIXELS_IN_PAGES = 16 * MAX_PIXELS  # of one TIFF
MAX_FILE_BYTES = 1 << 30
MAX_MANIFEST_BYTES = 1 << 30
# An archive is refused when it unpacks to more than the allowance and past the ratio as well.
MAX_EXPANSION = 200
EXPANSION_ALLOWANCE = 1 << 30

FILE_TOO_LARGE = f"larger than the limit of {MAX_FILE_BYTES >> 20} MB"
TOO_MANY_PIXELS = f"more than the limit of {MAX_PIXELS // 10**6} megapixels"
TOO_MANY_PAGES = f"this page and the rest pass {MAX_PIXELS_IN_PAGES // 10**6:,} megapixels in all"


HEAD_BYTES = 512

# What a failed copy leaves in a file's place.
_STAND_INS = {
    rb"version https://git-lfs": "a Git LFS pointer; fetch the files with `git lfs pull`",
    rb"\S*/annex/objects/": "a git-annex pointer; fetch the files with `git annex get`",
    rb"(?i)\s*<(!doctype html|html)": "not an image but a web page, as a failed download leaves",
    rb"\0{512}": "all zeros, as a copy that was cut off leaves",
}
RAW = "a camera's raw file; export it as JPEG"
_CONVERT = "convert it to PNG"
_UNSUPPORTED = {
    rb"\x80[\x02-\x05]": "a Python pickle, which could run code; save its arrays as .npz",
    rb"PK\x03\x04.{26}[^/]*/data\.pkl": "a PyTorch file, which could run code; save it as .npz",
    rb"MATLAB \d": "a MATLAB file; save its arrays as .npz",
    rb".{16}\xde\xc0\xef\xbe": "an LMDB database; export its images",
    rb"ARROW1|\xff{4}..\0\0": "an Arrow file; save it as Parquet",
    rb"7z\xbc\xaf|Rar!|\x28\xb5\x2f\xfd": "a 7z, RAR or Zstandard archive; unpack it",
    rb".{128}DICM": f"a DICOM file; {_CONVERT}",
    rb"II\*\0.{4}CR|FUJIFILM|IIRO|IIU\0|.{4}ftypcrx": RAW,
    rb"II[*+]\0|MM\0[*+]": "a TIFF that is damaged, raw, or of colour floats or many bands",
    rb"\xff\x0a|\0\0\0\x0c(JXL |jP  )": f"JPEG XL or JPEG 2000; {_CONVERT}",
    rb"8BPS|v/1\x01|P[1-6]\s+[#\d]": f"a Photoshop, OpenEXR or Netpbm file; {_CONVERT}",
    rb"%PDF|(<\?xml.*)?<svg": f"a PDF or SVG file; {_CONVERT}",
    rb".{4}ftyp(isom|mp4|qt)|\x1a\x45\xdf\xa3|RIFF.{4}AVI": "a video; extract its frames",
}


# For the kinds that their first bytes do not give away, or that are packed.
_RAW_SUFFIXES = "dng nef nrw arw sr2 cr2 cr3 crw raf orf rw2 pef srw 3fr iiq erf x3f"
_BY_SUFFIX = {
    "dcm dicom ima": f"a DICOM file; {_CONVERT}",
    "nii nii.gz": "a NIfTI volume; save its slices as PNG",
    "nrrd mha mhd mgz mrc": "an NRRD, MetaImage, MGH or MRC volume; save its slices as PNG",
    "fits fit fts fits.gz fz": f"a FITS file; {_CONVERT}",
    "czi nd2 lif oib oir ims dm3 dm4": "a microscope's own file; export it as TIFF",
    "svs ndpi mrxs scn": "a whole-slide image; cut it into tiles",
    "nc grib grb2": "a NetCDF or GRIB file; save its arrays as .npz",
    "hdr exr pfm": f"a Radiance, OpenEXR, PFM or ENVI file; {_CONVERT}",
    "tga dds pcx ico icns qoi ktx ktx2 jxr": f"a {{}} image; {_CONVERT}",
    "jp2 j2k jxl ppm pgm pbm pnm": f"a {{}} image; {_CONVERT}",
    "psd xcf kra ase aseprite": f"an editor's {{}} file; {_CONVERT}",
    "svg svgz eps ai emf wmf pdf": f"a drawing in {{}}; {_CONVERT}",
    "mp4 mov m4v avi mkv webm mpg mpeg wmv mts 3gp": "a video; extract its frames",
    "xlsx xls ods numbers": "a spreadsheet; save it as CSV",
    "mat": "a MATLAB file; save its arrays as .npz",
    "raw": "raw sensor values, or a camera's raw file; export it as PNG",
}


def _suffix(name: str, among: str) -> str | None:
    return next((one for one in among.split() if name.lower().endswith(f".{one}")), None)


def is_raw(name: str) -> bool:
    """Returns whether the name has the suffix of a camera's raw file."""
    return _suffix(name, _RAW_SUFFIXES) is not None


def _first(table: dict[bytes, str], content: bytes) -> str | None:
    head = content[:HEAD_BYTES]
    return next((cause for start, cause in table.items() if re.match(start, head, re.S)), None)


def stand_in(content: bytes) -> str | None:
    """Describes the content if it is what a failed copy leaves, such as a Git LFS pointer."""
    return _first(_STAND_INS, content)


def not_an_image(content: bytes, name: str) -> str:
    """Returns what an undecodable file is and how to convert it, as far as that is known."""
    by_suffix = (
        cause.format(suffix.upper())
        for among, cause in _BY_SUFFIX.items()
        if (suffix := _suffix(name, among))
    )
    known = stand_in(content) or next(by_suffix, None) or _first(_UNSUPPORTED, content)
    return known or "not an image in a supported format"
