import numpy as np
import pytest

from denoise_cli.dictionary.file import SHIPPED, shipped
from denoise_cli.kernels import network

torch = pytest.importorskip("torch")


def test_the_kernel_and_pytorch_agree():
    from training.model import Network

    torch.manual_seed(0)
    model, features = Network(), torch.randn(53, 1, 128, 8)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter *= 2.5  # so that gates and gains leave their linear range
        expected = model(features)[0].sigmoid()[:, 0].numpy()
    weights, gains = network.weights(model.exported()), np.empty((53, 128), np.float32)
    network.infer(weights, network.memory(weights), features.reshape(53, -1).numpy(), gains)
    assert expected.std() > 0.2
    np.testing.assert_allclose(gains[network.LOOKAHEAD :], expected, atol=1e-3)


def test_the_shipped_weights_are_of_this_network():
    from training.model import Network

    shapes = {name: values.shape for name, values in Network().exported().items()}
    assert {name: values.shape for name, values in shipped("nmf-net").arrays.items()} == shapes
    assert (SHIPPED / "nmf-net.npz").stat().st_size < 2_000_000
