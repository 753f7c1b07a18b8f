"""The network in PyTorch. `denoise_cli/kernels/network.py` is the same network, for use."""

import torch
from torch import Tensor, nn

from denoise_cli.arrays import Array
from denoise_cli.kernels.features import FEATURES

BANDS, GROUPS = 128, 16
WIDTH, WHOLE_WIDTH, SUMMARY, HIDDEN = 48, 128, 16, 32
Memory = list[tuple[Tensor, Tensor]]


def _convolved(layer: nn.Conv2d, image: Tensor) -> Tensor:
    """For an image of height × width × channels, without moving memory."""
    return layer(image[None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[0].contiguous()


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        bands = BANDS // GROUPS
        # A group sees its own bands and half of each neighbour's.
        self.encode = nn.Conv2d(bands // 2 * FEATURES, WIDTH, (1, 4), stride=(1, 2), padding=(0, 1), bias=False)
        self.place = nn.Parameter(0.1 * torch.randn(GROUPS, WIDTH))
        self.gather = nn.Linear(WIDTH, SUMMARY)
        self.whole = nn.LSTM(GROUPS * SUMMARY, WHOLE_WIDTH)
        self.scatter = nn.Linear(WHOLE_WIDTH, GROUPS * SUMMARY)
        self.group = nn.LSTM(WIDTH + SUMMARY, WIDTH)
        self.decode = nn.Conv2d(WIDTH, HIDDEN, (3, 1))
        self.out = nn.Linear(HIDDEN, bands)

    def forward(self, features: Tensor, memory: Memory | None = None) -> tuple[Tensor, Memory]:
        """Frames × lanes × bands × FEATURES to the logit of the gain, for all but the last two frames."""
        frames, lanes = features.shape[:2]
        whole_memory, group_memory = memory or (None, None)
        x = (_convolved(self.encode, features.reshape(frames * lanes, 2 * GROUPS, -1)) + self.place).relu()
        summary, whole_memory = self.whole(self.gather(x).view(frames, lanes, -1), whole_memory)
        x, context = x.view(frames, -1, WIDTH), self.scatter(summary).view(frames, -1, SUMMARY)
        remembered, group_memory = self.group(torch.cat((x, context), 2), group_memory)
        hidden = _convolved(self.decode, x + remembered).relu()
        return self.out(hidden).view(-1, lanes, BANDS), [whole_memory, group_memory]

    def exported(self) -> dict[str, Array]:
        """The weights as the kernel takes them: inputs × outputs, with each bias a row."""
        w = {name: parameter.detach().float() for name, parameter in self.named_parameters()}
        matrices = {
            "encode": (w["encode.weight"][:, :, 0].permute(2, 1, 0).flatten(0, 1), w["place"]),
            "decode": (w["decode.weight"][..., 0].permute(2, 1, 0).flatten(0, 1), w["decode.bias"][None]),
        }
        for name in "gather", "scatter", "out":
            matrices[name] = w[f"{name}.weight"].T, w[f"{name}.bias"][None]
        for name in "whole", "group":
            both = torch.cat((w[f"{name}.weight_ih_l0"].T, w[f"{name}.weight_hh_l0"].T))
            matrices[name] = both, (w[f"{name}.bias_ih_l0"] + w[f"{name}.bias_hh_l0"])[None]
        return {
            name + part: values.contiguous().numpy()
            for name, pair in matrices.items()
            for part, values in zip(("", "_bias"), pair, strict=True)
        }
