"""Runs in the peers' own environment: `python peers.py FOLDER`. Writes what PyTorch computes."""

import sys
from pathlib import Path
from unittest import mock

import huggingface_hub.errors
import numpy as np
import prdc
import pytorch_fid.inception
import timm
import torch
import transformers
from safetensors.torch import save_file
from torch.nn.functional import interpolate
from torch_fidelity import metric_fid, metric_kid

folder = Path(sys.argv[1])
given = np.load(folder / "given.npz")
images = torch.tensor(given["images"]).permute(0, 3, 1, 2) / 255
torch.manual_seed(0)
torch.set_grad_enabled(False)


def prepared(side, mean, deviation):
    resized = interpolate(images, (side, side), mode="bilinear", align_corners=False)
    return (resized - torch.tensor(mean).view(3, 1, 1)) / torch.tensor(deviation).view(3, 1, 1)


def from_timm(model, side):
    return model.eval()(prepared(side, model.pretrained_cfg["mean"], model.pretrained_cfg["std"]))


def seeded(model):
    """Random weights under which every layer's output stays near unit size."""
    for module in model.modules():
        if isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight)
        elif isinstance(module, torch.nn.BatchNorm2d):
            module.weight.uniform_(0.8, 1.2), module.running_var.uniform_(0.8, 1.2)
            module.bias.normal_(0, 0.1), module.running_mean.normal_(0, 0.1)
    return model


found = {"resnet18": from_timm(timm.create_model("resnet18.a1_in1k", True, num_classes=0), 112)}

plain = seeded(timm.create_model("inception_v3.tv_in1k", num_classes=0))
save_file(plain.state_dict(), folder / "inception.safetensors")
found["inception.safetensors"] = from_timm(plain, 299)
try:
    huggingface_hub.hf_hub_download("timm/inception_v3.tv_in1k", "model.safetensors")
except huggingface_hub.errors.HfHubHTTPError as error:
    if error.response.status_code not in (403, 404):
        raise
    (folder / "inception.refused").write_text(f"the hub answers {error.response.status_code}")
else:
    real_weights = timm.create_model("inception_v3.tv_in1k", True, num_classes=0)
    found["inception"] = from_timm(real_weights, 299)

state = seeded(
    pytorch_fid.inception._inception_v3(num_classes=1008, aux_logits=False, weights=None)
).state_dict()
with mock.patch.object(pytorch_fid.inception, "load_state_dict_from_url", return_value=state):
    canonical = pytorch_fid.inception.InceptionV3().eval()
torch.save(state, folder / "canonical.pth")
torch.save(state, folder / "canonical-old.pth", _use_new_zipfile_serialization=False)
found["canonical.pth"] = found["canonical-old.pth"] = canonical(images)[0].flatten(1)

dino = transformers.AutoModel.from_pretrained("facebook/dinov2-small").eval()
found["dinov2"] = dino(prepared(224, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))).pooler_output

real, fake = torch.tensor(given["real"]), torch.tensor(given["fake"])
statistics = map(metric_fid.fid_features_to_statistics, (real, fake))
found |= metric_fid.fid_statistics_to_metric(*statistics, False)
found |= metric_kid.kid_features_to_metric(
    real, fake, kid_subsets=1, kid_subset_size=len(real), verbose=False
)
found |= prdc.compute_prdc(given["real"], given["fake"], 5)
np.savez(folder / "found.npz", **{name: np.asarray(value) for name, value in found.items()})
