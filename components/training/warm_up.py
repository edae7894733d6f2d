"""The requests that TensorFlow Serving sends a version before it takes traffic."""

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from components.io import model_folder, storage
from trainer.common.description import Labels

_BATCH_SIZES = (1, 8)


def write(model: str) -> None:
    description = model_folder.read(model, model_folder.DESCRIPTION)
    offered = Labels.of(description).offered
    with tf.io.TFRecordWriter(storage.join(model, model_folder.WARM_UP)) as writer:
        for count in _BATCH_SIZES:
            seed = {"seed": np.arange(count, dtype=np.int64)}
            latent = {"latent": np.zeros((count, description["latent_size"]), np.float32)}
            label = {"label": np.full(count, offered[0], np.int64)} if offered else {}
            for name, inputs in (("serving_default", seed), ("png", seed), ("from_latent", latent)):
                writer.write(_logged_request(name, inputs | label))


def _logged_request(signature: str, inputs: dict[str, np.ndarray]) -> bytes:
    log = prediction_log_pb2.PredictionLog()
    log.predict_log.request.model_spec.signature_name = signature
    for name, value in inputs.items():
        log.predict_log.request.inputs[name].CopyFrom(tf.make_tensor_proto(value))
    return bytes(log.SerializeToString(deterministic=True))
