"""One collection, written in every layout and container. Each returns the path to read."""

import io
import json
import shutil
import struct
import tarfile
import zipfile
import zlib

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow as tf
from PIL import Image

from tests.support import encoded, write_images

SPLITS = ("train", "val", "test")


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def tarred(path, files):
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def deep_png(values):
    """16-bit RGB or RGBA, which Pillow cannot write."""

    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    height, width, channels = values.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {3: 2, 4: 6}[channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + chunks


def deep_tiff(values, order="<", deflate=False):
    """16-bit RGB, likewise."""
    body = values.astype(f"{order}u2").tobytes()
    body = zlib.compress(body) if deflate else body
    height, width, _ = values.shape
    tags = {256: width, 257: height, 258: 16, 259: 8 if deflate else 1, 262: 2, 273: 122}
    tags |= {277: 3, 278: height, 279: len(body)}
    entries = b"".join(struct.pack(f"{order}HHIHH", tag, 3, 1, n, 0) for tag, n in tags.items())
    start = {"<": b"II", ">": b"MM"}[order] + struct.pack(f"{order}HIH", 42, 8, len(tags))
    return start + entries + bytes(4) + body


def table(header, rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in [*filter(None, [header]), *rows])


def numbered(images, labels):
    return [
        (i, image, int(label)) for i, (image, label) in enumerate(zip(images, labels, strict=True))
    ]


def class_folders(folder, images, labels):
    return write_images(folder, images, labels)


def splits_above_classes(folder, images, labels):
    rows = numbered(images, labels)
    return put(folder, {f"set/{SPLITS[i % 3]}/{y}/{i}.png": encoded(x) for i, x, y in rows})


def zip_of_splits(folder, images, labels):
    splits_above_classes(folder / "in", images, labels)
    return shutil.make_archive(folder / "set", "zip", folder / "in")


def a_zip_for_each_part(folder, images, labels):
    for part in range(2):
        rows = numbered(images, labels)[part::2]
        files = {f"part{part}/{y}/{i}.png": encoded(x) for i, x, y in rows}
        zipped(folder / f"part{part}.zip", files)
    return folder


def stylegan_zip(folder, images, labels):
    rows = [(f"{i // 5:05d}/img{i:08d}.png", x, y) for i, x, y in numbered(images, labels)]
    stated = json.dumps({"labels": [[name, y] for name, _, y in rows]})
    return zipped(
        folder / "set.zip", {n: encoded(x) for n, x, _ in rows} | {"dataset.json": stated}
    )


def webdataset(folder, images, labels):
    for shard in range(2):
        files = {}
        for i, x, y in numbered(images, labels)[shard::2]:
            files |= {f"{i:04d}.cls": f"{y}\n".encode(), f"{i:04d}.png": encoded(x)}
        tarred(folder / f"plants-{shard:06d}.tar", files)
    return folder


def json_beside_each(folder, images, labels):
    for i, x, y in numbered(images, labels):
        put(folder, {f"{i}.png": encoded(x), f"{i}.json": json.dumps({"url": "", "label": y})})
    return folder


def metadata_in_each_split(folder, images, labels):
    for start, split in enumerate(SPLITS[:2]):  # both splits use the same file names
        rows = numbered(images[start::2], labels[start::2])
        lines = (json.dumps({"file_name": f"{i}.png", "label": y}) for i, _, y in rows)
        files = {f"{i}.png": encoded(x) for i, x, _ in rows} | {"metadata.jsonl": "\n".join(lines)}
        put(folder / split, files)
    return folder


def kaggle_folder(folder, images, labels):
    rows = numbered(images, labels)
    put(folder, {f"train/{i:x}.tif": encoded(x, "TIFF") for i, x, _ in rows})
    stated = table(["ImageId", "Class"], [(f"{i:x}", y) for i, _, y in rows], ";")
    return put(folder, {"train_labels.csv": stated.encode("utf-16")})


def kaggle_manifest(folder, images, labels):
    put(folder, {f"test/{i:x}.tif": encoded(255 - x, "TIFF") for i, x in enumerate(images)})
    return kaggle_folder(folder, images, labels) / "train_labels.csv"


def an_array_for_each(folder, images, labels):
    return put(folder, {f"{y}/{i}.npy": npy(x) for i, x, y in numbered(images, labels)})


def tensors_in_a_tar(folder, images, labels):
    rows = numbered(images, labels)
    files = {f"{y}/{i}.npy": npy(np.float32(x.transpose(2, 0, 1) / 127.5 - 1)) for i, x, y in rows}
    return tarred(folder / "set.tar", files)


def an_npz_for_each(folder, images, labels):
    for i, x, y in numbered(images, labels):
        np.savez(folder / f"{i}.npz", image=x, label=y)
    return folder


def labels_beside_an_array(folder, images, labels):
    stack = np.asfortranarray(images.astype(np.int64))
    return put(folder, {"X_train.npy": npy(stack), "y_train.npy": npy(np.int8(labels))})


def one_hot_npz(folder, images, labels):
    np.savez_compressed(folder / "set.npz", images=images / 255, labels=np.eye(4)[np.int8(labels)])
    return folder / "set.npz"


def hdf5(folder, images, labels):
    with h5py.File(folder / "set.hdf5", "w") as root:
        for start, split in enumerate(SPLITS[:2]):
            stack = images[start::2].transpose(0, 3, 1, 2)
            root.create_dataset(f"{split}/images", data=stack, compression="gzip")
            root[f"{split}/labels"] = labels[start::2]
    return folder / "set.hdf5"


def hdf5_of_files(folder, images, labels):
    with h5py.File(folder / "set.h5", "w") as root:
        files = root.create_dataset("png", [len(images)], h5py.vlen_dtype(np.uint8))
        for i, image in enumerate(images):
            files[i] = np.frombuffer(encoded(image), np.uint8)
        root["targets"] = np.int8(labels)
    return folder


def hdf5_of_groups(folder, images, labels):
    with h5py.File(folder / "set.h5", "w") as root:
        for i, x, y in numbered(images, labels):
            root[f"{y}/{i}"] = x
    return folder / "set.h5"


def parquet(folder, images, labels):
    files = [{"bytes": encoded(image), "path": None} for image in images]
    rows = pa.table({"img": files, "label": [3 - int(label) for label in labels]})
    info = {"info": {"features": {"label": {"names": ["3", "2", "1", "0"]}}}}
    rows = rows.replace_schema_metadata({"huggingface": json.dumps(info)})
    pq.write_table(rows, folder / "train-00000-of-00001.parquet", row_group_size=100)
    return folder


def records(folder, images, labels, raw=False):
    with tf.io.TFRecordWriter(str(folder / "train.record-00000-of-00001")) as writer:
        for _, x, y in numbered(images, labels):
            example = tf.train.Example()
            feature = example.features.feature
            feature["image/encoded"].bytes_list.value.append(x.tobytes() if raw else encoded(x))
            feature["shape"].int64_list.value.extend(x.shape)
            feature["image/class/label"].int64_list.value.append(y)
            writer.write(example.SerializeToString())
    return folder


def raw_records(folder, images, labels):
    return records(folder, images, labels, raw=True)


def cifar_batches(images, labels, coarse=b""):
    rows = [
        coarse + bytes([y]) + x.transpose(2, 0, 1).tobytes() for _, x, y in numbered(images, labels)
    ]
    return {"bin/data_batch_1.bin": b"".join(rows[::2]), "bin/test.bin": b"".join(rows[1::2])}


def cifar_10_in_a_tar(folder, images, labels):
    return tarred(folder / "set.tar.gz", cifar_batches(images, labels))


def cifar_100(folder, images, labels):
    return put(folder, cifar_batches(images, labels, coarse=b"\x09"))


def pixel_columns(folder, images, labels):
    header = [*(f"pixel{i:04d}" for i in range(images[0].size)), "label"]
    text = table(header, [[*x.ravel(), y] for _, x, y in numbered(images, labels)])
    return put(folder, {"set.csv": text.replace("\n", "\r\n").encode("utf-8-sig")}) / "set.csv"


def planes_with_no_header_in_a_zip(folder, images, labels):
    rows = [[y, *x.transpose(2, 0, 1).ravel()] for _, x, y in numbered(images, labels)]
    return zipped(folder / "set.zip", {"train.csv": table(None, rows)})


def pixels_in_one_column(folder, images, labels):
    rows = [[y, " ".join(map(str, x.ravel())), "a"] for _, x, y in numbered(images, labels)]
    return put(folder, {"set.csv": table(["emotion", "pixels", "Usage"], rows).encode("utf-16")})


def tiff_pages(folder, images, labels):
    for label in set(labels):
        first, *rest = (
            Image.fromarray(x) for x, y in zip(images, labels, strict=True) if y == label
        )
        put(
            folder,
            {f"{label}/stack.tif": encoded(first, "TIFF", save_all=True, append_images=rest)},
        )
    return folder


def twelve_bit_colour(folder, images, labels):
    kinds = [deep_png, deep_tiff, lambda x: deep_tiff(x, ">"), lambda x: deep_tiff(x, deflate=True)]
    deep = np.rint(images * (4095 / 255)).astype(np.uint16)
    return put(folder, {f"{y}/{i}": kinds[i % 4](x) for i, x, y in numbered(deep, labels)})


WRITERS = [
    class_folders, splits_above_classes, zip_of_splits, a_zip_for_each_part, stylegan_zip,
    webdataset, json_beside_each, metadata_in_each_split, kaggle_folder, kaggle_manifest,
    an_array_for_each, tensors_in_a_tar, an_npz_for_each, labels_beside_an_array, one_hot_npz,
    hdf5, hdf5_of_files, hdf5_of_groups, parquet, records, raw_records, cifar_10_in_a_tar,
    cifar_100, pixel_columns, planes_with_no_header_in_a_zip, pixels_in_one_column, tiff_pages,
    twelve_bit_colour,
]  # fmt: skip


def pictures(count, side=32, seed=0):
    """Smooth, like photographs: a table of pixels gives no other sign of their order."""
    coarse = np.random.default_rng(seed).integers(0, 256, (count, 3, 3, 3), np.uint8)
    return np.stack([Image.fromarray(one).resize((side, side)) for one in coarse])
