"""Muon for the weight matrices, AdamW for the rest, on float32 masters of a bfloat16 network."""

import torch
from torch import nn


class Optimiser:
    def __init__(self, network: nn.Module) -> None:
        """Takes its masters from `network` as it stands; convert the network after this."""
        self._network = network
        named = dict(network.named_parameters())
        self.masters = {name: (p.flatten(1) if p.ndim > 1 else p).detach().clone() for name, p in named.items()}
        matrices = [name for name in named if "weight" in name and not name.startswith("out")]
        rest = [master for name, master in self.masters.items() if name not in matrices]
        self.parts = [
            torch.optim.Muon(
                [self.masters[name] for name in matrices], weight_decay=0.02, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0),
        ]

    def step(self, rate: float) -> None:
        for name, parameter in self._network.named_parameters():
            self.masters[name].grad = parameter.grad.float().reshape(self.masters[name].shape)
            parameter.grad = None
        if nn.utils.clip_grad_norm_(self.masters.values(), 1.0).isfinite():
            for part in self.parts:
                part.param_groups[0]["lr"] = rate
                part.step()
        self.copy_to(self._network)

    def copy_to(self, network: nn.Module) -> None:
        with torch.no_grad():
            for name, parameter in network.named_parameters():
                parameter.copy_(self.masters[name].view(parameter.shape))

    def state(self) -> dict:
        return {"masters": self.masters, "parts": [part.state_dict() for part in self.parts]}

    def restore(self, saved: dict) -> None:
        for name, master in self.masters.items():
            master.copy_(saved["masters"][name])
        for part, state in zip(self.parts, saved["parts"], strict=True):
            part.load_state_dict(state)
        self.copy_to(self._network)
